"""Runs that were not published leave a row in `runs` too."""

from dataclasses import replace

import pyarrow as pa

from cobuy.publish.writer import Writer
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.erased import Erased

INPUT_GATE = "input"  # its detail is the message that stopped a run, which may quote a row of the log


def record_failure(writer: Writer, row: runs.Run) -> None:
    """A retry replaces the row of the attempt before it."""
    history, metrics = runs.history(writer.out), Table(writer.out, "metrics")
    others = [run for run in history if (run.run_id, run.status) != (row.run_id, runs.FAILED)]
    sequence = max((run.sequence for run in history), default=0) + 1
    row = without_users(
        replace(row, status=runs.FAILED, sequence=sequence, versions={}), Erased.load(writer.out)
    )
    writer.check()
    if metrics.open() is None:  # queries may join it with `runs`
        metrics.overwrite_without_spark(metrics.schema.empty_table())
    writer.save_history([*others, row])


def without_users(row: runs.Run, erased: Erased) -> runs.Run:
    def quotes_one(gate: dict) -> bool:
        return gate["name"] == INPUT_GATE and erased.mentions(pa.array([gate["detail"]]))[0].as_py()

    redacted = {"detail": "the message named a user who was erased"}
    return replace(row, gates=[gate | redacted if quotes_one(gate) else gate for gate in row.gates])
