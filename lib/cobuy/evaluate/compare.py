"""Several models on one split, side by side."""

import logging
import time
from collections.abc import Sequence

import pyarrow as pa

from cobuy.config import Settings
from cobuy.evaluate.metrics import BANDS, NAMES, Totals
from cobuy.evaluate.trial import Trial
from cobuy.models import MODELS

log = logging.getLogger(__name__)


def usual_models(trial: Trial) -> list[str]:
    """Those that need no extra, and that the input supports."""
    has_features = trial.graph.features.matrix.nnz > 0
    return [
        name
        for name, model in MODELS.items()
        if not model.needs.extra and (has_features or not model.needs.features)
    ]


def compare(trial: Trial, settings: Settings, models: Sequence[str]) -> pa.Table:
    """For each model, a row for all test users and one for each length of history."""
    rows = []
    for name in models:
        log.info("Scoring %s", name)
        started = time.monotonic()
        totals = trial.score(trial.fit(settings.changed({"model.name": name})), resample=True)
        overall = {"model": name, "history": "all", "users": totals.users, **totals.means}
        for metric in ("recall", "ndcg"):
            overall[f"{metric}_low"], overall[f"{metric}_high"] = totals.intervals[metric]
        rows += [
            overall | trial.health(totals) | {"seconds": round(time.monotonic() - started, 1)},
            *_by_band(name, totals),
        ]
    return pa.Table.from_pylist(rows)


def _by_band(model: str, totals: Totals) -> list[dict[str, object]]:
    return [
        {
            "model": model,
            "history": band,
            "users": int(users),
            **dict(zip(NAMES, (sums / users).tolist(), strict=True)),
        }
        for band, users, sums in zip(BANDS, totals.by_band[:, 0], totals.by_band[:, 1:], strict=True)
        if users
    ]


def for_reading(results: pa.Table) -> tuple[pa.Table, pa.Table]:
    """The overall rows with each interval beside its figure, and NDCG by length of history."""
    overall = []
    bands: dict[str, dict[str, object]] = {}
    for row in results.to_pylist():
        if row["history"] != "all":
            bands.setdefault(row["history"], {"history": row["history"], "users": row["users"]})[
                row["model"]
            ] = row["ndcg"]
            continue
        for metric in ("recall", "ndcg"):
            row[metric] = (
                f"{row[metric]:.4f} ({row.pop(f'{metric}_low'):.4f}-{row.pop(f'{metric}_high'):.4f})"
            )
        overall.append({name: value for name, value in row.items() if name not in ("history", "users")})
    return pa.Table.from_pylist(overall), pa.Table.from_pylist(list(bands.values()))
