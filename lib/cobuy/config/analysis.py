"""Settings for groups and segments."""

from cobuy.config.section import Section


class AnalysisSettings(Section):
    """The sections that `cobuy analyze` reads. `Settings` inherits them."""
