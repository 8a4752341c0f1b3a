"""Reading a shop's logs and its catalog into `events`, `rejects` and `items`."""

from cobuy.ingest.frames import read_events, standardize, standardize_catalog
from cobuy.ingest.inputs import Sources, locate
from cobuy.ingest.stage import Ingested, drop, ingest, ingested_files, load_catalog, stored_events

__all__ = [
    "Ingested",
    "Sources",
    "drop",
    "ingest",
    "ingested_files",
    "load_catalog",
    "locate",
    "read_events",
    "standardize",
    "standardize_catalog",
    "stored_events",
]
