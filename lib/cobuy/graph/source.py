"""The stored events, as distributed Arrow tables."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import RDD

from cobuy.engine.blocks import Engine
from cobuy.spark import arrow
from cobuy.store.location import Location
from cobuy.tables import EVENTS

_READ = pa.schema(field for field in EVENTS if field.name != "source_file")
_BATCH_ROWS = 1 << 20


def stored(engine: Engine, files: Sequence[Location]) -> "RDD[pa.Table]":
    """The files of the `events` table, read by the tasks without passing through the JVM."""

    def read(file: Location) -> Iterator[pa.RecordBatch]:
        with file.fs.open_input_file(file.path) as stream:
            for batch in pq.ParquetFile(stream).iter_batches(
                _BATCH_ROWS, columns=_READ.names, use_threads=False
            ):
                yield batch.cast(_READ)

    tasks = max(1, min(len(files), 4 * engine.cores))
    # Dealt out in turn, since neighboring files are often alike in size.
    hands = engine.spark.sparkContext.parallelize([files[first::tasks] for first in range(tasks)], tasks)
    return hands.flatMap(lambda hand: arrow.gather(batch for file in hand for batch in read(file)))
