"""Whether a catalog's items can be bought: their stock and their status."""

import pyarrow as pa
import pyarrow.compute as pc

from cobuy.errors import CobuyError
from cobuy.ingest.catalog.features import values_of
from cobuy.ingest.cleaning.values import as_booleans, whole
from cobuy.ingest.layouts.layout import Layout
from cobuy.ingest.layouts.names import Roles
from cobuy.ingest.layouts.statuses import product_status
from cobuy.tables import ITEM, TOTAL_ROW

_TOTAL = r"^(?i)((grand |sub-? ?)?total[es]?|sum(me)?|gesamt(summe|ergebnis)?|total général|totaal)[:*\s]*$"


def stock(ids: pa.Array, entries: pa.Table, roles: Roles) -> pa.Table:
    """Of an item's several rows, any one in stock puts it in stock. So do backorders, and not counting it."""
    stated = values_of(entries, roles.get("stock", ()))
    in_stock, unclear = as_booleans(whole(stated["value"]))
    if unclear.any():
        raise CobuyError(
            f"{stated['value'][int(unclear.argmax())]} does not say whether an item is in stock. "
            "Use yes, no or a count, or choose the column with --set catalog.stock=NAME or =none."
        )
    policies = values_of(entries, roles.get("backorder", ()))
    endless = [
        policies[ITEM].filter(pc.match_substring_regex(policies["value"], "^(?i)(continue|true|yes|1)$"))
    ]
    if "tracker" in roles:
        endless.append(
            ids.filter(pc.invert(pc.is_in(ids, whole(values_of(entries, roles["tracker"])[ITEM]))))
        )
    parts = [stated.set_column(1, "value", in_stock), *(_each(items, True) for items in endless)]
    return (
        pa.concat_tables(parts)
        .group_by(ITEM)
        .aggregate([("value", "max")])
        .rename_columns({"value_max": "value"})
    )


def statuses(ids: pa.Array, titles: pa.Table, entries: pa.Table, roles: Roles, layout: Layout) -> pa.Table:
    """Why items are not for sale. An item's first row here counts."""
    # A product may have the code TOTAL, but then it has a title of its own.
    titled = titles[ITEM].filter(pc.invert(pc.match_substring_regex(titles["value"], _TOTAL)))
    is_total = pc.and_not(pc.match_substring_regex(ids, _TOTAL), pc.is_in(ids, whole(titled)))
    parts = []
    for name in roles.get("status", ()):
        stated = values_of(entries, [name])
        words = whole(stated["value"]).dictionary_encode()
        meanings = [product_status(name, word, layout.statuses) for word in words.dictionary.to_pylist()]
        parts.append(
            stated.set_column(1, "value", pa.array(meanings, pa.string()).take(words.indices)).drop_null()
        )
    # In the order of the alphabet, which has archived and draft before the hidden that they imply.
    return pa.concat_tables([_each(ids.filter(is_total), TOTAL_ROW), *parts]).sort_by("value")


def _each(items: pa.Array | pa.ChunkedArray, value: object) -> pa.Table:
    return pa.table({ITEM: items, "value": pa.repeat(value, len(items))})
