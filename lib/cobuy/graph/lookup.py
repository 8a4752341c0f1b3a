"""Joins with a table of users or items, whatever its size."""

from pyspark.sql import DataFrame

_BROADCAST_ROWS = 500_000


def for_lookup(frame: DataFrame, rows: int) -> DataFrame:
    """A large hash table on every executor would need more room in one piece than a busy heap has."""
    return frame.hint("broadcast" if rows <= _BROADCAST_ROWS else "merge")
