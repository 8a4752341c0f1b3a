"""A step of work: its jobs have a name in the Spark UI, and what it cached is freed when it ends."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from pyspark.sql import DataFrame, SparkSession

T = TypeVar("T")
R = TypeVar("R")

_DESCRIPTION = "spark.job.description"
_THREADS = 4
_CACHES: ContextVar[ExitStack] = ContextVar("caches")


@contextmanager
def labeled(spark: SparkSession, name: str) -> Iterator[None]:
    """Name this thread's jobs, after any label that it already has."""
    context = spark.sparkContext
    outer = context.getLocalProperty(_DESCRIPTION)
    context.setJobDescription(f"{outer or 'cobuy'} > {name}")
    try:
        yield
    finally:
        context.setJobDescription(outer)  # type: ignore[arg-type]


@contextmanager
def step(spark: SparkSession, name: str) -> Iterator[None]:
    with labeled(spark, name), ExitStack() as caches:
        caches.callback(_CACHES.reset, _CACHES.set(caches))
        yield


def cached(frame: DataFrame) -> DataFrame:
    """The frame, computed once until the enclosing step ends. Spark itself would never free it."""
    if caches := _CACHES.get(None):
        caches.callback(frame.persist().unpersist)
    return frame


def concurrently(spark: SparkSession, function: Callable[[T], R], values: Iterable[T]) -> list[R]:
    """`function` of each value, on threads: a small Delta commit leaves the cores idle most of its time."""
    label = spark.sparkContext.getLocalProperty(_DESCRIPTION) or "cobuy"

    def call(value: T) -> R:
        spark.sparkContext.setJobDescription(label)
        return function(value)

    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(call, values))
