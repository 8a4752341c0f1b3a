"""Which product an item id in the log stands for, under the run's `graph` settings."""

import pyarrow as pa

from cobuy.query.snapshot import Snapshot
from cobuy.tables import ITEMS

_RENAMING = ("graph.merge_case", "graph.parent_column", "graph.exclude_items")


def renames(shop: Snapshot) -> bool:
    return any(map(shop.setting, _RENAMING))


def products(shop: Snapshot, ids: pa.Array) -> pa.Array:
    """Each id's product, or null for what is no product."""
    if not renames(shop):
        return ids
    # These take longer to import than most questions take to answer.
    from cobuy.config.modeling import GraphSettings
    from cobuy.graph.naming import product_namer

    settings = GraphSettings.model_validate(shop.run.settings["graph"])
    catalog = ITEMS.empty_table()
    if settings.parent_column:  # `items` has lost the variants
        catalog = (
            (shop.out / "_work" / shop.run.run_id / "ingest" / "catalog.parquet").read_parquet().cast(ITEMS)
        )
    return product_namer(catalog, settings)(ids)


def product(shop: Snapshot, item: str) -> str | None:
    return products(shop, pa.array([item]))[0].as_py()
