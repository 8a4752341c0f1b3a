"""Settings for the graph neural models."""

from cobuy.config.section import Section


class Gnn(Section):
    pass
