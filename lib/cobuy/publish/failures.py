"""Runs that were not published leave a row in `runs` too."""

import re
from dataclasses import replace

from cobuy.errors import CobuyError
from cobuy.publish.writer import Writer
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.location import without_secrets


def input_verdict(error: CobuyError) -> dict[str, object]:
    """The message's first sentence, up to any quotation: what follows may be a row of the log, with a user's id."""
    [cause, *_] = re.split(r"""\. |\sb?['"]""", without_secrets(str(error)))
    return {"name": "input", "passed": False, "detail": cause.removesuffix(".")}


def record_failure(writer: Writer, row: runs.Run) -> None:
    """A retry replaces the row of the attempt before it."""
    history, metrics = runs.history(writer.out), Table(writer.out, "metrics")
    others = [run for run in history if (run.run_id, run.status) != (row.run_id, runs.FAILED)]
    sequence = max((run.sequence for run in history), default=0) + 1
    row = replace(row, status=runs.FAILED, sequence=sequence, versions={})
    writer.check()
    if metrics.open() is None:  # queries may join it with `runs`
        metrics.overwrite_without_spark(metrics.schema.empty_table())
    writer.save_history([*others, row])
