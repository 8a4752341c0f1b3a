"""The gates, and the commits that make a run the served one."""

from cobuy.publish.stage import amend, publish

__all__ = ["amend", "publish"]
