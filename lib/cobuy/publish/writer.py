"""The one command that is changing an OUT."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.location import Location

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@dataclass
class Writer:
    out: Location
    check: Callable[[], None]  # raises if the lease was lost; call it before each commit
    start_spark: Callable[[], "SparkSession"]

    @cached_property
    def spark(self) -> "SparkSession":
        """Started when it is first needed, so that a command that writes no rows costs no JVM."""
        return self.start_spark()

    def save_history(self, history: Iterable[runs.Run]) -> None:
        """Replace the rows of `runs`: by Spark if it is running, or else by delta-rs where that can."""
        table, rows = Table(self.out, "runs"), runs.as_rows(history)
        self.check()
        if "spark" in vars(self) or not table.is_plain:
            from cobuy.spark.arrow import from_table
            from cobuy.store.frames import write_table

            write_table(from_table(self.spark, rows).coalesce(1), table)
        else:
            table.overwrite_without_spark(rows)
