"""Exports in several files: the lines of orders in one, and the orders' customers and times in another."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cobuy.errors import CobuyError
from cobuy.ingest import readers
from cobuy.ingest.cleaning.batch import UNMATCHED
from cobuy.ingest.cleaning.shapes import as_meant, column, one_row_per_item
from cobuy.ingest.cleaning.values import as_text
from cobuy.ingest.layouts.layout import Join, has_all
from cobuy.ingest.layouts.names import PERSON, all_named, columns_of, listed, named
from cobuy.ingest.layouts.vocabulary import Vocabulary
from cobuy.ingest.readers.source import Part, Rows, Source, reading
from cobuy.ingest.readers.table import frame_batches
from cobuy.spark.arrow import spark_schema
from cobuy.tables import conformed

_MALFORMED = " malformed"
_OF_LINES = ("event", "line", "quantity", "rating", "returned", "title", "price")


def combine(sources: Sequence[Source], vocabulary: Vocabulary) -> list[Source]:
    """The sources, with each file of lines joined to the files that say more of its orders."""
    is_log = {s.name: vocabulary.recognized(s.names) == len(vocabulary.required) for s in sources}
    logs, others = ([s for s in sources if is_log[s.name] == wanted] for wanted in (True, False))
    if not others:
        return logs
    # Beside a file of lines that names no customers, a whole log has no use for the orders.
    lines = [source for source in logs if not vocabulary.likely(PERSON, source.names)] or logs
    combined = [_joined(source, others, vocabulary) if source in lines else source for source in logs]
    used = {each.name for source in combined for part in source.parts for each in part.sources}
    marks, books = {mark for s in logs for mark in s.layout.other_files}, {s.file.book for s in logs} - {None}
    # What is left will be refused, for the column that it lacks.
    return combined + [
        source
        for source in others
        if not (
            source.name in used or source.file.book in books or any(named(m, source.names) for m in marks)
        )
    ]


def _joined(lines: Source, others: Sequence[Source], vocabulary: Vocabulary) -> Source:
    parts, names = [Part((lines,), {name: name for name in lines.names})], list(lines.names)
    known = [
        join for join in lines.layout.joins if any(has_all(join.recognize, each.names) for each in others)
    ]
    for join in known or _usual_joins(lines, others, vocabulary):
        files = _of_same_export(lines, [source for source in others if has_all(join.recognize, source.names)])
        if files and (columns := named(join.column, names)):
            [key, *_] = named(join.key or join.column, files[0].names) or [""]
            if not key or any(set(file.names) != set(files[0].names) for file in files):
                raise CobuyError(
                    f"To be joined to {lines.name}, {listed([file.name for file in files], 3)} must have one set "
                    f"of columns, with {join.key or join.column} among them."
                )
            left_out = [key, "", *vocabulary.likely(_OF_LINES, files[0].names)]
            taken = {n: f"order.{n}" if named(n, names) else n for n in files[0].names if n not in left_out}
            parts.append(Part(tuple(files), taken, key, columns[0]))
            names += taken.values()
    if len(parts) == 1:
        return lines
    stamps = [source.file.stamp for part in parts for source in part.sources]
    file = replace(lines.file, stamp=None if None in stamps else ", ".join(map(str, stamps)), partitions={})
    return Source(file, "joined", tuple(names), lines.layout, header=lines.header, parts=tuple(parts))


def _usual_joins(lines: Source, others: Sequence[Source], vocabulary: Vocabulary) -> list[Join]:
    """A file of orders has the lines' order column, or an `id` and a customer, and adds something to the lines."""
    [basket, *_] = vocabulary.likely(["basket"], lines.names) or [""]
    for orders in others if basket else ():
        has_customer = vocabulary.likely(PERSON, orders.names)
        is_of_orders = (
            vocabulary.likely(["timestamp", "status"], orders.names)
            or "order" in orders.name.rpartition("/")[2].lower()
        )
        own_id = all_named(["id", "entity_id"], orders.names) if has_customer and is_of_orders else ()
        keys = named(basket, orders.names) or own_id or vocabulary.likely(["basket"], orders.names)
        adds = (
            vocabulary.likely(roles, orders.names) and not vocabulary.likely(roles, lines.names)
            for roles in (PERSON, ["timestamp"], ["status"])
        )
        if keys and any(adds) and not vocabulary.likely(["item"], orders.names):
            return [Join(recognize=(keys[0], *has_customer[:1]), column=basket, key=keys[0])]
    return []


def _of_same_export(lines: Source, files: list[Source]) -> list[Source]:
    """Daily exports are paired by the numbers in their paths, so that a new day has no old one read again."""
    numbers = partial(re.findall, r"\d+")
    return [file for file in files if numbers(file.name) == numbers(lines.name)] or files


def joined_frame(
    spark: SparkSession, source: Source, frames: Mapping[str, DataFrame], vocabulary: Vocabulary
) -> DataFrame:
    """The needed columns, as text. They are numbered, because Spark would read a dot as a nested field."""
    numbered = {name: f"c{place}" for place, name in enumerate(_needed(source))}

    def frame_of(part: Part) -> DataFrame:
        columns = {numbered[new]: old for old, new in part.names.items() if new in numbered}
        columns |= {"key": part.key} if part.key else {}
        each = (_text_frame(spark, file, frames.get(file.name), columns, vocabulary) for file in part.sources)
        return reduce(lambda left, right: left.union(right), each)

    rows, is_unmatched = frame_of(source.parts[0]), F.lit(False)
    for place, part in enumerate(source.parts[1:]):
        orders, key = frame_of(part).drop(_MALFORMED), f"key{place}"
        # An order that is listed twice must not double its lines. Its last row has the latest status.
        last = F.max_by(F.struct(*orders.columns), "position").alias("last")
        orders = orders.withColumn("position", F.monotonically_increasing_id()).groupBy("key").agg(last)
        orders = orders.select("last.*").withColumnRenamed("key", key)
        rows = rows.join(orders, F.col(numbered[part.column]) == F.col(key), "left")
        is_unmatched |= F.col(key).isNull() & F.col(numbered[part.column]).isNotNull()
    return rows.select(*numbered.values(), F.when(is_unmatched, "yes").alias(UNMATCHED), _MALFORMED)


def joined_rows(source: Source, table: pa.Table) -> Rows:
    """A batch of `joined_frame`, under the files' own names."""
    rows = table.filter(table[_MALFORMED].is_null()).drop_columns(_MALFORMED)
    return source.rows(
        rows.rename_columns([*_needed(source), UNMATCHED]), table[_MALFORMED].drop_null().to_pylist()
    )


def _needed(source: Source) -> list[str]:
    return list(dict.fromkeys([*columns_of(source.roles), *(part.column for part in source.parts[1:])]))


def _text_frame(
    spark: SparkSession,
    file: Source,
    table: DataFrame | None,
    columns: Mapping[str, str],
    vocabulary: Vocabulary,
) -> DataFrame:
    schema = pa.schema((name, pa.string()) for name in (*columns, _MALFORMED))

    def as_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with reading(file.name, "input"):
            for rows in frame_batches(file, batches) if is_table else readers.read(file.whole, vocabulary):
                flat, _ = one_row_per_item(
                    as_meant(file, rows.table), vocabulary.likely(["item"], file.names)
                )
                texts = {new: as_text(column(flat, old)) for new, old in columns.items()}
                for part in (texts, {_MALFORMED: pa.array(rows.malformed, pa.string())}):
                    yield from conformed(pa.table(part), schema).to_batches(50_000)

    is_table = table is not None
    return (spark.range(1, numPartitions=1) if table is None else table).mapInArrow(
        as_batches, spark_schema(schema)
    )
