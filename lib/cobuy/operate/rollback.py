"""Serving an earlier run again."""

from dataclasses import replace
from datetime import UTC, datetime

from cobuy.errors import CobuyError
from cobuy.publish.release import Switch, carry_out, pending, tables_to_replace
from cobuy.publish.writer import Writer
from cobuy.store import runs
from cobuy.store.location import Location
from cobuy.store.releases import releases


def rollback(writer: Writer, run_id: str | None = None) -> runs.Run:
    """Serve that run's tables, by default those that the present run replaced. Returns the run now served."""
    out = writer.out
    current, history = runs.served(out), runs.history(out)
    good = [run for run in history if run.status != runs.FAILED]
    run_id = run_id or _predecessor(good, current)
    if run_id == current.run_id:
        return current
    kept = {
        name: each for name, each in releases(out).items() if set(each.tables) <= set(each.work(out).staged())
    }
    rows = {run.run_id: run for run in good}
    if run_id not in rows or run_id not in kept:
        cause = "has had its files vacuumed" if run_id in rows else "was never published"
        choices = (
            ", ".join([name for name in rows if name in kept and name != current.run_id][-10:]) or "none"
        )
        raise CobuyError(f"Run {run_id} {cause} in {out}. Runs that can be restored: {choices}.")
    row = replace(
        rows[run_id],
        status=runs.RESTORED,
        sequence=history[-1].sequence + 1,
        finished_at=datetime.now(UTC),
        # Events and metrics are not rolled back, and the run's own versions of them may have been erased.
        versions=current.versions,
    )
    carry_out(writer, Switch(release=kept[run_id], row=row, tables=tables_to_replace(out, kept[run_id])))
    return runs.served(out)


def interrupted_rollback(out: Location) -> str | None:
    """The run that a killed rollback was restoring."""
    switch = pending(out)
    return switch.row.run_id if switch and switch.row.status == runs.RESTORED else None


def _predecessor(good: list[runs.Run], current: runs.Run) -> str:
    """What was being served when this run was first published, so that rollbacks keep going back."""
    first = next(place for place, run in enumerate(good) if run.run_id == current.run_id)
    if first == 0:
        raise CobuyError(f"Nothing was served before run {current.run_id}. Name a later run with --to.")
    return good[first - 1].run_id
