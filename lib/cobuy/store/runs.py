"""The `runs` table: what each run did, and which version of every table it serves."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from cobuy.errors import CobuyError
from cobuy.store.delta import Table
from cobuy.store.location import Location
from cobuy.tables import FORMAT_VERSION, RUNS

# runs.status. A rollback adds a `restored` row for the earlier run.
PUBLISHED, RESTORED, FAILED = "published", "restored", "failed"

_JSON_COLUMNS = ("settings", "gates")


@dataclass(frozen=True)
class Run:
    """One row of `runs`."""

    run_id: str
    status: str = PUBLISHED
    sequence: int = 0
    forced: bool = False
    finished_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    as_of: datetime | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # as `Settings.model_validate` takes them
    counts: dict[str, int] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    versions: dict[str, int] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    gates: list[dict[str, Any]] = field(default_factory=list)
    fitted_in: str | None = None


def history(out: Location) -> list[Run]:
    """Every row, oldest first. An OUT without runs has none."""
    rows = Table(out, "runs").read().to_pylist(maps_as_pydicts="strict")
    refuse_newer(out, max((row["format_version"] or 0 for row in rows), default=0))
    parsed = (row | {name: json.loads(row[name]) for name in _JSON_COLUMNS} for row in rows)
    return sorted(
        (Run(**{f.name: row[f.name] for f in fields(Run)}) for row in parsed), key=lambda run: run.sequence
    )


def as_rows(runs: Iterable[Run]) -> pa.Table:
    texts = (
        {**asdict(run), **{name: json.dumps(getattr(run, name)) for name in _JSON_COLUMNS}} for run in runs
    )
    return pa.Table.from_pylist([row | {"format_version": FORMAT_VERSION} for row in texts], RUNS)


def refuse_newer(out: Location, format_version: int) -> None:
    if format_version > FORMAT_VERSION:
        raise CobuyError(
            f"{out} has format {format_version}, and this cobuy knows formats up to {FORMAT_VERSION}. "
            "A newer cobuy wrote it: upgrade this one."
        )


def last_good(runs: Iterable[Run]) -> Run | None:
    return max((run for run in runs if run.status != FAILED), key=lambda run: run.sequence, default=None)


def served(out: Location) -> Run:
    """The run whose tables are being served."""
    runs = history(out)
    if run := last_good(runs):
        return run
    if runs:
        raise CobuyError(f"No run in {out} has passed its gates. `cobuy show runs` says why.")
    raise CobuyError(f"{out} holds no published run. Make one with `cobuy run --events PATH --out {out}`.")
