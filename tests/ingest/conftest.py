from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pytest

from cobuy.config import load_settings
from cobuy.ingest.catalog import described
from cobuy.ingest.catalog.known import GIVEN, Catalog
from cobuy.ingest.cleaning import checks
from cobuy.ingest.cleaning.clean import clean, edge_events
from cobuy.ingest.cleaning.report import Report
from cobuy.ingest.inputs import locate, logged_items, read_catalog
from cobuy.ingest.layouts.vocabulary import Vocabulary
from cobuy.ingest.readers import read
from cobuy.ingest.readers.source import reading
from cobuy.ingest.stage import ingest
from cobuy.spark.steps import step
from cobuy.store.delta import Table
from cobuy.store.erased import Erased

CONF = Path(__file__).parents[2] / "conf"


@dataclass
class Log:
    events: pa.Table
    rejects: list
    report: Report
    catalog: pa.Table

    @property
    def items(self):
        return by_id(self.catalog)

    def rows(self, columns="user_id item_id"):
        return sorted(
            (tuple(row.values()) for row in self.events.select(columns.split()).to_pylist()), key=str
        )

    def times(self):
        return [time and f"{time:%F %T}" for *_, time in self.rows("user_id item_id event timestamp")]


@pytest.fixture
def save(tmp_path):
    def save(content, name="log.csv"):
        """A Path is a file that exists already."""
        if isinstance(content, Path):
            return str(content)
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(file)

    return save


@pytest.fixture
def read_log(save):
    """What Spark's tasks would make of a log, without Spark."""

    def read_log(content, *overrides, name="log.csv", preset=None):
        settings = load_settings(preset and CONF / preset, overrides)
        sources = locate([save(content, name)], None, settings).events

        def cleaned(source):
            with reading(source.name, "input"):
                rows = read(source.whole, Vocabulary.of_log(settings))
                return list(clean(source, rows, settings.input, Erased()))

        reports = {source.name: Report.total(part.report for part in cleaned(source)) for source in sources}
        sources = checks.revise(sources, reports, settings.input, set())
        parts = [part for source in sources for part in cleaned(source)]
        report = Report.total(part.report for part in parts)
        checks.check({"log": report}, settings)
        events = pa.concat_tables([*(part.events for part in parts), *edge_events(report)])
        events = events.group_by(events.column_names, use_threads=False).aggregate([])
        rejects = [(row["reason"], row["raw"]) for part in parts for row in part.rejects.to_pylist()]
        about_items = described.combine(part.described for part in parts)
        return Log(
            events,
            rejects,
            report,
            Catalog(GIVEN.empty_table(), about_items, settings).table,
        )

    return read_log


@pytest.fixture
def catalog_of(save):
    def catalog_of(content, *overrides, name="items.csv", preset=None, log=None):
        settings = load_settings(preset and CONF / preset, overrides)
        sources = locate([save(log)] if log else [], save(content, name), settings)
        return read_catalog(
            None, sources.items, settings, logged_items(None, sources.events, settings, None)
        )[0]

    return catalog_of


@pytest.fixture
def read_items(catalog_of):
    return lambda *given, **more: by_id(catalog_of(*given, **more))


@pytest.fixture
def run(spark, out):
    def run(*paths, set=(), before_commit=lambda: None, as_of=None):
        settings = load_settings(overrides=set)
        with step(spark, "test"):
            return ingest(
                spark,
                out,
                locate(list(map(str, paths)), None, settings).events,
                settings,
                before_commit,
                as_of,
            )

    return run


@pytest.fixture
def stored(out):
    def stored(column="item_id", table="events"):
        return sorted(Table(out, table).read()[column].to_pylist(), key=str)

    return stored


def by_id(items):
    return {
        row["item_id"]: (row["title"], row["in_stock"], dict(row["features"])) for row in items.to_pylist()
    }
