"""Settings for groups and segments."""

from pydantic import Field, PositiveFloat

from cobuy.config.section import Section


class Analyze(Section):
    resolution: PositiveFloat = 1.0
    """Higher values give more and smaller groups and segments."""
    sample: int = Field(default=50_000, ge=10, le=1_000_000)
    """The most items, and the most customers, that the driver clusters. The rest join those groups."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds the sample of customers and the clustering."""


class AnalysisSettings(Section):
    """The sections that `cobuy analyze` reads. `Settings` inherits them."""

    analyze: Analyze = Analyze()
