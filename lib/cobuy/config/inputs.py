"""Settings that say how to read the logs and the catalog."""

from cobuy.config.section import Section


class InputSettings(Section):
    """The sections that ingest reads. `Settings` inherits them."""
