"""The last stage: check what a run staged, and serve it."""

import json
import logging
import time
from collections.abc import Mapping
from dataclasses import asdict, replace

import pyarrow as pa
import pyarrow.compute as pc

from cobuy.errors import CobuyError, GateError
from cobuy.publish import gates
from cobuy.publish.catalog import register
from cobuy.publish.failures import record_failure
from cobuy.publish.release import Switch, carry_out, tables_to_replace
from cobuy.publish.writer import Writer
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.erased import Erased
from cobuy.store.location import without_secrets
from cobuy.store.releases import Release, releases
from cobuy.store.staging import write_part
from cobuy.store.work import Manifest, Work
from cobuy.tables import INGESTED, SCHEMAS, SERVED, USER

log = logging.getLogger(__name__)


def publish(writer: Writer, work: Work, force: bool = False) -> None:
    """Run the gates, write the staged tables, and the `runs` row last."""
    manifests = work.manifests()
    if "recommend" not in manifests:
        raise CobuyError(
            f"Run {work.run_id} has no lists in {work.out} to publish. Run its earlier stages first."
        )
    if is_served(work):
        log.info("Run %s is already published", work.run_id)
    else:
        _check_and_switch(writer, work, manifests, force)
    if database := manifests["recommend"].settings.publish.database:
        register(writer.spark, work.out, database)


def is_served(work: Work) -> bool:
    last, release = runs.last_good(runs.history(work.out)), releases(work.out).get(work.run_id)
    return bool(last and release and (last.run_id, release.fingerprint) == (work.run_id, work.fingerprint()))


def amend(writer: Writer, run_id: str, tables: Mapping[str, pa.Table]) -> None:
    """Add tables to the run being served, or replace them there."""
    row, release = runs.served(writer.out), releases(writer.out).get(run_id)
    if release is None or row.run_id != run_id:
        raise CobuyError(f"Run {run_id} is not the one that {writer.out} serves. Run the command again.")
    erased = Erased.load(writer.out)
    for name, rows in tables.items():
        if erased and USER in rows.column_names:  # the rows may have been computed before an erasure
            rows = rows.filter(pc.invert(erased.matches(rows[USER])))
        write_part(rows.cast(SCHEMAS[name]), release.work(writer.out).folder("recommend") / name)
        release.commits.pop(name, None)
    release.tables = sorted({*release.tables, *tables})
    carry_out(writer, Switch(release=release, row=row, tables=list(tables)))


def _check_and_switch(writer: Writer, work: Work, manifests: dict[str, Manifest], force: bool) -> None:
    started, history = time.monotonic(), runs.history(work.out)
    row = _row(work, manifests, sequence=max((run.sequence for run in history), default=0) + 1)
    verdicts = gates.judge(writer.spark, work, row, history)
    failures = "".join(f"\n  {verdict.name}: {verdict.detail}" for verdict in verdicts if not verdict.passed)
    row = replace(row, gates=[asdict(verdict) for verdict in verdicts])
    if failures and not force:
        record_failure(writer, row)
        raise GateError(
            f"Run {row.run_id} failed its gates, and the served tables are unchanged.{failures}\n"
            "If that is expected, run again with --force."
        )
    if failures:
        log.warning("Publishing in spite of failed gates, because of --force:%s", failures)
    release = Release(
        run_id=row.run_id, fingerprint=work.fingerprint(), tables=[n for n in work.staged() if n in SERVED]
    )
    if row.fitted_in:
        release.commits = _same_commits(work)
    switch = Switch(
        release=release,
        row=replace(
            row, forced=bool(failures), seconds=row.seconds | {"publish": time.monotonic() - started}
        ),
        tables=[*tables_to_replace(work.out, release), "metrics"],
        replaces=[run.sequence for run in history if run.run_id == row.run_id],
    )
    carry_out(writer, switch)


def _same_commits(work: Work) -> dict[str, tuple[str, int]]:
    """The served commits of the graph's tables that a republish took over. Spark gives no two files one name."""
    served = releases(work.out)[runs.served(work.out).run_id]

    def names(work: Work, table: str) -> set[str]:
        return {file.name for file in (work.folder("graph") / table).parquet_files()}

    written = (table for table in ("vertices", "edges", "user_aliases") if table in served.commits)
    return {
        t: served.commits[t] for t in written if names(work, t) == names(served.work(work.out), t) != set()
    }


def _row(work: Work, manifests: dict[str, Manifest], sequence: int) -> runs.Run:
    lists, stages = manifests["recommend"], manifests.values()
    versions = {name: Table(work.out, name).version() for name in INGESTED}
    if lists.events_version is not None:
        versions["events"] = lists.events_version
    return runs.Run(
        run_id=work.run_id,
        sequence=sequence,
        as_of=lists.as_of,
        settings=json.loads(without_secrets(lists.settings.denying(lists.standing_deny).model_dump_json())),
        counts={name: count for stage in stages for name, count in stage.counts.items()},
        seconds={name: stage.seconds for name, stage in manifests.items()},
        versions={name: version for name, version in versions.items() if version is not None},
        weights={name: weight for stage in stages for name, weight in stage.weights.items()},
        notes=[without_secrets(note) for stage in stages for note in stage.notes],
        fitted_in=lists.fitted_in,
    )
