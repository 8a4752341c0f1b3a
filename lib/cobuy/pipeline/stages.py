"""The edge of each stage: what it reads, and what it leaves in its folder."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from cobuy import tables
from cobuy.evaluate.accuracy import list_metrics
from cobuy.evaluate.metrics import as_table
from cobuy.evaluate.pages import page_metrics
from cobuy.evaluate.trial import TooSmallError, Trial
from cobuy.graph.build import build_graph, require_interest
from cobuy.graph.splits import split_log
from cobuy.graph.storage import save_graph
from cobuy.ingest import stage as storing
from cobuy.ingest.catalog.known import updated
from cobuy.ingest.cleaning.times import SECOND
from cobuy.ingest.inputs import logged_items, read_catalog
from cobuy.ingest.layouts.names import listed
from cobuy.models import model_of
from cobuy.models.model import ITEM_VECTORS, USER_NEIGHBORS, USER_VECTORS
from cobuy.pipeline.experiment import given_test
from cobuy.pipeline.inputs import Inputs, save_catalogs
from cobuy.pipeline.job import Job, Outcome
from cobuy.pipeline.listing import stage_lists
from cobuy.pipeline.notes import graph_notes
from cobuy.pipeline.yesterday import served_metrics, served_scores
from cobuy.recommend import item_rows, rows
from cobuy.recommend.placement import MAIN
from cobuy.recommend.recommender import Recommender, placements_of
from cobuy.spark.steps import labeled, step
from cobuy.store.location import Location
from cobuy.store.staging import stage_frame, write_part, write_tables

Stage = Callable[[Job, Location], Outcome]

# A blend that learned from no more of the users is tested on the others, which spares learning a second one.
_MOST_TAUGHT = 0.2


def ingest(job: Job, folder: Location) -> Outcome:
    assert job.sources is not None
    catalog = take_catalog(job, folder)
    done = storing.ingest(
        job.spark, job.work.out, job.sources.events, job.settings, job.writer.check, job.as_of
    )
    job.shared.events_version = done.events_version
    return Outcome(done.counts | catalog.counts, done.notes + catalog.notes)


def take_catalog(job: Job, _: Location) -> Outcome:
    """The served run's catalog, updated by any that was given."""
    sources = job.sources.items if job.sources else []
    base = own = Inputs.served(job.work.out, has_newer_catalog=bool(sources)).catalog
    notes: list[str] = []
    if job.sources and sources:
        logged = logged_items(job.spark, job.sources.events, job.settings, job.work.out)
        items, notes = read_catalog(job.spark, sources, job.settings, logged)
        own = updated(base, items)
    if standing := job.shared.standing_deny:
        notes.append(f"Denied until a republish lifts it: {listed(standing, 5)}.")
    return Outcome(save_catalogs(job.work, own, base), notes)


def graph(job: Job, folder: Location) -> Outcome:
    built, survey = require_interest(build_graph(job.engine, job.log, job.settings)), job.log.survey
    save_graph(built, folder)
    write_part(job.log.aliases, folder / "item_aliases")
    counts = dict(built.metadata.counts)
    if job.log.user_aliases is not None:
        stage_frame(job.log.user_aliases, folder / "user_aliases")
        counts["user_aliases"] = job.log.user_aliases.count()
    counts["merged_spellings"] = len(job.log.products.spellings)
    if survey.end is not None:
        days = {
            "day": pa.array(survey.days, pa.int32()).cast(pa.date32()),
            "events": list(survey.days.values()),
        }
        (folder / "days.parquet").write_parquet(pa.table(days))
        counts["last_event_at"] = survey.end // SECOND
    return Outcome(counts, graph_notes(built, counts))


def similarity(job: Job, folder: Location) -> Outcome:
    placements_of(job.graph, job.settings)  # a mistake in the rules stops the run before the fit
    fitted = Recommender.fit(job.graph, model_of(job.settings))
    replace(fitted, matrices={**fitted.matrices, **served_scores(job, fitted)}).save(job.fitted_folder)
    counts = stage_neighbors(job, folder)
    if fitted.blend is None:
        return Outcome(counts)
    users = fitted.blend_users
    note = (
        f"The blend was fitted on {users:,} examples."
        if users
        else "Too few users to fit the blend: it has its fixed weights."
    )
    return Outcome(counts | {"blend_users": users}, [note], fitted.blend.weights)


def recommend(job: Job, folder: Location, served: Location | None = None) -> Outcome:
    graph, settings, run_id = job.graph, job.settings, job.work.run_id
    placements = placements_of(graph, settings)
    counts, rules = stage_lists(job, placements, folder, served), placements[MAIN].rules
    for name, table in item_rows.catalog_tables(graph, rules, settings, run_id).items():
        write_part(table, folder / name)
    blocked = {
        each["values"]: each["counts"] for each in pc.value_counts(rules.reasons.drop_null()).to_pylist()
    }
    notes = (
        [f"Items kept out of the lists: {', '.join(f'{n:,} {why}' for why, n in sorted(blocked.items()))}."]
        if blocked
        else []
    )
    counts["blocked_items"] = sum(blocked.values())
    return Outcome(
        counts, [*dict.fromkeys(note for each in placements.values() for note in each.rules.notes), *notes]
    )


def evaluate(job: Job, folder: Location) -> Outcome:
    """It only measures: nothing that it fits is served."""
    settings = job.settings
    if not settings.evaluate.enabled or not job.log.survey.types:  # guests alone have no lists
        return Outcome()
    log = job.log.without_crawlers() if job.graph.metadata.counts["crawlers"] else job.log
    blend = job.recommender.blend
    if blend and blend.sampled > _MOST_TAUGHT:
        blend = None
    job.unload()
    metrics = served_metrics(job, log)
    split = split_log(log, settings.evaluate, given_test(job.spark, settings))
    taught = blend.sampled if blend and not split.is_given else 0
    try:
        with step(job.spark, "training graph"):  # its cached rows take several times the room of its blocks
            trial = Trial.of(job.engine, split, settings, job.for_model, taught).packed()
    except TooSmallError as error:
        outcome = Outcome(notes=[str(error)])
    else:
        of_lists, users = list_metrics(trial, Recommender.fit(trial.graph, model_of(settings), blend))
        of_pages = page_metrics(trial.graph, settings, split.test, split.relevant_events)
        metrics = [*of_lists, *of_pages, *metrics]
        notes = (
            [] if users else ["No metrics for the lists: each held-out item is one that they must leave out."]
        )
        outcome = Outcome({"test_users": users}, [f"Held out for evaluation: {split.description}.", *notes])
    if metrics:
        write_part(as_table(metrics, job.work.run_id), folder / "metrics")
    return outcome


BY_NAME: dict[str, Stage] = {
    stage.__name__: stage for stage in (ingest, graph, similarity, recommend, evaluate)
}


def stage_neighbors(job: Job, folder: Location) -> dict[str, int]:
    """Stage the relations between items, and those of the model's matrices that are tables too."""
    graph, fitted, run_id = job.graph, job.recommender.matrices, job.work.run_id
    with labeled(job.spark, "similar_items"):
        similar = item_rows.similar_items(graph, job.recommender.relations(), run_id)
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
