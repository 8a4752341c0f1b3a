"""Bad rows, as the table `rejects` holds them."""

from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from cobuy.ingest.cleaning.report import MALFORMED, OTHER_EVENT
from cobuy.ingest.cleaning.values import NO_TEXT, whole, without
from cobuy.ingest.readers.source import Source
from cobuy.store.erased import Erased


def as_rejects(source: Source, rows: pa.Table, reasons: list[str], malformed: list[str]) -> pa.Table:
    """Bad rows as lines of CSV. A row with nothing in any field is no row."""
    separator = source.separator
    fields = [whole(column).cast(pa.string()).fill_null("") for column in rows.columns]
    filled = reduce(pc.or_, (pc.not_equal(pc.utf8_trim_whitespace(field), "") for field in fields))
    lines = pc.binary_join_element_wise(*(_quoted(field, separator) for field in fields), separator)
    raw = pa.concat_arrays([lines.filter(filled), pa.array(malformed, pa.string())])
    reason = pa.array(reasons, pa.string()).filter(filled).to_pylist() + [MALFORMED] * len(malformed)
    return pa.table({"reason": pa.array(reason, pa.string()), "raw": raw})


def without_erased(rejects: pa.Table, erased: Erased) -> pa.Table:
    """Where a row is broken, its user may stand in any field, so a row that mentions one loses its text."""
    if not erased:
        return rejects
    is_sound = pc.equal(rejects["reason"], OTHER_EVENT)
    mentioned = erased.mentions(whole(pc.if_else(is_sound, NO_TEXT, rejects["raw"])))
    return rejects.set_column(1, "raw", without(whole(rejects["raw"]), mentioned))


def _quoted(field: pa.Array, separator: str) -> pa.Array:
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(field, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(field, rf'["\r\n\x{ord(separator):02x}]'), quoted, field)
