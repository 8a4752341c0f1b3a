"""What a published run leaves to be served from: its work folder, which must then never change."""

from pydantic import BaseModel

from cobuy.errors import CobuyError
from cobuy.store import runs
from cobuy.store.location import Location
from cobuy.store.work import Work, copy_folder


class Release(BaseModel):
    """Unlike a Delta version, it outlives an erasure and anyone's VACUUM."""

    run_id: str
    fingerprint: str
    folder: str | None = None  # under _work, if it is not the run's id
    tables: list[str] = []
    commits: dict[str, tuple[str, int]] = {}  # by table: its Delta id, and the version that the run wrote

    def work(self, out: Location) -> Work:
        return Work(out, self.folder or self.run_id)

    def save(self, out: Location) -> None:
        release_file(out, self.run_id).write_json(self.model_dump())


def release_file(out: Location, run_id: str) -> Location:
    return out / "_state" / "releases" / f"{run_id}.json"


def releases(out: Location) -> dict[str, Release]:
    """The runs that can be rolled back to."""
    files = (file for file in (out / "_state" / "releases").listing() if file.name.endswith(".json"))
    return {found.run_id: found for found in (Release.model_validate(file.read_json()) for file in files)}


def served_work(out: Location) -> Work:
    """The folder with the served run's catalog, graph and model."""
    run_id = runs.served(out).run_id
    release = releases(out).get(run_id)
    if release is None or release.work(out).manifest("similarity") is None:
        raise CobuyError(
            f"The work folder of run {run_id} is gone from {out}, so it takes a new `cobuy run`."
        )
    release.work(out).require_whole()
    return release.work(out)


def set_aside(work: Work) -> None:
    """Before a published run id runs again, keep a copy of its folder for its release."""
    release = releases(work.out).get(work.run_id)
    if release and release.work(work.out) == work:
        release.folder = f"released-{release.fingerprint[:16]}"
        release.work(work.out).root.delete()
        copy_folder(work.root, release.work(work.out).root)
        release.save(work.out)
