"""The record of which files `events` holds, and of how each was read. It holds no user ids.

Reading a file replaces whatever rows it had, so reading it twice does no harm. Its entry is therefore
cleared before the commits and filled in after them, and a crash between the two makes the next run read it.
"""

import hashlib
import json
from datetime import UTC, datetime

from pydantic import BaseModel

from cobuy.config.inputs import InputSettings
from cobuy.ingest.cleaning.report import Report
from cobuy.ingest.cleaning.times import NO_HOUR
from cobuy.ingest.readers.sources import Source
from cobuy.store.delta import Table
from cobuy.store.location import Location


class Entry(BaseModel):
    stamp: str | None = None  # None while the file's rows are being changed
    reading: str = ""  # a digest of the columns and the settings that gave its rows their meaning
    settings: str = ""  # a digest of all input settings
    dropped: bool = False
    day_first: bool | None = None
    end_hour: int | None = None

    def is_current(self, source: Source, settings: InputSettings) -> bool:
        unchanged = self.stamp is not None and self.stamp == source.file.stamp
        return unchanged and (self.dropped or self.reading == reading_digest(source, settings))


def folder(out: Location) -> Location:
    return out / "_ingest"


def load(out: Location) -> dict[str, Entry]:
    file = folder(out) / "files.json"
    entries = {name: Entry(**entry) for name, entry in (file.read_json() if file.exists() else {}).items()}
    # If someone has deleted the table, no file is in it.
    return entries if Table(out, "events").open() else {name: Entry() for name in entries}


def save(out: Location, entries: dict[str, Entry]) -> None:
    (folder(out) / "files.json").write_json({name: entry.model_dump() for name, entry in entries.items()})


def reading_digest(source: Source, settings: InputSettings) -> str:
    """Changes with whatever would give this file other rows, and with little else."""
    by_role = {
        "user": {"guest_ids"},
        "event": {"events"},
        "timestamp": {"time_format", "day_first", "timezone"},
        "quantity": {"decimal"},
        "rating": {"decimal"},
    }
    # JSON can have fields that its first lines do not show.
    used = set().union(
        *(by_role[role] for role in by_role if role in source.roles or source.format == "json")
    )
    header = source.header and (source.header.separator, source.header.end, source.header.names)
    return _digest([source.roles, header, source.encoding, settings.input.model_dump(include=used)])


def settings_digest(settings: InputSettings) -> str:
    meaning = settings.input.model_dump(exclude={"max_reject_share", "retain_days"})
    return _digest([settings.columns.model_dump(), meaning])


def end_hour(report: Report) -> int | None:
    """The hour in which the file ends, but for the future and its last 1% of rows, which may be strays."""
    now = datetime.now(UTC).timestamp() // 3600
    hours = sorted((hour for hour in report.hours if NO_HOUR < hour <= now), reverse=True)
    strays = sum(report.hours[hour] for hour in hours) // 100
    for hour in hours:
        strays -= report.hours[hour]
        if strays < 0:
            return hour
    return None


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
