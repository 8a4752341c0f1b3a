"""The usual names of event types."""

from collections.abc import Mapping

from cobuy.ingest.layouts.names import plain
from cobuy.tables import CART, PURCHASE, RETURN, VIEW

_USUAL = {
    PURCHASE: "purchase purchased purchases transaction buy bought order ordered sale sold paid "
    "ordercompleted completedorder orderplaced placedorder orderedproduct checkoutcompleted purchasecomplete "
    "ecommercepurchase productpurchased",
    CART: "cart addtocart addedtocart addcart cartadd basket addtobasket addtobag productadded "
    "productaddedtocart",
    VIEW: "view viewed views pv viewitem itemview productview viewproduct productviewed viewedproduct "
    "detail detailview detailpageview click clicked pageview",
    RETURN: "return returned refund refunded cancel canceled cancelled cancellation cancelation "
    "orderrefunded ordercancelled ordercanceled",
}
KNOWN = frozenset(_USUAL)
_KINDS = {name: kind for kind, names in _USUAL.items() for name in names.split()}


def kind_of(name: str, given: Mapping[str, str]) -> str:
    """The event type that a log's name stands for. An unknown one keeps its name, in lower case.

    Of two `given` names that differ only in case, the later counts.
    """
    name = next(
        (kind for known, kind in reversed(list(given.items())) if known.casefold() == name.casefold()), name
    )
    return _KINDS.get(plain(name), name.lower())


def needs_item(name: str, given: Mapping[str, str]) -> bool:
    """Whether such an event is faulty without an item. A search, or the view of any page, is not."""
    return kind_of(name, given) in KNOWN and plain(name) != "pageview"
