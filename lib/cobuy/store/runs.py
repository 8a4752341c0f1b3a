"""The `runs` table: what each run did, and which version of every table it serves."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable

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


def history(out: Location) -> list[Run]:
    """Every row, oldest first. An OUT without runs has none."""
    # Read file by file, since starting a query engine would cost more than the reading.
    files = [file.read_parquet() for file in Table(out, "runs").files()]
    rows = [row for file in files for row in file.to_pylist(maps_as_pydicts="strict")]
    refuse_newer(out, max((row["format_version"] or 0 for row in rows), default=0))
    return sorted(map(_parse, rows), key=lambda run: run.sequence)


def _parse(row: dict[str, Any]) -> Run:
    known = {column.name: row[column.name] for column in fields(Run)}
    return Run(**known | {name: json.loads(row[name]) for name in _JSON_COLUMNS})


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


def open_served(out: Location, name: str, run: Run | None = None) -> DeltaTable | None:
    """A table at the served run's version, or None if that run has no such table."""
    version = (run or served(out)).versions.get(name)
    return None if version is None else Table(out, name).open(version)


def write_history(out: Location, runs: Iterable[Run]) -> None:
    """Replace every row, in one commit and one file, so that readers never open more."""
    rows = [
        asdict(run)
        | {name: json.dumps(getattr(run, name)) for name in _JSON_COLUMNS}
        | {"format_version": FORMAT_VERSION}
        for run in runs
    ]
    table = Table(out, "runs")
    table.replace([table.write_file(pa.Table.from_pylist(rows, RUNS))])
