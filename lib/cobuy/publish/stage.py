"""The last stage: check what a run staged, and serve it."""

import hashlib
import json
import logging
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from cobuy.errors import CobuyError, GateError
from cobuy.publish import gates
from cobuy.publish.catalog import register
from cobuy.publish.release import INGESTED, SERVED, Release, Switch, carry_out, release_of
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.erased import Erased
from cobuy.store.lease import Lease
from cobuy.store.location import Location, without_secrets
from cobuy.store.work import Manifest, Work
from cobuy.tables import METRICS, RUN, USER

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)


def publish(spark: "SparkSession | None", work: Work, lease: Lease, force: bool = False) -> None:
    """Run the gates, commit the staged tables, and write the `runs` row last.

    Spark is needed only to share out the checks of large lists, and to register tables in its catalog.
    """
    manifests = {stage: found for stage, found in work.manifests().items() if stage != "publish"}
    if "recommend" not in manifests:
        raise CobuyError(
            f"Run {work.run_id} has no lists in {work.out} to publish. Run its earlier stages first."
        )
    history = runs.history(work.out)
    last = runs.last_good(history)
    serving = release_of(work.out, last.run_id) if last else None
    if serving and (serving.run_id, serving.fingerprint) == (work.run_id, _fingerprint(manifests)):
        log.info("Run %s is already published", work.run_id)
    else:
        _check_and_switch(spark, work, lease, manifests, history, force)
    if spark and (database := _latest(manifests).settings.publish.database):
        register(spark, work.out, database)


def amend(work: Work, lease: Lease, tables: Mapping[str, pa.Table]) -> None:
    """Add tables to the run being served, or replace them there."""
    row = runs.served(work.out)
    release = release_of(work.out, row.run_id)
    if release is None or row.run_id != work.run_id:
        raise CobuyError(f"Run {work.run_id} is not the one that {work.out} serves. Run the command again.")
    erased = Erased.load(work.out)
    for name, rows in tables.items():
        if erased and USER in rows.column_names:  # the rows may have been computed before an erasure
            rows = rows.filter(pc.invert(erased.matches(rows[USER])))
        release.files[name] = [Table(work.out, name).write_file(rows).name]
    carry_out(lease, Switch(release=release, row=row))


def _check_and_switch(
    spark: "SparkSession | None",
    work: Work,
    lease: Lease,
    manifests: dict[str, Manifest],
    history: list[runs.Run],
    force: bool,
) -> None:
    started, out, staged = time.monotonic(), work.out, work.staged()
    past, measured = _rows_of(Table(out, "metrics").files()), _rows_of(staged.get("metrics", []))
    row = _row(work, manifests, sequence=max((run.sequence for run in history), default=0) + 1)
    verdicts = gates.judge(spark, work, _latest(manifests), row, runs.last_good(history), measured, past)
    failures = "".join(f"\n  {verdict.name}: {verdict.detail}" for verdict in verdicts if not verdict.passed)
    row = replace(row, gates=[asdict(verdict) for verdict in verdicts])
    if failures and not force:
        lease.check()
        if Table(out, "metrics").open() is None:
            Table(out, "metrics").commit([])
        others = [run for run in history if (run.run_id, run.status) != (row.run_id, runs.FAILED)]
        runs.write_history(out, [*others, replace(row, status=runs.FAILED, versions={})])
        raise GateError(
            f"Run {row.run_id} failed its gates, and the served tables are unchanged.{failures}\n"
            "If that is expected, run again with --force."
        )
    if failures:
        log.warning("Publishing in spite of failed gates, because of --force:%s", failures)
    files = {name: _place(Table(out, name), staged[name]) for name in SERVED if name in staged}
    metrics = pa.concat_tables([past.filter(pc.field(RUN) != row.run_id), measured])
    switch = Switch(
        release=Release(run_id=row.run_id, fingerprint=_fingerprint(manifests), files=files),
        row=replace(
            row, forced=bool(failures), seconds=row.seconds | {"publish": time.monotonic() - started}
        ),
        replaces=[run.sequence for run in history if run.run_id == row.run_id],
        metrics=Table(out, "metrics").write_file(metrics).name,
    )
    carry_out(lease, switch)


def _row(work: Work, manifests: dict[str, Manifest], sequence: int) -> runs.Run:
    latest, stages = _latest(manifests), manifests.values()
    versions = {name: Table(work.out, name).version() for name in INGESTED}
    if latest.events_version is not None:
        versions["events"] = latest.events_version
    return runs.Run(
        run_id=work.run_id,
        sequence=sequence,
        as_of=latest.as_of,
        settings=json.loads(without_secrets(latest.settings.model_dump_json())),
        counts={name: count for stage in stages for name, count in stage.counts.items()},
        seconds={name: stage.seconds for name, stage in manifests.items()},
        versions={name: version for name, version in versions.items() if version is not None},
        weights={name: weight for stage in stages for name, weight in stage.weights.items()},
        notes=[without_secrets(note) for stage in stages for note in stage.notes],
    )


def _latest(manifests: dict[str, Manifest]) -> Manifest:
    return list(manifests.values())[-1]


def _fingerprint(manifests: dict[str, Manifest]) -> str:
    # An erasure edits counts and versions, but the stages' timings change only when one runs again.
    parts = [
        manifest.model_dump_json(exclude={"counts", "events_version"}) for manifest in manifests.values()
    ]
    return hashlib.sha256("".join(parts).encode()).hexdigest()


def _rows_of(files: list[Location]) -> pa.Table:
    parts = [file.read_parquet(METRICS.names).cast(METRICS) for file in files]
    return pa.concat_tables([METRICS.empty_table(), *parts])


def _place(table: Table, staged: list[Location]) -> list[str]:
    """Copy staged files into the table's folder, and return their names there."""
    copies = [table.new_file() for _ in staged]
    with ThreadPoolExecutor() as pool:
        list(pool.map(Location.copy_to, staged, copies))
    return [copy.name for copy in copies]
