"""Accuracy beside the baselines, in this run and in earlier ones."""

from dataclasses import dataclass
from typing import Any

from cobuy.query.snapshot import Snapshot
from cobuy.report import charts, glossary
from cobuy.report.charts import Figure
from cobuy.report.glossary import Term, Words
from cobuy.store.runs import PUBLISHED, Run
from cobuy.tables import FALLBACK, FREQUENT

_BASELINES = (FALLBACK, FREQUENT)
_PLACEMENT = "placement:"
_PAST_RUNS = 60
_Z_95 = 1.96

Row = dict[str, Any]


@dataclass(frozen=True)
class Score:
    """One model's value of a metric."""

    model: str
    value: float
    spelled: str
    is_baseline: bool


@dataclass(frozen=True)
class Measure:
    term: Term
    scores: list[Score]


@dataclass(frozen=True)
class Comparison:
    """The metrics of one test, for each model that took it."""

    term: Term
    k: int
    measures: list[Measure]


@dataclass(frozen=True)
class Metrics:
    run: Run
    words: Words
    rows: dict[tuple[str, str, str], Row]  # by run, model and metric, at the largest k

    @classmethod
    def of(cls, shop: Snapshot, words: Words) -> "Metrics":
        rows = shop.rows("select * from metrics where value is not null order by k, model, metric")
        return cls(shop.run, words, {(row["run_id"], row["model"], row["metric"]): row for row in rows})

    @property
    def is_tested(self) -> bool:
        """A run that held nothing out may still have measured the lists before it."""
        return self._ndcg(self.run) is not None

    @property
    def lead(self) -> tuple[float, str] | None:
        """NDCG as a multiple of the stronger baseline's, and that baseline."""
        own = self._ndcg(self.run)
        rivals = [row for name in _BASELINES if (row := self._ndcg(self.run, name)) and row is not own]
        best = max(rivals, key=lambda row: row["value"], default=None)
        if not (own and best and best["value"]):
            return None
        return own["value"] / best["value"], self._name(best["model"])

    def comparisons(self) -> list[Comparison]:
        rows = [row for row in self._own_rows() if not row["model"].startswith(_PLACEMENT)]
        found = (
            self._compare([r for r in rows if _prefix(r) == prefix], prefix) for prefix in glossary.TESTS
        )
        return [comparison for comparison in found if comparison]

    def of_placement(self, name: str) -> Comparison | None:
        """Beside the main list, to show what its rules cost. Another length or exclusion is another test."""
        own = [row for row in self._own_rows() if row["model"] == _PLACEMENT + name and not _prefix(row)]
        exclude = self.run.settings.get("placements", {}).get(name, {}).get("exclude")
        rivals = [
            main | {"model": "the main list", "is_baseline": True}
            for row in own
            if exclude in (None, self.run.settings["recommend"]["exclude"])
            and (main := self.rows.get((self.run.run_id, _model(self.run), row["metric"])))
            and main["k"] == row["k"]
        ]
        return self._compare([*(row | {"model": "this placement"} for row in own), *rivals], "")

    def over_runs(self, history: list[Run]) -> Figure | None:
        """A republish is not tested, and only repeats its model's figures."""
        runs = [run for run in history if run.status == PUBLISHED and not run.fitted_in and self._ndcg(run)]
        lines = {
            self.words.best_sellers: (FALLBACK, charts.MUTED),
            "the run's model": (None, charts.ACCENT),
        }
        traces = []
        for name, (model, color) in lines.items():
            points = [(run, row) for run in runs[-_PAST_RUNS:] if (row := self._ndcg(run, model))]
            traces.append(
                {
                    "mode": "lines+markers",
                    "name": name,
                    "x": [run.finished_at.isoformat() for run, _ in points],
                    "y": [row["value"] for _, row in points],
                    "text": [f"Run {run.run_id}<br>{self._name(row['model'])}" for run, row in points],
                    "line": {"color": color},
                    "marker": {"size": 8},
                    "hovertemplate": "%{text}: %{y:.3f}<extra></extra>",
                }
            )
        axes = {"xaxis": {"nticks": 4, "showgrid": False}, "yaxis": {"rangemode": "tozero"}}
        return charts.figure(traces, **axes) if len(runs) > 1 else None

    def _compare(self, rows: list[Row], prefix: str) -> Comparison | None:
        by_metric: dict[str, list[Score]] = {name: [] for name in glossary.METRICS}
        for row in rows:
            metric = row["metric"].removeprefix(prefix)
            by_metric.setdefault(metric, []).append(self._score(row, metric))
        measures = [
            Measure(
                glossary.look_up(glossary.METRICS, metric, self.words),
                sorted(scores, key=lambda score: score.is_baseline),
            )
            for metric, scores in by_metric.items()
            if scores
        ]
        term = glossary.look_up(glossary.TESTS, prefix, self.words)
        return Comparison(term, rows[0]["k"], measures) if rows else None

    def _score(self, row: Row, metric: str) -> Score:
        spell = ("{:.1%}" if metric in glossary.SHARES else "{:.3f}").format
        margin = f" ± {spell(_Z_95 * row['standard_error'])}" if row["standard_error"] else ""
        is_baseline = row.get("is_baseline", row["model"] in _BASELINES)
        return Score(self._name(row["model"]), row["value"], spell(row["value"]) + margin, is_baseline)

    def _name(self, model: str) -> str:
        if model in glossary.MODELS:
            return glossary.spell(glossary.MODELS[model], self.words)
        return f"{model} model" if model == _model(self.run) else model

    def _own_rows(self) -> list[Row]:
        return [row for row in self.rows.values() if row["run_id"] == self.run.run_id]

    def _ndcg(self, run: Run, model: str | None = None) -> Row | None:
        return self.rows.get((run.run_id, model or _model(run), "ndcg"))


def _model(run: Run) -> str:
    return str(run.settings["model"]["name"])


def _prefix(row: Row) -> str:
    return max((prefix for prefix in glossary.TESTS if row["metric"].startswith(prefix)), key=len)
