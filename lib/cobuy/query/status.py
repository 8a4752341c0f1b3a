"""What an OUT serves, and what has gone wrong since that was made."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from cobuy.errors import CobuyError
from cobuy.store import runs
from cobuy.store.location import Location
from cobuy.store.runs import FAILED, PUBLISHED, RESTORED, Run
from cobuy.store.work import STAGES, Work, works


@dataclass(frozen=True)
class Problem:
    at: datetime
    what: str
    gates: list[dict[str, Any]] = field(default_factory=list)  # the failed ones


@dataclass(frozen=True)
class Status:
    history: list[Run]
    served: Run | None
    fitted: Run | None  # the run that read the served events: an earlier one after a republish or a rollback
    problems: list[Problem]  # the latest first

    @classmethod
    def of(cls, out: Location) -> "Status":
        history = runs.history(out)
        served = runs.last_good(history)
        fitted = served and _fitted(history, served)
        problems = [*_recorded(history, served, fitted), *_unfinished(out, history, fitted)]
        if not history and not problems:
            raise CobuyError(f"{out} holds no runs. Make one with `cobuy run --events PATH --out {out}`.")
        return cls(history, served, fitted, sorted(problems, key=lambda problem: problem.at)[::-1])

    @property
    def newest_event(self) -> datetime | None:
        """The time of the last event that the served lists know of."""
        seconds = self.served.counts.get("last_event_at") if self.served else None
        return None if seconds is None else datetime.fromtimestamp(seconds, UTC)

    @property
    def summary(self) -> str:
        run = self.served
        if run is None or self.fitted is None:
            return "Nothing is served: no run has been published."
        how = "restored by a rollback" if run.status == RESTORED else "published"
        sentence = f"Run {run.run_id} is served. It was {how} on {moment(run.finished_at)}"
        if run.fitted_in:
            return f"{sentence}, as a republish: its model and its events are those of run {run.fitted_in}."
        if run.status == RESTORED:
            return f"{sentence}, and first published on {moment(self.fitted.finished_at)}."
        return f"{sentence}."


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d at %H:%M} UTC"


def failed_gates(run: Run) -> list[dict[str, Any]]:
    return [gate for gate in run.gates if not gate["passed"]]


def outcome(run: Run) -> str:
    """What became of a run, as the end of a sentence about it."""
    if run.status == RESTORED:
        return "was restored by a rollback"
    if run.status == FAILED:
        stopped = any(gate["name"] == "input" for gate in failed_gates(run))
        return "stopped on its input or its settings" if stopped else "failed its gates"
    done = "was republished" if run.fitted_in else "was published"
    return f"{done} by force, in spite of failed gates" if run.forced else done


def _fitted(history: list[Run], served: Run) -> Run:
    wanted = served.fitted_in or served.run_id
    earlier = (run for run in history if run.status == PUBLISHED and run.sequence <= served.sequence)
    return runs.last_good(run for run in earlier if run.run_id == wanted) or served


def _recorded(history: list[Run], served: Run | None, fitted: Run | None) -> Iterator[Problem]:
    """A republish or a rollback brings no new events, so it mends no failure of a whole run."""
    behind_lists = {run.run_id for run in (served, fitted) if run}
    for place, run in enumerate(history):
        if fitted and run.sequence < fitted.sequence:
            continue
        if run.status == RESTORED and (replaced := runs.last_good(history[:place])):
            yield Problem(run.finished_at, f"Run {replaced.run_id} was rolled back, to run {run.run_id}.")
        is_mended = run.fitted_in and served and served.fitted_in and run.sequence < served.sequence
        is_forced = run.status == PUBLISHED and run.forced and run.run_id in behind_lists
        if is_forced or (run.status == FAILED and not is_mended):
            yield Problem(run.finished_at, f"Run {run.run_id} {outcome(run)}.", failed_gates(run))


def _unfinished(out: Location, history: list[Run], fitted: Run | None) -> Iterator[Problem]:
    """A run that crashed or was killed leaves a work folder, and no row."""
    recorded = {run.run_id for run in history}
    for work in works(out):
        if work.run_id in recorded or work.run_id.startswith("released-"):  # the copy of a published folder
            continue
        active_at = _last_write(work)
        if active_at and (fitted is None or active_at > fitted.finished_at):
            stage = next((stage for stage in STAGES if work.manifest(stage) is None), STAGES[-1])
            what = f"Run {work.run_id} has not finished its stage {stage}: it is still running, or has died."
            yield Problem(active_at, what)


def _last_write(work: Work) -> datetime | None:
    files = (info for stage in STAGES for info in work.folder(stage).listing().values() if info.is_file)
    return max((info.mtime for info in files), default=None)
