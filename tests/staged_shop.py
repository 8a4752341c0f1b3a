"""Small runs, staged by hand."""

import time
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from cobuy.config import Settings
from cobuy.operate.writing import writing
from cobuy.publish.stage import publish
from cobuy.spark.arrow import from_table
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.frames import write_table
from cobuy.store.location import Location
from cobuy.store.releases import set_aside
from cobuy.store.work import Manifest, Work
from cobuy.tables import SCHEMAS


@dataclass
class Shop:
    """Stages small runs in the layout that the Spark stages leave, to test publishing without them."""

    spark: object
    out: Location

    def ingest(self, users):
        events = [{"user_id": user, "item_id": "tea", "event": "purchase"} for user in users]
        rejects = [{"reason": "ragged row", "raw": f'2024-01-01,"{user}",tea,,,'} for user in users]
        with writing(self.out):
            for name, rows in {"events": events, "rejects": rejects}.items():
                write_table(
                    from_table(self.spark, pa.Table.from_pylist(rows, SCHEMAS[name])),
                    Table(self.out, name),
                    "append",
                )

    def stage(self, run_id, users=("ann", "bob"), counts=None, settings=None, as_of=None, **changes):
        """Each keyword gives a table's rows, or None to leave the table out."""
        keys = [("item", "tea"), *(("user", user) for user in users)]
        tables = {
            "vertices": [{"id": id, "kind": kind, "key": key} for id, (kind, key) in enumerate(keys)],
            "edges": [{"src": id, "dst": 0, "relationship": "PURCHASES"} for id in range(1, len(keys))],
            "similar_users": [
                {"user_id": user, "rank": rank, "similar_user_id": other, "score": 1 / rank}
                for user in users
                for rank, other in enumerate((other for other in users if other != user), 1)
            ],
            "recommendations": [
                {"user_id": user, "rank": rank, "item_id": item, "score": 1 / rank, "source": "hybrid"}
                for user in users
                for rank, item in enumerate([f"pot-{run_id}", "cup"], 1)
            ],
            "popular_items": [{"rank": 1, "item_id": "tea", "score": 1.0}],
            "metrics": [{"model": "hybrid", "metric": "recall", "k": 20, "value": 0.5}],
        } | changes
        layout = {
            "graph": ["items", "vertices", "edges"],
            "similarity": ["similar_users", "similar_items"],
            "recommend": ["recommendations", "popular_items", "blocked_items"],
            "evaluate": ["metrics"],
        }
        work = Work(self.out, run_id)
        set_aside(work)
        manifest = Manifest(
            settings=Settings().changed(settings or {}),
            as_of=as_of,
            events_version=Table(self.out, "events").version(),
            seconds=time.monotonic(),
        )
        for stage, names in layout.items():
            folder = work.begin(stage)
            for name in (name for name in names if tables.get(name) is not None):
                rows = pa.Table.from_pylist([row | {"run_id": run_id} for row in tables[name]], SCHEMAS[name])
                (folder / name / "part-0.parquet").write_parquet(rows, compression="none")
            found = {"list_rows": len(tables["recommendations"])} | (counts or {})
            work.finish(stage, manifest.model_copy(update={"counts": found if stage == "recommend" else {}}))
        return work

    def publish(self, run_id, force=False):
        with writing(self.out) as writer:
            publish(writer, Work(self.out, run_id), force)

    def run(self, run_id, force=False, **staging):
        self.stage(run_id, **staging)
        self.publish(run_id, force)

    def column(self, table, name):
        """A column of the table's latest version, sorted."""
        return sorted(Table(self.out, table).read()[name].to_pylist())

    def served(self):
        """Every table's rows, at the versions that the served run names."""
        versions = runs.served(self.out).versions
        return {name: self.rows(name, version) for name, version in versions.items()}

    def rows(self, table, version=None):
        """In the order of the table's columns, since a table's files come in any."""
        return sorted(
            Table(self.out, table).read(version).to_pylist(), key=lambda row: list(map(str, row.values()))
        )

    def statuses(self):
        return [(run.run_id, run.status) for run in runs.history(self.out)]

    def files_holding(self, text):
        """Every file under OUT that holds the text, in its bytes or its decompressed rows."""
        files = [file for file, info in self.out.listing(recursive=True).items() if info.is_file]

        def content(file):
            raw = file.fs.open_input_stream(file.path).read()
            is_parquet = raw.startswith(b"PAR1") and raw.endswith(b"PAR1")
            return raw + (
                str(pq.ParquetFile(pa.BufferReader(raw)).read().to_pylist()).encode() if is_parquet else b""
            )

        return [file for file in files if text.encode() in content(file)]
