"""Settings for the shop's rules."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from cobuy.config.section import Section


class RuleSettings(Section):
    deny: list[str] = Field(default=[])
    """Items that are never listed: ids, or `column=value` for a catalog feature."""
    allow: list[str] | None = None
    """If set, only these items are listed. Written like `deny`."""
    boost: dict[str, PositiveFloat] = Field(default={})
    """Score multipliers, by id or `column=value`."""
    max_per: dict[str, PositiveInt] = Field(default={})
    """The most items in one list that share a value, by catalog column."""
    repeat: list[str] = Field(default=[])
    """Items that may be recommended to their own buyers. Written like `deny`."""
    repeat_rate: float | None = Field(default=None, gt=0, le=1)
    """Also treat an item so once this share of its buyers (and at least 3) bought it again."""
    discontinued_days: NonNegativeFloat = 90
    """Without a stock column, a steady seller that is silent this long is not listed. 0 turns this off."""
    category_column: str | None = None
    """The catalog column behind `popular_by_category`. By default one named like category or genre."""
