"""What every command that changes OUT does first."""

from collections.abc import Iterator
from contextlib import contextmanager

from cobuy.errors import CobuyError
from cobuy.operate import erasure
from cobuy.publish import release
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.lease import Lease, hold
from cobuy.store.location import Location
from cobuy.tables import SCHEMAS


@contextmanager
def writing(out: Location) -> Iterator[Lease]:
    """Be the only writer of OUT, after finishing whatever the last one left half done."""
    if not (out / "_state").exists():
        _refuse_foreign_tables(out)
    with hold(out) as lease:
        runs.history(out)  # refuses a newer format
        release.resume(lease)
        erasure.resume(lease)
        yield lease


def _refuse_foreign_tables(out: Location) -> None:
    """Publishing overwrites tables and vacuuming deletes files, so neither may meet someone else's."""
    for table in (Table(out, name) for name in SCHEMAS):
        if delta := table.open():
            is_foreign = not {field.name for field in delta.schema().fields} <= set(table.schema.names)
        else:
            is_foreign = table.location.info().is_file or bool(table.location.listing())
        if is_foreign:
            raise CobuyError(
                f"{table.location} holds data that cobuy did not write, and a table needs that name. "
                "Move it, or choose another --out."
            )
