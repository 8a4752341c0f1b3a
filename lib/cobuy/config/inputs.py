"""Settings that say how to read the logs and the catalog."""

from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from cobuy.config.section import Section

# A column, or several, of which the first that has a value counts.
Sources = str | tuple[str, ...] | None


class Columns(Section):
    user: Sources = None
    """The log's column of customer ids. Write a nested field with dots, and several sources as an array."""
    email: Sources = None
    """The column of customers' emails. By default columns are found by the file's layout or by usual names."""
    anonymous_id: Sources = None
    """The column that names a visitor's browser or device. `none` turns an optional column off."""
    item: Sources = None
    """The item column. If it lies in a list, as `items.item_id` does, each entry is a row."""
    event: Sources = None
    """The event type column. Without one, every row is a purchase."""
    timestamp: Sources = None
    """The time column."""
    basket: Sources = None
    """The column that names an order."""
    line: Sources = None
    """The column of each line's own id. Equal lines of an order with one such id count once."""
    quantity: Sources = None
    """The quantity column. A negative quantity makes a purchase a return, and 0 makes it none."""
    status: Sources = None
    """The columns that say what became of an order. Any of them can call it failed or canceled."""
    canceled: Sources = None
    """The columns with a time or a yes where an order was canceled or refunded."""
    returned: Sources = None
    """The columns that count a line's canceled or refunded units."""
    rating: Sources = None
    """The rating column."""
    title: Sources = None
    """The log's column of product names, used where the catalog has none."""
    price: Sources = None
    """The log's column of unit prices, used where the catalog has none."""
    features: list[str] | None = None
    """The log's columns that describe the item. By default those named like brand or category."""


class TextFormat(Section):
    layout: str | None = None
    """The path of your own layout file, the name of a known layout, or `none`. By default it is recognized."""
    sheet: str | None = None
    """The one sheet of a workbook to read. By default all that fit."""
    trim_float_ids: bool = True
    """Read 17850.0 as 17850 where a whole column is written so, as pandas does once a value is missing."""
    encoding: str = "utf-8"
    """The encoding of text files, by its name in Python, such as `cp1252` or `utf-16`."""
    separator: str | None = Field(default=None, pattern=r"^[\x01-\x7f]$")
    """The character between fields, or `tab`. By default whichever of `,` `;` `|` and tab fits."""
    header: list[str] | None = Field(default=None, min_length=1)
    """The column names, for files that have no header row."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError("use a name such as utf-8, cp1252 or utf-16") from None
        return name

    @field_validator("separator", mode="before")
    @classmethod
    def _spelled_tab(cls, text: object) -> object:
        return "\t" if text in ("tab", "\\t") else text


class Input(TextFormat):
    events: dict[str, str] = Field(default={})
    """The log's own event names, each mapped to `purchase`, `cart`, `view`, `return` or another type."""
    statuses: dict[str, Literal["complete", "failed", "canceled"]] = Field(default={})
    """The log's own order statuses, each mapped to its meaning."""
    basket_per_row: bool = False
    """Read each row of a text file without a header as the items of one guest's order."""
    time_format: str | None = Field(default=None, pattern=r"%|^(seconds|milliseconds|microseconds|excel)$")
    """`seconds`, `milliseconds`, `microseconds`, `excel` or a strptime pattern. Rarely needed."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February. By default the whole column settles it."""
    timezone: str = "UTC"
    """The zone of times that name none, such as `Europe/Berlin`."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark in quantities, ratings and prices. Needed only for numbers such as 1,234."""
    guest_ids: list[str] = Field(default=[])
    """User ids that stand for any guest, such as `0`. By default the usual ones are found. `none` stops that."""
    max_reject_share: float = Field(default=0.1, ge=0, le=1)
    """A file with a larger share of bad rows stops the run. A file counts as at least 100 rows."""
    retain_days: PositiveFloat | None = None
    """Remove from `events` whatever is this many days older than the log's end. By default nothing is."""

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except (KeyError, OSError, ValueError):
            raise ValueError("use a name such as UTC or Europe/Berlin") from None


class Catalog(TextFormat):
    item: Sources = None
    """The catalog's item column. By default the one that the log's items match."""
    title: Sources = None
    """The column of product names. `none` turns an optional column off."""
    stock: Sources = None
    """The column that tells whether an item is in stock: yes or no, or a count."""
    status: Sources = None
    """The columns that tell whether an item is a draft, hidden or archived."""
    price: Sources = None
    """The price column."""
    vector: Sources = None
    """The column of content embeddings. By default one that holds vectors."""
    features: list[str] | None = None
    """The columns that become features. By default all but links, long text, dates, prices and measures."""
    one_hot: dict[str, list[str]] = Field(default={})
    """Features that are spread over yes/no columns, each with its columns."""
    list_separator: str = Field(default="|", min_length=1)
    """What separates several values in one cell."""
    merge_case: bool = True
    """Whether feature values that differ only in case or Unicode form are one."""
    max_features: PositiveInt = 200
    """The most feature values kept per item. Its longest lists are cut first."""


class InputSettings(Section):
    """The sections that ingest reads. `Settings` inherits them."""

    columns: Columns = Columns()
    input: Input = Input()
    catalog: Catalog = Catalog()
