"""Settings for the shop's rules."""

import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from cobuy.config.section import Section

_COMPARISON = re.compile(r"([^<>=]+?)\s*(<=|>=|!=|==|<|>|=)\s*([^=\s].*)", re.DOTALL)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?", re.IGNORECASE)


@dataclass(frozen=True)
class Comparison:
    """A selector such as `brand=Acme` or `price<5`."""

    column: str
    operator: str
    value: str

    @classmethod
    def parse(cls, selector: str) -> "Comparison | None":
        if not (found := _COMPARISON.fullmatch(selector.strip())):
            return None
        column, operator, value = found.groups()
        return cls(column, "=" if operator == "==" else operator, value)

    @property
    def number(self) -> float | None:
        return float(self.value) if _NUMBER.fullmatch(self.value) else None

    @property
    def is_equality(self) -> bool:
        return self.operator in ("=", "!=")


class RuleSettings(Section):
    deny: list[str] = Field(default=[])
    """Items that are never listed: ids, or [selectors](rules.md#selectors) such as `brand=Acme` and `price<5`."""
    allow: list[str] | None = None
    """If set, only these items are listed. Written like `deny`."""
    keep: list[str] = Field(default=[])
    """Items to list although they seem to be fees, unpublished, uncataloged or discontinued. Written like `deny`."""
    boost: dict[str, PositiveFloat] = Field(default={})
    """Score multipliers, by id or selector."""
    boost_by: dict[str, Annotated[float, Field(ge=-4, le=4)]] = Field(default={})
    """Powers, by numeric column. Scores are multiplied by (the item's value / the median value) ** power."""
    max_per: dict[str, PositiveInt] = Field(default={})
    """The most items in one list that share a value, by catalog column."""
    reserve: dict[str, PositiveInt] = Field(default={})
    """Places in each personal list that go to the items of an id or a selector."""
    max_share: float = Field(default=1, gt=0, le=1)
    """The largest share of users whose lists hold any one item."""
    variety: float = Field(default=0, ge=0, lt=1)
    """The share of its score that an item loses for each one of its kind above it in a personal list."""
    related_variety: float = Field(default=0.4, ge=0, lt=1)
    """The same, in the relations `related` and `complements`."""
    content_rows: PositiveInt = 10_000_000
    """To stay within this many rows, a large catalog's `similar_content` lists are cut, down to `recommend.k`."""
    repeat: list[str] = Field(default=[])
    """Items that may be recommended to their own buyers. Written like `deny`."""
    repeat_rate: float | None = Field(default=None, gt=0, le=1)
    """Also treat an item so once this share of its buyers (and at least 3) bought it again."""
    discontinued_days: NonNegativeFloat = 90
    """Without a stock column, a steady seller that is silent this long is not listed. 0 turns this off."""
    catalog_coverage: float = Field(default=0.95, ge=0, le=1)
    """Once the catalog has this share of the log's recent items, one that it lacks is not listed. 1 turns this off."""
    category_column: str | None = None
    """The catalog column behind `popular_by_category` and variety. By default one named like category or genre."""

    @property
    def selectors(self) -> dict[str, list[str]]:
        """Each rule's ids and comparisons."""
        return {
            rule: list(getattr(self, rule) or ())
            for rule in ("deny", "allow", "keep", "boost", "repeat", "reserve")
        }

    @property
    def text_columns(self) -> list[str]:
        """The catalog columns that these rules need as features."""
        compared = (Comparison.parse(text) for texts in self.selectors.values() for text in texts)
        named = [each.column for each in compared if each and each.is_equality and each.number is None]
        return [*named, *self.max_per, *filter(None, [self.category_column])]
