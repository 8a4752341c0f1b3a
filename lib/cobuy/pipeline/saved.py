"""A fitted model as files: those of the run that an OUT serves, or a folder of its own."""

from dataclasses import replace

from pyspark.sql import SparkSession

from cobuy import tables
from cobuy.config import Settings
from cobuy.engine.blocks import Engine
from cobuy.errors import CobuyError
from cobuy.graph.storage import load_graph, save_graph
from cobuy.pipeline.fitted import Fitted
from cobuy.pipeline.job import FITTED
from cobuy.recommend.recommender import Recommender
from cobuy.store import runs
from cobuy.store.erased import Erased
from cobuy.store.location import Location
from cobuy.store.releases import served_work
from cobuy.store.staging import read_rows, read_staged, stage_frame, write_part

_INDEX = "model.json"


def save_model(fitted: Fitted, folder: Location) -> None:
    """Its index comes last, so half a model never loads."""
    if folder.listing():
        raise CobuyError(f"{folder} is not empty. Save the model to a new folder.")
    save_graph(fitted.graph, folder / "graph")
    write_part(fitted.item_aliases, folder / "graph" / "item_aliases")
    if fitted.user_aliases is not None:
        stage_frame(fitted.user_aliases, folder / "graph" / "user_aliases")
    fitted.recommender.save(folder / FITTED)
    index = {"format_version": tables.FORMAT_VERSION, "settings": fitted.settings.model_dump(mode="json")}
    (folder / _INDEX).write_json(index)


def load_model(spark: SparkSession, folder: Location) -> Fitted:
    if (folder / _INDEX).exists():
        index = (folder / _INDEX).read_json()
        runs.refuse_newer(folder, index["format_version"])
        return _load(spark, folder / "graph", folder / FITTED, Settings.model_validate(index["settings"]))
    run, work = runs.served(folder), served_work(folder)
    settings = Settings.model_validate(run.settings)
    fitted = _load(spark, work.folder("graph"), work.folder("similarity") / FITTED, settings)
    return replace(fitted, run_id=run.run_id, erased=Erased.load(folder))


def _load(spark: SparkSession, graph: Location, fitted: Location, settings: Settings) -> Fitted:
    recommender = Recommender.load(load_graph(Engine.of(spark, settings.engine), graph), settings, fitted)
    people = read_staged(spark, graph / "user_aliases") if (graph / "user_aliases").listing() else None
    return Fitted(recommender, read_rows(graph / "item_aliases"), people)
