"""A fitted model's lists under a newer catalog or other rules. Nothing is fitted again."""

import logging
from functools import partial

import pyarrow as pa

from cobuy import tables
from cobuy.config import Settings, differences
from cobuy.errors import CobuyError
from cobuy.graph.products import Products
from cobuy.graph.storage import replace_catalog
from cobuy.ingest.catalog.known import GIVEN, rebased
from cobuy.pipeline import stages
from cobuy.pipeline.inputs import Inputs, base_file, given_catalog, save_catalogs
from cobuy.pipeline.job import Job, Outcome
from cobuy.spark.steps import step
from cobuy.store import runs
from cobuy.store.location import Location
from cobuy.store.releases import set_aside
from cobuy.store.staging import read_rows, write_part
from cobuy.store.work import Manifest, Work, copy_folder

log = logging.getLogger(__name__)

_CHANGEABLE = (
    "rules.",
    "recommend.",
    "placements",
    "gates.",
    "publish.",
    "catalog.",
    "engine.",
    "similarity.min_cooccurrences",
)
_GROUPS = ("item_groups", "customer_segments")


def shared_manifest(served: Work, settings: Settings) -> Manifest:
    """A deny that is new in these settings stands until a later republish leaves it out."""
    run, before = runs.served(served.out), served.manifests()["recommend"]
    if fixed := [key for key in differences(before.settings, settings) if not key.startswith(_CHANGEABLE)]:
        raise CobuyError(f"republish does not fit again, so it cannot change {fixed[0]}. Use `cobuy run`.")
    nightly = set(before.settings.rules.deny) - set(before.standing_deny)
    return Manifest(
        settings=settings,
        as_of=before.as_of,
        events_version=before.events_version,
        standing_deny=[selector for selector in settings.rules.deny if selector not in nightly],
        fitted_in=run.fitted_in or run.run_id,
    )


def stages_from(served: Work) -> dict[str, stages.Stage]:
    before = served.manifests()

    def graph(job: Job, folder: Location) -> Outcome:
        copy_folder(served.folder("graph"), folder, skip=("manifest.json", "earlier"))
        _refresh_items(job)
        return Outcome(
            before["graph"].counts, [f"The graph and the model are those of run {job.shared.fitted_in}."]
        )

    def similarity(job: Job, folder: Location) -> Outcome:
        copy_folder(served.folder("similarity") / job.fitted_folder.name, job.fitted_folder)
        return Outcome(stages.stage_neighbors(job, folder), weights=before["similarity"].weights)

    def evaluate(job: Job, folder: Location) -> Outcome:
        """The model's metrics and groups, under the new run's id."""
        for name, origin in served.staged().items():
            if name in ("metrics", *_GROUPS):
                rows = read_rows(origin)
                rows = rows.drop_columns(tables.RUN).append_column(
                    tables.RUN, pa.repeat(job.work.run_id, len(rows))
                )
                write_part(
                    rows.select(tables.SCHEMAS[name].names),
                    (folder if name == "metrics" else job.work.folder("recommend")) / name,
                )
        return Outcome(before["evaluate"].counts if "evaluate" in before else {})

    return {
        "ingest": stages.take_catalog,
        "graph": graph,
        "similarity": similarity,
        "recommend": partial(stages.recommend, served=served.folder("recommend")),
        "evaluate": evaluate,
    }


def catch_up(job: Job) -> None:
    """If a republish or a rollback came between this run's stages, make its lists again under what that changed."""
    work, served = job.work, Inputs.served(job.work.out, has_newer_catalog=True)
    if not (base_file(work).exists() and runs.last_good(runs.history(work.out))):
        return
    base = tables.conformed(base_file(work).read_parquet(), GIVEN)
    if served.catalog.equals(base) and served.standing_deny == job.shared.standing_deny:
        return
    log.info("The served catalog or denies have changed since this run began, so its lists are made again")
    set_aside(work)
    manifests, job.shared.standing_deny = work.manifests(), served.standing_deny
    own = rebased(given_catalog(work), base, served.catalog)
    manifests["ingest"].counts |= save_catalogs(work, own, base)
    with step(job.spark, "newer catalog"):
        _refresh_items(job)
        manifests["similarity"].counts |= stages.stage_neighbors(job, work.folder("similarity"))
        lists = stages.recommend(job, work.folder("recommend"))
    manifests["recommend"] = manifests["recommend"].model_copy(update=vars(lists))
    for stage, manifest in manifests.items():
        work.finish(stage, manifest.model_copy(update={"standing_deny": served.standing_deny}))
    save_catalogs(work, own, served.catalog)  # last, so that a retry after a crash does all this again


def _refresh_items(job: Job) -> None:
    """Give the graph's items what the run's catalog says of them."""
    folder, catalog = job.work.folder("graph"), job.catalog.table
    aliases = (file.read_parquet() for file in (folder / "item_aliases").parquet_files())
    products = Products.of(catalog, job.settings.graph).spelled_as_in(
        pa.concat_tables([tables.ITEM_ALIASES.empty_table(), *aliases])
    )
    replace_catalog(folder, products.fold(catalog))
