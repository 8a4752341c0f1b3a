"""Accuracy beside the popularity baseline, in this run and in earlier ones."""

from dataclasses import dataclass
from typing import Any

from cobuy.query.snapshot import Snapshot
from cobuy.report import charts
from cobuy.report.charts import Figure
from cobuy.store.runs import FAILED, Run
from cobuy.tables import FALLBACK

_NAMES = {"ndcg": "NDCG", "recall": "Recall", "precision": "Precision", "map": "MAP", "hit_rate": "Hit rate"}
_PAST_RUNS = 60


@dataclass(frozen=True)
class Metrics:
    run: Run
    rows: dict[tuple[str, str, str], dict[str, Any]]  # by run, model and metric, at the largest k

    @classmethod
    def of(cls, shop: Snapshot) -> "Metrics":
        rows = shop.rows("select * from metrics order by k")
        return cls(shop.run, {(row["run_id"], row["model"], row["metric"]): row for row in rows})

    @property
    def ndcg(self) -> dict[str, Any] | None:
        return self._row(self.run, "ndcg")

    @property
    def lift(self) -> float | None:
        """NDCG as a multiple of the baseline's."""
        baseline = self._row(self.run, "ndcg", FALLBACK)
        return (
            self.ndcg["value"] / baseline["value"] if self.ndcg and baseline and baseline["value"] else None
        )

    def beside_baseline(self) -> Figure | None:
        if not self.ndcg:
            return None
        traces = []
        for model, color in ({FALLBACK: charts.MUTED} | {self.ndcg["model"]: charts.ACCENT}).items():
            rows = {label: row for name, label in _NAMES.items() if (row := self._row(self.run, name, model))}
            errors = [1.96 * (row["standard_error"] or 0) for row in rows.values()]
            traces.append(
                {
                    "type": "bar",
                    "name": model,
                    "x": list(rows),
                    "y": [row["value"] for row in rows.values()],
                    "error_y": {"array": errors, "color": "#1b2233", "thickness": 1, "width": 3},
                    "marker": {"color": color},
                    "hovertemplate": "%{x} %{y:.4f}<extra></extra>",
                }
            )
        return charts.figure(traces, height=280, showlegend=True)

    def over_runs(self, history: list[Run]) -> Figure | None:
        runs = {run.run_id: run for run in history if run.status != FAILED and self._row(run, "ndcg")}
        latest, traces = list(runs.values())[-_PAST_RUNS:], []
        for name, model, color in (
            ("popular", FALLBACK, charts.MUTED),
            ("served model", None, charts.ACCENT),
        ):
            rows = [row for run in latest if (row := self._row(run, "ndcg", model))]
            traces.append(
                {
                    "mode": "lines+markers",
                    "name": name,
                    "x": [row["run_id"] for row in rows],
                    "y": [row["value"] for row in rows],
                    "text": [f"{row['model']}, NDCG at {row['k']}" for row in rows],
                    "line": {"color": color},
                    "marker": {"size": 8},
                    "hovertemplate": "%{x}<br>%{text}: %{y:.4f}<extra></extra>",
                }
            )
        axes = {
            "xaxis": {"type": "category", "nticks": 4, "showgrid": False},
            "yaxis": {"rangemode": "tozero"},
        }
        return charts.figure(traces, height=280, **axes) if latest else None

    def _row(self, run: Run, metric: str, model: str | None = None) -> dict[str, Any] | None:
        return self.rows.get((run.run_id, model or run.settings["model"]["name"], metric))
