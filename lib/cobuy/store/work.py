"""A run's work folders: each stage leaves its files in OUT/_work/RUN_ID/STAGE, and then a manifest."""

import hashlib
import re
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, Field

from cobuy.config import Settings
from cobuy.errors import CobuyError
from cobuy.store.location import Location
from cobuy.tables import SCHEMAS

STAGES = ("ingest", "graph", "similarity", "recommend", "evaluate", "publish")
GIVEN_CATALOG = "given.parquet"  # in the folder of ingest, also on a republish
_RUN_ID = re.compile(r"[A-Za-z0-9][\w.+-]{0,127}", re.ASCII)


class Manifest(BaseModel):
    """What a stage ran with and what it found. A stage without one did not finish."""

    settings: Settings
    as_of: datetime | None = None
    events_version: int | None = None
    seconds: float = 0
    counts: dict[str, int] = Field(default={})
    weights: dict[str, float] = Field(default={})
    notes: list[str] = Field(default=[])
    files: list[str] = Field(default=[])  # those that it left in its folder
    standing_deny: list[str] = Field(default=[])  # given to a republish, and in force until one lifts it
    fitted_in: str | None = None  # on a republish, the run whose model it serves


@dataclass(frozen=True)
class Work:
    out: Location
    run_id: str

    def __post_init__(self) -> None:
        if not _RUN_ID.fullmatch(self.run_id):
            raise CobuyError(
                f"The run id {self.run_id!r} names a folder, so use only letters, digits and . _ + - in it."
            )

    @property
    def root(self) -> Location:
        return self.out / "_work" / self.run_id

    def folder(self, stage: str) -> Location:
        return self.root / stage

    def begin(self, stage: str) -> Location:
        """An empty folder for the stage. The stages after it must run again."""
        for later in reversed(STAGES[STAGES.index(stage) :]):
            self._manifest_file(later).delete()
            self.folder(later).delete()
        return self.folder(stage)

    def finish(self, stage: str, manifest: Manifest) -> None:
        self._manifest_file(stage).write_json(manifest.model_dump(mode="json"))

    def manifest(self, stage: str) -> Manifest | None:
        file = self._manifest_file(stage)
        return Manifest.model_validate(file.read_json()) if file.exists() else None

    def manifests(self) -> dict[str, Manifest]:
        return {stage: manifest for stage in STAGES if (manifest := self.manifest(stage))}

    def staged(self) -> dict[str, Location]:
        """The folder of each table that the run staged. Of two stages' folders, the later counts."""
        folders = (folder for stage in STAGES for folder in self.folder(stage).listing())
        return {folder.name: folder for folder in folders if folder.name in SCHEMAS}

    def files(self, stage: str) -> list[str]:
        folder = self.folder(stage)
        found = (file for file, info in folder.listing(recursive=True).items() if info.is_file)
        return [file.uri.removeprefix(f"{folder.uri}/") for file in found if file.name[0] not in "._"]

    def require_whole(self) -> None:
        """Spark would read a folder that has lost a file as if it had fewer rows."""
        for stage, manifest in self.manifests().items():
            if lost := sorted(set(manifest.files) - set(self.files(stage))):
                raise CobuyError(f"{self.folder(stage) / lost[0]} is missing. Restore it, or make a new run.")

    def fingerprint(self) -> str:
        """Tells one execution of a run id from another: the timings change only when a stage runs again."""
        kept = {"settings", "as_of", "seconds", "weights", "notes"}
        parts = [manifest.model_dump_json(include=kept) for manifest in self.manifests().values()]
        return hashlib.sha256("".join(parts).encode()).hexdigest()

    def _manifest_file(self, stage: str) -> Location:
        return self.folder(stage) / "manifest.json"


def works(out: Location) -> list[Work]:
    """The runs that have a work folder."""
    return [Work(out, folder.name) for folder in (out / "_work").listing() if _RUN_ID.fullmatch(folder.name)]


def copy_folder(origin: Location, target: Location, skip: tuple[str, ...] = ()) -> None:
    """Staged files are replaced and never edited, so the copies may be hard links."""
    for file, info in origin.listing(recursive=True).items():
        path = file.uri.removeprefix(f"{origin.uri}/")
        if info.is_file and path.partition("/")[0] not in skip:
            file.copy_to(target / path)
