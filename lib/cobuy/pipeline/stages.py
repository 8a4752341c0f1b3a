"""The edge of each stage: what it reads, and what it leaves in its folder."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cobuy import ingest as reading
from cobuy import tables
from cobuy.engine import csr
from cobuy.evaluate.trial import Trial, hold_out
from cobuy.graph import naming, source
from cobuy.graph.build import Built, build_graph
from cobuy.graph.log import shuffle_log
from cobuy.graph.storage import load_catalog, load_held_out, save_graph
from cobuy.models import model_of
from cobuy.models.signal import ITEM_VECTORS, USER_NEIGHBORS, USER_VECTORS
from cobuy.pipeline.experiment import given_test
from cobuy.pipeline.job import Job, Outcome
from cobuy.recommend import rows
from cobuy.recommend.learning import learn_blend
from cobuy.recommend.lists import Lists, make_lists
from cobuy.recommend.relations import make_relations
from cobuy.store.delta import Table
from cobuy.store.location import Location
from cobuy.store.matrices import save_matrices, write_part, write_tables
from cobuy.store.work import Work

_CATALOG = "catalog.parquet"


def ingest(job: Job, folder: Location) -> Outcome:
    assert job.sources is not None
    done = reading.ingest(job.spark, job.work.out, job.sources, job.settings, job.lease.check)
    job.events_version = done.events_version
    (folder / _CATALOG).write_parquet(done.catalog)
    return Outcome(done.counts, done.notes)


def graph(job: Job, folder: Location) -> Outcome:
    settings = job.settings
    events = source.stored(job.engine, Table(job.work.out, "events").files(job.events_version))
    test_events = given_test(job.spark, settings) if settings.evaluate.enabled else None
    catalog = (job.work.folder("ingest") / _CATALOG).read_parquet()
    log = shuffle_log(job.engine, events, catalog, settings.graph, job.as_of, test_events)
    built = build_graph(log, settings)
    save_graph(built, folder)
    write_part(log.aliases, folder / "item_aliases")
    if log.days:
        days = {"day": pa.array(log.days, pa.int32()).cast(pa.date32()), "events": list(log.days.values())}
        (folder / "days.parquet").write_parquet(pa.table(days))
    notes = _graph_notes(built)
    if settings.evaluate.enabled:
        earlier, note = hold_out(log, settings)
        notes.append(note)
        if earlier:
            save_graph(earlier, job.earlier_folder)
    return Outcome(built.shape.counts | {"stray_times": log.strays}, notes)


def similarity(job: Job, folder: Location) -> Outcome:
    # Nothing after the cutoff may reach the evaluated model, and the served one reuses its weights.
    graph = job.earlier if job.settings.model.name == "hybrid" and job.earlier else job.graph
    blend, users = learn_blend(graph, job.settings)
    save_matrices(model_of(job.settings).fit(job.graph, job.settings), job.fitted_folder)
    counts = _publish_neighbors(job, folder)
    if blend is None:
        return Outcome(counts)
    job.blend_file.write_json(blend.to_json())
    note = (
        f"The blend was fitted on {users:,} users."
        if users
        else "Too few users to fit the blend: it has its fixed weights."
    )
    return Outcome(counts | {"blend_users": users}, [note], blend.weights)


def recommend(job: Job, folder: Location) -> Outcome:
    graph, settings, run_id = job.graph, job.settings, job.work.run_id
    lists = make_lists(graph, job.fitted, job.blend, job.rules, settings)
    writes = [
        write_tables(
            rows.recommendations(graph, lists, settings.model.name, run_id), folder / "recommendations"
        )
    ]
    if settings.recommend.user_lists:
        writes.append(write_tables(rows.user_lists(graph, lists, run_id), folder / "user_lists"))
    tally = lists.map(_tally, *writes).reduce(np.add)
    for name, table in rows.catalog_tables(graph, job.rules, settings, run_id).items():
        write_part(table, folder / name)
    counts = dict(zip(("listed_users", "list_rows", "fallback_rows"), tally[:3].tolist(), strict=True))
    blocked = {
        each["values"]: each["counts"] for each in pc.value_counts(job.rules.reasons.drop_null()).to_pylist()
    }
    notes = (
        [f"Items kept out of the lists: {', '.join(f'{n:,} {why}' for why, n in sorted(blocked.items()))}."]
        if blocked
        else []
    )
    counts |= {"listed_items": int(np.count_nonzero(tally[3:])), "blocked_items": sum(blocked.values())}
    return Outcome(counts, [*job.rules.notes, *notes])


def evaluate(job: Job, folder: Location) -> Outcome:
    if job.earlier is None:
        return Outcome()
    job.release_served()
    trial = Trial.of(job.earlier, load_held_out(job.engine, job.earlier_folder), job.settings)
    metrics, users = trial.metrics(job.settings, job.blend, job.work.run_id)
    write_part(metrics, folder / "metrics")
    notes = [] if users else ["No metrics: every held-out item is one that its user's list must leave out."]
    return Outcome({"test_users": users}, notes)


def copy_graph(job: Job, folder: Location, served: Work, catalog: pa.Table) -> Outcome:
    """The served run's graph, with its items' titles, stock and features from a newer catalog."""
    _copy(served.folder("graph"), folder, skip=("manifest.json", "items", "earlier"))
    known = load_catalog(served.folder("graph"))[tables.ITEM]
    catalog = naming.fold_catalog(catalog, naming.product_namer(catalog, job.settings.graph))
    items = catalog.select(tables.ITEMS.names).take(pc.index_in(known, catalog[tables.ITEM].combine_chunks()))
    write_part(items.set_column(0, tables.ITEM, known), folder / "items")
    before = served.manifest("graph")
    assert before is not None
    return Outcome(before.counts, [f"The graph and the model are those of run {served.run_id}."])


def copy_similarity(job: Job, folder: Location, served: Work) -> Outcome:
    _copy(served.folder("similarity") / job.fitted_folder.name, job.fitted_folder)
    return Outcome(_publish_neighbors(job, folder), weights=job.blend.weights if job.blend else {})


BY_NAME: dict[str, Callable[[Job, Location], Outcome]] = {
    stage.__name__: stage for stage in (ingest, graph, similarity, recommend, evaluate)
}


def _publish_neighbors(job: Job, folder: Location) -> dict[str, int]:
    """Stage the relations between items, and those of the model's matrices that are tables too."""
    graph, fitted, run_id = job.graph, job.fitted, job.work.run_id
    similar = rows.similar_items(graph, make_relations(graph, job.rules, job.settings), run_id)
    counts = {"similar_item_rows": sum(write_tables(similar, folder / "similar_items").collect())}
    if USER_NEIGHBORS in fitted:
        write_tables(
            rows.similar_users(graph, fitted[USER_NEIGHBORS], job.settings, run_id), folder / "similar_users"
        ).collect()
    if USER_VECTORS in fitted:
        users = fitted[USER_VECTORS].blocks.map(
            partial(rows.embeddings, kind=tables.USER_KIND, run_id=run_id), graph.user_keys
        )
        write_tables(users, folder / "embeddings").collect()
        write_part(
            rows.embeddings(fitted[ITEM_VECTORS].whole(), graph.item_keys, tables.ITEM_KIND, run_id),
            folder / "embeddings",
        )
    return counts


def _tally(lists: Lists, *_written: int) -> NDArray:
    """Listed users, rows and fallback rows, and then each item's listings."""
    ranked = lists.ranked
    totals = [np.count_nonzero(csr.lengths(ranked)), ranked.nnz, lists.filled.sum()]
    return np.concatenate([totals, np.bincount(ranked.indices, minlength=ranked.shape[1])])


def _graph_notes(built: Built) -> list[str]:
    counts = built.shape.counts
    notable = {
        "fully_returned": "purchases were fully returned",
        "returns_without_purchase": "returns have no purchase",
        "disliked": "low ratings count as seen, not liked",
        "guest_orders": "guest orders count toward popularity and bought_together",
        "crawlers": "users have more items than graph.max_items_per_user, and are not learned from",
    }
    return (
        [f"{counts[name]:,} {words}." for name, words in notable.items() if counts.get(name)]
        + naming.doubts(built.items)
        + naming.mismatch(built.items, built.facts)
    )


def _copy(origin: Location, target: Location, skip: tuple[str, ...] = ()) -> None:
    for file, info in origin.listing(recursive=True).items():
        path = file.uri.removeprefix(f"{origin.uri}/")
        if info.is_file and path.partition("/")[0] not in skip:
            file.copy_to(target / path)
