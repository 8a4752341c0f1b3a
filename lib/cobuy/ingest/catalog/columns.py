"""Which of a catalog's columns holds what. Its id is the one that the log's items match."""

from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from cobuy.ingest.cleaning.shapes import column
from cobuy.ingest.cleaning.values import as_text, first_present, flags
from cobuy.ingest.layouts.layout import Layout
from cobuy.ingest.layouts.names import Roles, columns_of
from cobuy.ingest.layouts.vocabulary import Vocabulary

LoggedItems = Callable[[], Sequence[str]]  # a sample of the log's items, read only if it is needed
_Choices = list[list[tuple[str, ...]]]  # the possible sources of the id, in tiers


def roles_of(where: str, names: Sequence[str], layout: Layout, vocabulary: Vocabulary) -> Roles:
    """Every role but the item, which takes the rows to settle."""
    for role, wanted in vocabulary.lacking(names, layout).items():
        raise vocabulary.missing(where, role, names, wanted)
    roles = vocabulary.stated(names, layout)
    for role in vocabulary.usual:
        free = [name for name in names if name not in columns_of(roles)]
        if role not in (*roles, "item") and (tiers := vocabulary.tiers(role, free, layout)):
            if role == "stock" and len(tiers[0]) > 1:
                raise vocabulary.doubt(where, role, tiers[0])
            roles[role] = tuple(tiers[0] if role in ("status", "vector") else tiers[0][:1])
    return {role: each for role, each in roles.items() if each}


def item_columns(
    where: str, table: pa.Table, layout: Layout, vocabulary: Vocabulary, logged: LoggedItems
) -> tuple[str, ...]:
    names = table.schema.names
    stated, tiers = vocabulary.stated(names, layout).get("item"), vocabulary.tiers("item", names, layout)
    if "item" in vocabulary.given:
        if not stated:
            raise vocabulary.missing(where, "item", names, vocabulary.given["item"])
        return stated
    choices: _Choices = [[(name,) for name in tier] for tier in tiers]
    choices = [[stated], *choices] if stated else choices
    if len(names) > 1 and (items := pa.array(logged(), pa.string()).unique()):
        # Where a variant without an id goes by its name, the title is no rival of the id.
        no_ids = vocabulary.likely(["stock", "price", *["title"] * ("options" in layout.columns)], names)
        others: _Choices = [[(name,) for name in names if name and name not in no_ids]]
        matched = _best_matched(table, choices, items, least=1)
        choices = matched or _best_matched(table, others, items, least=max(2, len(items) / 2)) or choices
    if not choices:
        raise vocabulary.missing(where, "item", names)
    first, *rivals = choices[0]
    if any(rival == first or not ids_of(table, rival).equals(ids_of(table, first)) for rival in rivals):
        raise vocabulary.doubt(where, "item", [each[0] for tier in choices for each in tier])
    return first


def ids_of(table: pa.Table, names: Sequence[str]) -> pa.Array:
    return as_text(first_present([column(table, name) for name in names]))


def variant_names(table: pa.Table, roles: Roles) -> tuple[pa.Array, pa.Array]:
    """The name that orders give a variant without an id, such as `Tee - S / Red`, and which rows are variants."""
    options = pc.binary_join_element_wise(
        *(ids_of(table, [name]).fill_null("") for name in roles["options"]), " / "
    )
    parts = [ids_of(table, roles["title"]), pc.utf8_rtrim(options, " /")]
    names = pc.if_else(pc.equal(parts[1], ""), parts[0], pc.binary_join_element_wise(*parts, " - "))
    own = [name for role in ("options", "price", "stock") for name in roles.get(role, ())]
    return names, ids_of(table, own).is_valid()


def _best_matched(table: pa.Table, choices: _Choices, items: pa.Array, least: float) -> _Choices:
    """The choices that hold the most of the log's items, in their tiers."""

    def matches(names: tuple[str, ...]) -> int:
        kinds = (column(table, name).type for name in names)
        if any(pa.types.is_nested(kind) or pa.types.is_binary(kind) for kind in kinds):
            return 0
        return int(flags(pc.is_in(items, ids_of(table, names))).sum())

    counts = {names: matches(names) for tier in choices for names in tier}
    # A row number holds every small id, so a better name wins if it holds nearly as many.
    enough = max(least, 0.9 * max(counts.values(), default=0))
    return [kept for tier in choices if (kept := [names for names in tier if counts[names] >= enough])]
