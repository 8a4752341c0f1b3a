"""Projections of the graph, and the groups that they fall into."""

from cobuy.analyze.projections import projection
from cobuy.analyze.tables import analyze

__all__ = ["analyze", "projection"]
