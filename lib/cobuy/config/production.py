"""Settings for checking and publishing a run."""

from cobuy.config.section import Section


class ProductionSettings(Section):
    """The sections that publishing reads. `Settings` inherits them."""
