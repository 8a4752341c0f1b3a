"""Data that is cut into blocks of rows, with one block to a Spark partition.

`Blocks` is lazy. Whatever is derived from the same rows runs in one task, and each step of it once.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame, SparkSession

from cobuy.config.modeling import EngineSettings
from cobuy.spark import arrow, internals, machine
from cobuy.spark.share import Shared
from cobuy.spark.worker import settle

T = TypeVar("T")
R = TypeVar("R")

# In a heap, arrays this large leave no room in one piece for the next. The system's cache keeps the files.
STORAGE = StorageLevel.DISK_ONLY
_BLOCK_ENTRIES = 2_000_000
_CELL_BYTES = 4 << 20  # the JVM holds several copies of each cell that is on its way
_BLOCKS_PER_SUM = 32  # at most, so that executors that come later have work


@dataclass(frozen=True)
class Engine:
    spark: SparkSession
    budget: int  # bytes: the largest matrix that is broadcast, and the size of a grid's panels
    result_bytes: float = math.inf  # the most that one job may send the driver
    force_grid: bool = False

    @classmethod
    def of(cls, spark: SparkSession, settings: EngineSettings = EngineSettings()) -> "Engine":
        conf = spark.sparkContext.getConf()
        # A broadcast passes through the heap of every JVM.
        roles = ["driver"] if machine.is_local(spark.sparkContext.master) else ["driver", "executor"]
        heap = min(_bytes_in(conf.get(f"spark.{role}.memory", "1g"), bare="m") for role in roles)
        usual = min(machine.memory_bytes() // 16, heap // 4, 2**30)
        budget = int(settings.broadcast_mb * 2**20) if settings.broadcast_mb else usual
        # Spark aborts a job whose results pass this limit, and blocks differ in size.
        result_bytes = _bytes_in(conf.get("spark.driver.maxResultSize", "1g"), bare="b") / 4
        return cls(spark, budget, result_bytes or math.inf, settings.plan == "grid")

    @property
    def cores(self) -> int:
        return max(1, self.spark.sparkContext.defaultParallelism)

    def broadcast(self, value: T) -> Shared[T]:
        return Shared(self.spark.sparkContext, value)

    def block_count(self, entries: float) -> int:
        """Enough blocks to bound a task's memory, in whole waves of tasks."""
        return self.cores * max(1, math.ceil(entries / _BLOCK_ENTRIES / self.cores))

    def axis(self, size: int, entries: float) -> "Axis":
        """Rows that are alike, in blocks of equal length."""
        return self.axis_of(np.diff(np.linspace(0, size, self.block_count(entries) + 1).astype(int)))

    def weighted_axis(self, entries: NDArray) -> "Axis":
        """Rows with so many entries each, in blocks of about equal work."""
        total = entries.sum()
        cuts = np.searchsorted(entries.cumsum(), np.linspace(0, total, self.block_count(total) + 1)[1:-1])
        return self.axis_of(np.diff([0, *cuts, len(entries)]))

    def axis_of(self, sizes: Iterable[int]) -> "Axis":
        return Axis(self, tuple(np.cumsum([0, *sizes]).tolist()))


@dataclass(frozen=True)
class Axis:
    """How rows 0..size-1 are cut into blocks. Tasks cannot carry one, since it holds the session."""

    engine: Engine
    bounds: tuple[int, ...]

    @property
    def size(self) -> int:
        return self.bounds[-1]

    @property
    def spans(self) -> list[range]:
        return [range(start, stop) for start, stop in pairwise(self.bounds)]

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def load(self, read: Callable[[range], T]) -> "Blocks[T]":
        """Blocks that are made from their row numbers alone, wherever they are needed."""
        spans = self.spans
        return Blocks(self, lambda index: read(spans[index]))

    def ranges(self) -> "Blocks[range]":
        return self.load(lambda span: span)

    def each(self, value: T) -> "Blocks[T]":
        """One value for all blocks, which no task has to carry."""
        shared = self.engine.broadcast(value)
        return Blocks(self, lambda _: shared.value)

    def gather(self, cells: "RDD[tuple[int, Any]]", join: Callable[[range, list[Any]], T]) -> "Blocks[T]":
        """Shuffle (block, cell) pairs, and make each block from its cells, which come in any order."""
        spans = self.spans

        def make(index: int, pairs: Iterable[tuple[int, Any]]) -> Iterator[T]:
            yield join(spans[index], [cell for _, cell in pairs])

        return Blocks(
            self, source=internals.unbatched(cells.partitionBy(len(self), int).mapPartitionsWithIndex(make))
        )

    def pack(self, frame: DataFrame, schema: pa.Schema, join: Callable[[range, pa.Table], T]) -> "Blocks[T]":
        """A frame whose first column is the row number, packed into Arrow cells before the shuffle."""
        bounds = self.bounds

        def split(table: pa.Table) -> Iterator[tuple[int, bytes]]:
            return split_table(table.cast(schema), np.searchsorted(bounds, table[0].to_numpy(), "right") - 1)

        def unpack(span: range, cells: list[bytes]) -> T:
            return join(span, pa.concat_tables([schema.empty_table(), *map(arrow.from_bytes, cells)]))

        return self.gather(arrow.to_tables(frame.select(schema.names)).flatMap(split), unpack)

    def pack_rows(self, frame: DataFrame, schema: pa.Schema) -> "Blocks[pa.Table]":
        """The same as tables, whose first column counts from their block's start."""

        def from_start(span: range, table: pa.Table) -> pa.Table:
            return table.set_column(0, schema.names[0], pa.array(table[0].to_numpy() - span.start))

        return self.pack(frame, schema, from_start)


def split_table(table: pa.Table, blocks: NDArray) -> Iterator[tuple[int, bytes]]:
    """The rows that go to each block, as one Arrow cell."""
    order = np.argsort(blocks.astype(np.min_scalar_type(blocks.max(initial=0))), kind="stable")
    for block, rows in enumerate(np.split(order, np.bincount(blocks).cumsum()[:-1])):
        if len(rows):
            yield block, arrow.to_bytes(table.take(rows))


@dataclass(frozen=True, eq=False)
class Blocks(Generic[T]):
    """One value per block of an axis: from an RDD, from the block's index, or from other blocks."""

    axis: Axis
    function: Callable[..., T] | None = None
    inputs: tuple["Blocks[Any]", ...] = ()
    source: "RDD[T] | None" = None

    def map(self, function: Callable[..., R], *others: "Blocks[Any]") -> "Blocks[R]":
        """`function(own block, each other's block)`."""
        assert all(other.axis.bounds == self.axis.bounds for other in others)
        return Blocks(self.axis, function, (self, *others))

    def persist(self) -> "Blocks[T]":
        """The same blocks, computed once. Spark frees them when they are no longer referred to."""
        return Blocks(self.axis, source=internals.unbatched(self.rdd()).persist(STORAGE))

    def compute(self) -> None:
        """Compute now whatever these blocks persist, and send the driver none of it."""
        self.map(lambda _: None).collect()

    def collect(self, nbytes: int = 0) -> list[T]:
        """In as many jobs as it takes to fetch `nbytes`."""
        if self.function and not self.inputs:
            with ThreadPoolExecutor() as pool:
                return list(pool.map(self.function, range(len(self.axis))))
        rdd, jobs = self.rdd(), math.ceil(nbytes / self.axis.engine.result_bytes)
        if jobs <= 1:
            return rdd.collect()
        groups = np.array_split(range(len(self.axis)), min(jobs, len(self.axis)))
        return [value for group in groups for value in rdd.context.runJob(rdd, iter, group.tolist())]

    def reduce(self, function: Callable[[T, T], T]) -> T:
        """The blocks' values folded together, on the executors where there are many."""
        if len(self.axis) <= 8:
            return reduce(function, self.collect())
        # A fixed tree, so that floating-point sums come out the same on every run.
        groups = self.axis.engine.axis_of([1] * math.ceil(len(self.axis) / 8))
        cells = self.rdd().mapPartitionsWithIndex(
            lambda i, values: [(i // 8, (i, value)) for value in values]
        )
        return groups.gather(cells, lambda _, parts: reduce(function, in_order(parts))).reduce(function)

    def sum(self, add: Callable[[NDArray, T], object], shape: int | tuple[int, int]) -> NDArray:
        """Zeros, after `add(total, block)` for every block. The sums must be exact in any order.

        Tasks add up their blocks, and then one range of rows each, so the driver gets the sum alone.
        """

        def add_up(blocks: Iterable[T]) -> list[NDArray]:
            total = np.zeros(shape)
            for block in blocks:
                add(total, block)
            return [total]

        engine = self.axis.engine
        tasks = min(len(self.axis), max(engine.cores, math.ceil(len(self.axis) / _BLOCKS_PER_SUM)))
        parts = self.rdd().coalesce(tasks).mapPartitions(add_up)
        nbytes = 8 * int(np.prod(shape))
        if tasks <= 2 and nbytes <= min(10 * _CELL_BYTES, engine.result_bytes):  # cheaper than a shuffle
            return reduce(np.add, parts.collect())
        ranges = engine.axis_of([1] * max(tasks, math.ceil(nbytes / _CELL_BYTES)))
        count = len(ranges)
        cells = parts.flatMap(lambda part: enumerate(np.array_split(part, count)))
        sums = ranges.gather(cells, lambda _, rows: reduce(np.add, rows))
        return np.concatenate(sums.collect(nbytes))

    def rdd(self) -> "RDD[T]":
        if self.source is not None:
            return self.source
        nodes = self._in_dependency_order({})
        sources = [node.source for node in nodes if node.source is not None]
        steps = [(node.function, [nodes[each] for each in node.inputs]) for node in nodes]
        count = len(sources)

        def run(index: int, rows: Iterable[Any]) -> Iterator[T]:
            settle()
            [nested] = rows
            given = []
            for _ in range(count - 1):
                nested, last = nested
                given.append(last)
            given.append(nested)
            values: list[Any] = []
            for function, inputs in steps:
                arguments = [values[at] for at in inputs] or [index]
                values.append(function(*arguments) if function else given.pop())
            yield values[-1]

        indexes = (
            [self.axis.engine.spark.sparkContext.range(len(self.axis), numSlices=len(self.axis))]
            if not sources
            else []
        )
        return reduce(RDD.zip, sources or indexes).mapPartitionsWithIndex(run)

    def _in_dependency_order(self, seen: dict["Blocks[Any]", int]) -> dict["Blocks[Any]", int]:
        if self not in seen:
            for each in self.inputs:
                each._in_dependency_order(seen)
            seen[self] = len(seen)
        return seen


def together(first: Blocks[Any], *others: Blocks[Any]) -> Blocks[tuple[Any, ...]]:
    return first.map(lambda *values: values, *others)


def in_order(numbered: Iterable[tuple[int, T]]) -> list[T]:
    return [value for _, value in sorted(numbered, key=lambda pair: pair[0])]


def _bytes_in(size: str, bare: str) -> int:
    """A size as Spark's settings spell it, such as 512m or 2GB. `bare` is the unit of a number alone."""
    number = size.strip().lower().rstrip("bkmgtp")
    unit = size.strip().lower().removeprefix(number) or bare
    return int(number) << 10 * "bkmgtp".index(unit[0])
