"""Files and tables as rows. Each format's module has `inspect` and `read`; only `table` needs Spark."""

from cobuy.ingest.readers.formats import first_rows, inspect, read

__all__ = ["first_rows", "inspect", "read"]
