"""Columns of any type as ids and as numbers."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cobuy.errors import CobuyError

NO_TEXT = pa.scalar(None, pa.string())
# How Google Analytics and database dumps write a missing value. NA and null can be ids, so they are not here.
_NO_ID = pa.array(["", "(not set)", "(Not Set)", "\\N"])
_NO_VALUE = pa.array(["null", "none", "nan", "nat", "na", "n/a", "#n/a", "-"])
_YES = "^(true|t|yes|y|x|instock|available|lowstock|limitedavailability|preorder|(on)?backorder)$"
_NO = "^(false|f|no|n|outofstock|soldout|unavailable|notavailable|discontinued)$"
_CURRENCY = r"[ \x{a0}]?(R?\p{Sc}|\b(USD|EUR|GBP|CHF|CAD|AUD|JPY|INR|BRL|SEK|NOK|DKK|PLN)\b)[ \x{a0}]?"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, without a dictionary."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def flags(mask: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return np.asarray(mask.fill_null(False).to_numpy(zero_copy_only=False))


def without(column: pa.Array, mask: pa.Array) -> pa.Array:
    """The column with nulls where the mask is true."""
    if not pc.any(mask).as_py():
        return column
    return pc.if_else(mask.fill_null(False), pa.scalar(None, column.type), column)


def as_text(column: pa.Array) -> pa.Array:
    """Text without outer spaces, and null where there is none."""
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        # pandas stores whole ids as floats once one is missing. 17850.0 is the id 17850.
        column = without(column, pc.is_nan(column)) if pa.types.is_floating(column.type) else column
        try:
            column = column.cast(pa.int64())
        except pa.ArrowInvalid:
            column = column.cast(pa.string())
    elif column.type in (pa.uuid(), pa.binary(16)):
        ids = column.cast(pa.binary(16)).cast(pa.uuid()).to_pylist()
        column = pa.array([value and str(value) for value in ids], pa.string())
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return without(text, pc.is_in(text, _NO_ID))


def first_present(columns: Sequence[pa.Array]) -> pa.Array:
    """Each row's first value."""
    kind = columns[0].type
    if len(columns) == 1:
        return columns[0]
    are_times = pa.types.is_temporal(kind) and all(column.type == kind for column in columns)
    return pc.coalesce(*(columns if are_times else map(as_text, columns)))


def counts_of(column: pa.Array | pa.ChunkedArray) -> Counter:
    values, counts = pc.value_counts(column).flatten()
    return Counter(dict(zip(values.to_pylist(), counts.to_pylist(), strict=True)))


def as_value_text(column: pa.Array) -> pa.Array:
    """Like `as_text`, for numbers and times, where NULL and N/A mean that there is none."""
    text = as_text(column)
    return without(text, pc.is_in(pc.ascii_lower(text), _NO_VALUE))


def plain_numbers(text: pa.Array) -> pa.Array:
    """Numbers as programs write them, and null for any other text."""
    numbers = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, NO_TEXT).cast(pa.float64())
    return without(numbers, pc.is_inf(numbers))


def as_numbers(column: pa.Array, decimal: str | None, separator: str = ",") -> tuple[pa.Array, np.ndarray]:
    """Numbers as programs or spreadsheets write them, and which values are not numbers."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        numbers = column.cast(pa.float64(), safe=False)
        return without(numbers, pc.invert(pc.is_finite(numbers))), flags(pc.is_inf(numbers))
    coded = column.cast(pa.string()).dictionary_encode()
    text = as_value_text(coded.dictionary)
    numbers = plain_numbers(_respell(text, decimal, separator))
    bad = pc.and_(text.is_valid(), numbers.is_null())
    return numbers.take(coded.indices), flags(bad.take(coded.indices))


def as_amounts(column: pa.Array, decimal: str | None, separator: str = ",") -> pa.Array:
    """Prices and measures, which may have a currency beside them. What is not clear is null, and no error."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return as_numbers(column, None)[0]
    coded = column.cast(pa.string()).dictionary_encode()
    text = pc.replace_substring_regex(as_text(coded.dictionary), _CURRENCY, "")
    # The column's other values tell what the mark in 1,234 is.
    marks = [mark for mark in ".," if pc.match_substring_regex(text, rf"\d\{mark}\d\d?$").true_count]
    if not (decimal := decimal or (marks[0] if len(marks) == 1 else None)):
        text = without(text, _is_unclear(_signed(text), separator))
    return as_numbers(text, decimal, separator)[0].take(coded.indices)


def _is_unclear(text: pa.Array, separator: str) -> pa.Array:
    """Programs write a decimal point. Spreadsheets that write a decimal comma avoid commas between fields."""
    marks = "," if separator == "," else "[.,]"
    return pc.match_substring_regex(text, rf"^[+-]?[1-9]\d{{0,2}}{marks}\d{{3}}$")


def _signed(text: pa.Array) -> pa.Array:
    """Numbers with a leading minus, and no spaces or apostrophes between thousands."""
    text = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.+)-$|^\x{2212}(.+)$", r"-\1\2\3")
    return pc.replace_substring_regex(text, r"[ '\x{2019}\x{a0}\x{202f}](\d{3})", r"\1")


def _respell(text: pa.Array, decimal: str | None, separator: str) -> pa.Array:
    """Numbers with a leading minus, a decimal point and no marks between thousands."""
    text = _signed(text)
    with_point = pc.match_substring_regex(text, r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$")
    with_comma = pc.match_substring_regex(text, r"^[+-]?([1-9]\d{0,2}(\.\d{3})+(,\d+)?|\d*,\d+)$")
    if decimal is None:
        if len(unclear := text.filter(_is_unclear(text, separator))):
            raise CobuyError(
                f"The mark in {unclear[0]} may stand for decimals or for thousands. "
                "Name the decimal mark with --set input.decimal=. or --set input.decimal=,"
            )
        with_comma = pc.and_not(with_comma, pc.match_substring_regex(text, _NUMBER))
    elif decimal == ".":
        with_comma = pc.and_(with_comma, False)
    no_commas = pc.if_else(with_point, pc.replace_substring(text, ",", ""), text)
    return pc.if_else(
        with_comma, pc.replace_substring(pc.replace_substring(text, ".", ""), ",", "."), no_commas
    )


def as_booleans(text: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Words for yes and no, and counts, as booleans, and which values are neither."""
    text = as_value_text(text)
    words = pc.replace_substring_regex(pc.utf8_lower(text), r"^.*schema\.org/|[ _-]", "")
    yes = pc.match_substring_regex(words, _YES)
    worded = without(yes, pc.invert(pc.or_(yes, pc.match_substring_regex(words, _NO))))
    # Only the sign matters here, so either decimal mark will do.
    answers = pc.coalesce(worded, pc.greater(as_numbers(text, ",")[0], 0))
    return answers, flags(pc.and_(text.is_valid(), answers.is_null()))
