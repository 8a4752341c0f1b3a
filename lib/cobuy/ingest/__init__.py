"""Reading a shop's logs and its catalog, in whatever form it has them, into `events`, `rejects` and `items`."""

from cobuy.ingest.inputs import Sources, locate
from cobuy.ingest.stage import Ingested, drop, ingest, ingested_files, load_catalog
from cobuy.ingest.unstored import read_frames, read_sources

__all__ = [
    "Ingested",
    "Sources",
    "drop",
    "ingest",
    "ingested_files",
    "load_catalog",
    "locate",
    "read_frames",
    "read_sources",
]
