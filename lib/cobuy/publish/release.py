"""Switching many tables from one run's rows to another's, so that a crash at any point can be finished.

The switch is written down first. Then each table is overwritten, and the `runs` row comes last. Every step can
be repeated.
"""

import logging
from contextlib import suppress
from dataclasses import replace

from pydantic import BaseModel

from cobuy.errors import CobuyError
from cobuy.publish.writer import Writer
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.location import Location
from cobuy.store.releases import Release
from cobuy.tables import FORMAT_VERSION, RUN, SERVED

log = logging.getLogger(__name__)

_RESERVE_BYTES = 1 << 20  # set aside during a switch, so that one that fills the disk can still be undone


class Switch(BaseModel):
    release: Release
    row: runs.Run
    tables: list[str]  # those to write. One that the release lacks is emptied.
    replaces: list[int] = []  # the sequence numbers of rows in `runs` that this one supersedes
    format_version: int = FORMAT_VERSION


def intent_file(out: Location) -> Location:
    return out / "_state" / "publishing.json"


def tables_to_replace(out: Location, release: Release) -> list[str]:
    """The release's tables, and any other that holds rows, so that an earlier run's cannot pass for new."""
    return [name for name in SERVED if name in release.tables or Table(out, name).has_rows]


def carry_out(writer: Writer, switch: Switch) -> None:
    """If a write fails, as on a full disk, the tables that were already switched are switched back."""
    out, reserve = writer.out, writer.out / "_state" / "reserve"
    before = {name: Table(out, name).version() for name in switch.tables}
    writer.check()
    try:
        with reserve.create() as stream:
            stream.write(bytes(_RESERVE_BYTES))
        intent_file(out).write_json(switch.model_dump(mode="json"))
        _write_tables(writer, switch)
    except Exception:
        reserve.delete()
        with suppress(Exception):  # the intent then stays, and the next writer finishes the switch
            _undo(writer, before)
        raise
    _record(writer, switch)


def pending(out: Location) -> Switch | None:
    if not intent_file(out).exists():
        return None
    stored = intent_file(out).read_json()
    runs.refuse_newer(out, stored["format_version"])
    return Switch.model_validate({"tables": [], **stored})


def resume(writer: Writer) -> None:
    if switch := pending(writer.out):
        log.info("Finishing the interrupted publish of run %s", switch.row.run_id)
        _write_tables(writer, switch)
        _record(writer, switch)


def _write_tables(writer: Writer, switch: Switch) -> None:
    out, commits = writer.out, switch.release.commits
    writer.check()
    left = [
        n for n in switch.tables if not (n in commits and Table(out, n).restore_without_spark(*commits[n]))
    ]
    if not left:
        return
    from cobuy.spark import arrow
    from cobuy.spark.steps import concurrently, labeled
    from cobuy.store.frames import write_table
    from cobuy.store.staging import read_staged

    spark, staged = writer.spark, switch.release.work(out).staged()
    switch.release.work(out).require_whole()
    if lost := [name for name in switch.release.tables if name not in staged]:
        raise CobuyError(
            f"The rows of {lost[0]} are gone from {switch.release.work(out).root}. Make a new run."
        )

    def write(name: str) -> None:
        table = Table(out, name)
        rows = (
            read_staged(spark, staged[name])
            if name in staged
            else arrow.from_table(spark, table.schema.empty_table())
        )
        own_rows = {"replaceWhere": f"{RUN} = '{switch.row.run_id}'"} if name == "metrics" else {}
        writer.check()
        with labeled(spark, name):
            write_table(rows, table, **own_rows)

    concurrently(spark, write, left)


def _record(writer: Writer, switch: Switch) -> None:
    out, release = writer.out, switch.release
    (out / "_state" / "reserve").delete()
    opened = {name: table for name in switch.tables if (table := Table(out, name).open())}
    written = {name: table.version() for name, table in opened.items()}
    release.commits |= {
        name: (str(table.metadata().id), table.version()) for name, table in opened.items() if name in SERVED
    }
    release.save(out)
    versions = {
        n: v for n, v in (switch.row.versions | written).items() if n in release.tables or n not in SERVED
    }
    superseded = {*switch.replaces, switch.row.sequence}
    others = [run for run in runs.history(out) if run.sequence not in superseded]
    writer.save_history([*others, replace(switch.row, versions=versions)])
    intent_file(out).delete()


def _undo(writer: Writer, before: dict[str, int | None]) -> None:
    from cobuy.store.frames import delta_table

    for name, version in before.items():
        table = Table(writer.out, name)
        if (now := table.open()) is None or now.version() == version:
            continue
        writer.check()
        if version is None:
            delta_table(writer.spark, table).delete()
        elif not table.restore_without_spark(str(now.metadata().id), version):
            delta_table(writer.spark, table).restoreToVersion(version)
    intent_file(writer.out).delete()
