"""The record of which files `events` holds, and of how each was read. It holds no user ids.

Reading a file twice does no harm. Its entry is therefore marked as unread before the commits and filled in after
them, and a crash between the two makes the next run read it.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from cobuy.config.inputs import InputSettings
from cobuy.errors import CobuyError
from cobuy.ingest.layouts.names import PERSON, listed
from cobuy.ingest.readers.files import TABLE, matches, resolved
from cobuy.ingest.readers.source import Source
from cobuy.store.delta import Table
from cobuy.store.location import Location


class Entry(BaseModel):
    stamp: str | None = None
    # A digest of the columns and settings that gave its rows their meaning. Empty if unread.
    reading: str = ""
    settings: str = ""  # a digest of all input settings
    dropped: bool = False
    day_first: bool | None = None
    guests: list[str] = []  # placeholders such as 0, which a later and smaller file may not give away
    has_history: bool = False  # whether `events` keeps rows that only an earlier file of this name had
    version: int = -1  # of `events`, once its rows were stored or dropped

    def is_current(self, source: Source, settings: InputSettings) -> bool:
        unchanged = self.stamp is not None and self.stamp == source.file.stamp
        return unchanged and (self.dropped or self.reading == reading_digest(source, settings))

    def unread(self) -> "Entry":
        return self.model_copy(update={"reading": ""})


def folder(out: Location) -> Location:
    return out / "_ingest"


def load(out: Location) -> dict[str, Entry]:
    file, has_table = folder(out) / "files.json", Table(out, "events").open() is not None
    if has_table and not file.exists():
        raise lost(file)
    entries = {name: Entry(**entry) for name, entry in (file.read_json() if file.exists() else {}).items()}
    # If someone has deleted the table, no file is in it.
    return entries if has_table else {name: Entry() for name in entries}


def lost(file: Location) -> CobuyError:
    return CobuyError(
        f"{file} is missing. Restore its folder from a backup. Or write {{}} to {file.parent / 'files.json'}: "
        "every log is then read again, dropped ones too, and no event is stored twice."
    )


def undone(out: Location, entries: dict[str, Entry]) -> set[str]:
    """The files whose rows, or whose removal, a user's RESTORE has undone since the last ingest."""
    commits = Table(out, "events").commits_since(
        max((entry.version for entry in entries.values()), default=-1)
    )
    targets = [c["operationParameters"].get("version") for c in commits if c.get("operation") == "RESTORE"]
    back_to = min((int(version) if str(version).isdigit() else -1 for version in targets), default=None)
    return {
        name for name, entry in entries.items() if back_to is not None and not 0 <= entry.version <= back_to
    }


def save(out: Location, entries: dict[str, Entry]) -> None:
    (folder(out) / "files.json").write_json({name: entry.model_dump() for name, entry in entries.items()})


def ingested_files(out: Location, paths: Sequence[str]) -> set[str]:
    """The ingested files that paths, folders or globs name. They need not exist any more."""
    entries = load(out)
    return {name for path in paths for name in _ingested_as(path, entries, out)}


def _ingested_as(path: str, entries: Mapping[str, Entry], out: Location) -> list[str]:
    pattern = path if path.startswith(TABLE) else resolved(path).uri
    names = [name for name in entries if matches(pattern, name)]
    same_name = [name for name in entries if name.rpartition("/")[2] == path]
    if not names and len(same_name) != 1:
        held = listed(same_name or sorted(entries, reverse=True), 5) or "none"
        raise CobuyError(f"{out} has no rows from {pattern}. The files that it holds: {held}.")
    return names or same_name


def reading_digest(source: Source, settings: InputSettings) -> str:
    """Changes with whatever would give this file other rows, and with little else."""
    by_role = {
        **{role: {"guest_ids"} for role in PERSON},
        "status": {"statuses"},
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
    spelling = [header, source.encoding, source.trims_ids]
    layout = source.layout.model_dump(exclude_defaults=True)
    return _digest([source.roles, layout, spelling, settings.input.model_dump(include=used)])


def settings_digest(settings: InputSettings) -> str:
    meaning = settings.input.model_dump(exclude={"max_reject_share", "retain_days"})
    return _digest([settings.columns.model_dump(), meaning])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
