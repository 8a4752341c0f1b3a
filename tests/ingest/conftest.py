from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pytest
from cobuy.ingest.readers.sources import read, reading, whole_file

from cobuy.config import load_settings
from cobuy.ingest import duplicates, ingest, locate
from cobuy.ingest.catalog import build as catalog
from cobuy.ingest.catalog import described
from cobuy.ingest.cleaning import checks
from cobuy.ingest.cleaning.clean import clean
from cobuy.ingest.cleaning.report import Report
from cobuy.ingest.inputs import read_catalog
from cobuy.ingest.layouts.names import Vocabulary
from cobuy.store.delta import Table
from cobuy.store.erased import Erased
from cobuy.tables import CATALOG

CONF = Path(__file__).parents[2] / "conf"


@dataclass
class Log:
    events: pa.Table
    rejects: list
    report: Report
    items: dict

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
                rows = read(whole_file(source), Vocabulary.of_log(settings))
                return list(clean(source, rows, settings.input, Erased()))

        reports = {source.name: Report.total(part.report for part in cleaned(source)) for source in sources}
        sources = checks.revise(sources, reports, settings.input, set())
        parts = [part for source in sources for part in cleaned(source)]
        report = Report.total(part.report for part in parts)
        checks.check({"log": report}, settings)
        events = duplicates.distinct(
            pa.concat_tables(duplicates.held_by(part.events, name) for part in parts)
        )
        rejects = [(row["reason"], row["raw"]) for part in parts for row in part.rejects.to_pylist()]
        about_items = described.combine(part.described for part in parts)
        return Log(
            events,
            rejects,
            report,
            by_id(catalog.with_described(CATALOG.empty_table(), about_items, settings)),
        )

    return read_log


@pytest.fixture
def read_items(save):
    def read_items(content, *overrides, name="items.csv", preset=None):
        settings = load_settings(preset and CONF / preset, overrides)
        return by_id(read_catalog(None, locate([], save(content, name), settings).items, settings).items)

    return read_items


@pytest.fixture
def run(spark, out):
    def run(*paths, items=None, set=(), before_commit=lambda: None):
        settings = load_settings(overrides=set)
        return ingest(
            spark, out, locate([str(path) for path in paths], items, settings), settings, before_commit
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
