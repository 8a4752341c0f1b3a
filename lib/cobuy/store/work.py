"""A run's work folders: each stage leaves its files in OUT/_work/RUN_ID/STAGE, and then a manifest."""

import re
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, Field

from cobuy.config import Settings
from cobuy.errors import CobuyError
from cobuy.store.location import Location
from cobuy.tables import SCHEMAS

STAGES = ("ingest", "graph", "similarity", "recommend", "evaluate", "publish")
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

    def staged(self) -> dict[str, list[Location]]:
        """The Parquet files of each table that the run staged, as the folder STAGE/TABLE."""
        folders = (folder for stage in STAGES for folder in self.folder(stage).listing())
        return {folder.name: folder.parquet_files() for folder in folders if folder.name in SCHEMAS}

    def _manifest_file(self, stage: str) -> Location:
        return self.folder(stage) / "manifest.json"


def works(out: Location) -> list[Work]:
    """The runs that have a work folder."""
    return [Work(out, folder.name) for folder in (out / "_work").listing() if _RUN_ID.fullmatch(folder.name)]
