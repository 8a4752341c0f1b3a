"""The catalog and the standing denies belong to a run, and pass to the next only from the one being served."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from cobuy.errors import CobuyError
from cobuy.ingest import ledger
from cobuy.ingest.catalog.known import GIVEN, count_featured, updated
from cobuy.store import runs
from cobuy.store.location import Location
from cobuy.store.releases import releases
from cobuy.store.work import GIVEN_CATALOG, Work
from cobuy.tables import CATALOG, conformed


@dataclass(frozen=True)
class Inputs:
    catalog: pa.Table
    standing_deny: list[str]

    @classmethod
    def served(cls, out: Location, has_newer_catalog: bool = False) -> "Inputs":
        """Until a run is served, the catalog is the last one given."""
        if (last := runs.last_good(runs.history(out))) is None:
            items = (
                _first_catalog(out).read_parquet() if _first_catalog(out).exists() else CATALOG.empty_table()
            )
            return cls(updated(GIVEN.empty_table(), conformed(items, CATALOG)), [])
        release = releases(out).get(last.run_id)
        work = release.work(out) if release else Work(out, last.run_id)
        manifest, file = work.manifest("recommend"), work.folder("ingest") / GIVEN_CATALOG
        if not (file.exists() or has_newer_catalog):
            raise CobuyError(
                f"{file} is missing, which held the served run's catalog. Give one with --items."
            )
        return cls(
            given_catalog(work) if file.exists() else GIVEN.empty_table(),
            manifest.standing_deny if manifest else [],
        )


def given_catalog(work: Work) -> pa.Table:
    return conformed((work.folder("ingest") / GIVEN_CATALOG).read_parquet(), GIVEN)


def base_file(work: Work) -> Location:
    """The catalog that was being served when the run began."""
    return work.folder("ingest") / "base.parquet"


def save_catalogs(work: Work, own: pa.Table, base: pa.Table) -> dict[str, int]:
    """Returns the counts that the gate `catalog` compares."""
    (work.folder("ingest") / GIVEN_CATALOG).write_parquet(own)
    base_file(work).write_parquet(base)
    listed = own.filter(own["listed"])
    if runs.last_good(runs.history(work.out)) is None:
        _first_catalog(work.out).write_parquet(listed.select(CATALOG.names))
    return {
        "catalog_items": len(listed),
        "items_with_titles": pc.count(listed["title"]).as_py(),
        "items_with_stock": pc.count(listed["in_stock"]).as_py(),
        "items_with_features": count_featured(listed),
    }


def _first_catalog(out: Location) -> Location:
    return ledger.folder(out) / "catalog.parquet"
