"""Settings for named lists."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from cobuy.config.rules import RuleSettings
from cobuy.config.section import Section

Exclusion = Literal["bought", "seen", "none"]
PlacementName = Annotated[str, StringConstraints(pattern=r"^[\w-]+$")]


class PlacementSettings(Section):
    k: int | None = Field(default=None, ge=1, le=1000)
    exclude: Exclusion | None = None
    rules: RuleSettings = RuleSettings()
