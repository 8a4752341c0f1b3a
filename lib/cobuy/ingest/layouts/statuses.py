"""The usual words for what became of an order, and for whether a product is for sale."""

import re
from collections.abc import Mapping

from cobuy.ingest.layouts.names import leaf, plain
from cobuy.tables import ARCHIVED, DRAFT, HIDDEN, TOTAL_ROW

COMPLETE, FAILED, CANCELED = OF_ORDERS = ("complete", "failed", "canceled")
ACTIVE = "active"
OF_PRODUCTS = (ACTIVE, DRAFT, HIDDEN, ARCHIVED)

# Whole words only: "partially refunded" and "cancellation requested" leave an order standing.
_ORDER_WORDS = {
    COMPLETE: "completed?|paid|shipped|delivered|fulfilled|processing|pending|confirmed|success(ful)?|succeeded"
    "|un(fulfilled|shipped)|invoiced|onhold|partiallyrefunded|abgeschlossen|bezahlt|versendet",
    FAILED: "fail(ed|ure)?|declined|denied|rejected|error|expired|abandoned|incomplete|draft|trash|fraud(ulent)?"
    "|fehlgeschlagen|échouée?|fallido",
    CANCELED: "cancel(l?ed|l?ation)?|void(ed)?|refund(ed)?|return(ed)?|charged?back|reversed"
    "|storniert|(rück)?erstattet|annul[ée]e?|rembours[ée]e?|cancelad[oa]|reembolsad[oa]",
}
_PRODUCT_WORDS = {
    DRAFT: "(auto)?draft|pending|future|scheduled",
    HIDDEN: "hidden|private|unlisted|unpublished|disabled|inactive|offline",
    ARCHIVED: "archived?|deleted|trash(ed)?|discontinued|retired",
    TOTAL_ROW: "totalrow",
}
_SHOWN_IF = "(published|active|enabled|visible|visibility|status).*"
_YES, _NO = r"true|t|yes|y|x|1(\.0)?", r"false|f|no|n|0(\.0)?"


def order_status(column: str, value: str, given: Mapping[str, str]) -> str | None:
    """One of OF_ORDERS, or None for an unknown word."""
    word = re.sub(r"^(wc|order|payment|checkout|fully|auto)+|by\w+$", "", plain(value))
    meaning = _meaning(word, _ORDER_WORDS)
    if meaning and re.search("refund|return|cancel", plain(column)):  # a refund that failed undoes nothing
        meaning = CANCELED if re.fullmatch("completed?|succe.*|refunded|returned", word) else COMPLETE
    return _given(column, value, given) or meaning


def product_status(column: str, value: str, given: Mapping[str, str]) -> str | None:
    """Why a product is not for sale. A column of yes and no says it by its name."""
    if meaning := _given(column, value, given):
        return None if meaning == ACTIVE else meaning
    flag = re.sub("^(product|item)?(is)?", "", plain(leaf(column)))
    if re.fullmatch(_YES, value, re.IGNORECASE):
        return _meaning(flag, _PRODUCT_WORDS)
    if re.fullmatch(_NO, value, re.IGNORECASE):
        # A `status` of 0 or N is a shop's own code, which may mean anything.
        is_code = flag == "status" and value.lower() not in ("false", "no")
        return HIDDEN if re.fullmatch(_SHOWN_IF, flag) and not is_code else None
    return _meaning(plain(value), _PRODUCT_WORDS)


def _given(column: str, value: str, given: Mapping[str, str]) -> str | None:
    """A key is a value, or COLUMN=VALUE. The last that fits counts."""
    for key, meaning in reversed(list(given.items())):
        name, _, word = key.rpartition("=")
        if word.casefold() == value.casefold() and plain(name) in ("", plain(column)):
            return meaning
    return None


def _meaning(word: str, words: Mapping[str, str]) -> str | None:
    return next((meaning for meaning, pattern in words.items() if re.fullmatch(pattern, word)), None)
