"""Every user's lists, made and staged in one job."""

from collections.abc import Mapping
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc

from cobuy.engine.blocks import Blocks
from cobuy.graph.history import History
from cobuy.graph.users import Users
from cobuy.pipeline.job import Job
from cobuy.pipeline.kept import Kept, save_terms
from cobuy.recommend import rows
from cobuy.recommend.placement import MAIN, REORDERS, Placement
from cobuy.spark.steps import labeled
from cobuy.store.location import Location
from cobuy.store.staging import write_tables
from cobuy.tables import FALLBACK, ITEM

_Tally = tuple[int, int, int, pa.Array]  # users, rows, fallback rows, and the listed items


def stage_lists(
    job: Job, placements: Mapping[str, Placement], folder: Location, served: Location | None
) -> dict[str, int]:
    """Returns the counts of `recommendations`. `served` holds lists of the same model, which may be kept."""
    kept = served and Kept.of(served, job.graph, placements, job.settings)
    histories = job.graph.history.map(History.of_users, kept.is_stale) if kept else job.graph.history
    made = _tables(job, placements, histories)
    if kept:
        made = {name: kept.merged(name, each, job.work.run_id) for name, each in made.items()}
    writes = [write_tables(each, folder / name) for name, each in made.items()]
    with labeled(job.spark, "lists"):
        users, count, filled, items = made["recommendations"].map(_tally, *writes).reduce(_added)
    save_terms(folder, placements, job.settings)
    return {"listed_users": users, "list_rows": count, "fallback_rows": filled, "listed_items": len(items)}


def _tables(
    job: Job, placements: Mapping[str, Placement], histories: Blocks[History]
) -> dict[str, Blocks[pa.Table]]:
    settings, run_id, users = job.settings, job.work.run_id, Users.of_graph(job.graph)
    made = job.recommender.ranker(histories).lists(placements)

    def listed(name: str) -> Blocks[pa.Table]:
        return rows.recommendations(users, made.map(itemgetter(name)), settings.model.name, run_id)

    found = {"recommendations": listed(MAIN)}
    if REORDERS in placements:
        found["reorders"] = rows.reorders(users, made.map(itemgetter(REORDERS)), run_id)
    if settings.placements:
        found["placements"] = rows.placements({name: listed(name) for name in settings.placements})
    if settings.recommend.user_lists:
        found["user_lists"] = rows.user_lists(job.graph, made.map(itemgetter(MAIN)), run_id)
    return found


def _tally(listed: pa.Table, *_written: int) -> _Tally:
    firsts, filled = (
        len(listed.select([name]).filter(pc.field(name) == value))
        for name, value in (("rank", 1), ("source", FALLBACK))
    )
    return firsts, len(listed), filled, pc.unique(listed[ITEM]).cast(pa.string())


def _added(a: _Tally, b: _Tally) -> _Tally:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], pc.unique(pa.concat_arrays([a[3], b[3]]))
