"""Erasing users from every file under OUT.

Their hashes are stored first, and every later step can be repeated from those alone.
"""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from cobuy.operate.logs import clear_log
from cobuy.operate.scrub import scrub_work
from cobuy.publish.writer import Writer
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.erased import Erased
from cobuy.store.location import Location
from cobuy.store.releases import releases
from cobuy.store.work import works

log = logging.getLogger(__name__)


def forget(writer: Writer, ids: Collection[str]) -> tuple[set[str], Counter[str]]:
    """Erase people for good, given any of their ids.

    Returns all their ids, and how many rows each table's current version lost.
    """
    from cobuy.operate.people import all_ids

    ids = all_ids(writer, ids)
    writer.check()
    _intent(writer.out).write_json({"events_version": Table(writer.out, "events").version()})
    Erased.load(writer.out).adding(ids).save(writer.out)
    return ids, _erase(writer, Erased.of(ids))


def resume(writer: Writer) -> None:
    if _intent(writer.out).exists():
        log.info("Finishing an interrupted erasure")
        _erase(writer, Erased.load(writer.out))


def _erase(writer: Writer, erased: Erased) -> Counter[str]:
    from cobuy.operate import purge

    out = writer.out
    lost = purge.delete_rows(writer, erased)
    for name in purge.TABLES:
        clear_log(writer, Table(out, name), erased)
    if row := runs.last_good(history := runs.history(out)):
        latest = {name: Table(out, name).version() or 0 for name in row.versions if name in purge.TABLES}
        history[history.index(row)] = replace(row, versions=row.versions | latest)
        writer.save_history(history)
    # Only now is nothing left that leads a reader to the old files.
    for name in purge.TABLES:
        writer.check()
        for file in Table(out, name).unused_files():
            file.delete()
    released = [release.work(out) for release in releases(out).values()]
    for work in works(out):
        writer.check()
        scrub_work(work, erased, _intent(out).read_json()["events_version"], is_released=work in released)
    _intent(out).delete()
    return +lost


def _intent(out: Location) -> Location:
    return out / "_state" / "erasing.json"
