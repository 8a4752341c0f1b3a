"""Files and tables as rows. Each format's module has `inspect` and `read`; only `table` needs Spark."""

from cobuy.ingest.readers.formats import inspect, read

__all__ = ["inspect", "read"]
