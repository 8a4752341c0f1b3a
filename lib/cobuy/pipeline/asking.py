"""`cobuy score` and `cobuy audience`: answers from the served model. Nothing under OUT changes."""

from collections.abc import Callable, Sequence

from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema

from cobuy.config import Settings
from cobuy.errors import CobuyError
from cobuy.ingest.inputs import locate
from cobuy.ingest.unstored import read_sources
from cobuy.pipeline.fitted import Fitted
from cobuy.pipeline.saved import load_model
from cobuy.query.render import render
from cobuy.recommend.placement import MAIN
from cobuy.spark import arrow
from cobuy.spark.session import session
from cobuy.spark.steps import step
from cobuy.store import runs
from cobuy.store.location import Location
from cobuy.tables import SCHEMAS

_CSV_ROWS = 100_000  # on the driver at a time


def score(
    out: Location,
    to: Location,
    events: Sequence[str],
    candidates: str | None,
    placement: str | None,
    settings: Settings,
    verbose: bool,
) -> int:
    """`settings` say how to read the files. Returns the number of rows."""
    if not events and not candidates:
        raise CobuyError("Name a log with --events, pairs to rank with --candidates, or both.")
    if placement and placement not in settings.placements:
        raise CobuyError(
            f"There is no placement {placement}. The served run has: {', '.join(settings.placements) or 'none'}."
        )
    logs, pairs = (
        locate(events, None, settings).events,
        locate([candidates] if candidates else [], None, settings).events,
    )

    def answer(fitted: Fitted) -> DataFrame:
        given = read_sources(fitted.spark, logs, settings)[0] if logs else None
        if pairs:
            return fitted.rank(read_sources(fitted.spark, pairs, settings)[0], given, placement or MAIN)
        return fitted.lists(placement or MAIN, events=given)

    return _deliver(answer, out, to, [*events, candidates], ["user_id", "rank"], verbose)


def audience(
    out: Location, to: Location, selectors: Sequence[str], size: int, each: bool, verbose: bool
) -> int:
    return _deliver(
        lambda fitted: fitted.audience(selectors, size, each), out, to, [], ["audience", "rank"], verbose
    )


def _deliver(
    answer: Callable[[Fitted], DataFrame],
    out: Location,
    to: Location,
    inputs: Sequence[str | None],
    order: list[str],
    verbose: bool,
) -> int:
    runs.served(out)
    _check_target(out, to, inputs)
    with session(verbose, [out, to, *inputs]) as spark, step(spark, "answer"):
        rows = answer(load_model(spark, out))
        if _is_csv(to):
            return _write_csv(rows.orderBy(*order), to)
        rows.write.format("delta").mode("overwrite").option("overwriteSchema", True).save(to.spark)
        return spark.read.format("delta").load(to.spark).count()


def _is_csv(to: Location) -> bool:
    return to.name.lower().endswith(".csv")


def _check_target(out: Location, to: Location, inputs: Sequence[str | None]) -> None:
    """Only an earlier answer, or a table or file that the user named for it, is replaced."""
    first = to.uri.removeprefix(f"{out.uri}/").partition("/")[0]
    if to.uri == out.uri or (
        to.uri.startswith(f"{out.uri}/") and (first in SCHEMAS or first.startswith("_"))
    ):
        raise CobuyError(f"{to} belongs to the run that {out} serves. Name another place with --to.")
    if any(Location.of(path).uri == to.uri for path in inputs if path):
        raise CobuyError(f"{to} is an input, and would be replaced. Name another place with --to.")
    if to.exists() and (
        not to.info().is_file if _is_csv(to) else to.info().is_file or _holds_other_files(to)
    ):
        raise CobuyError(f"{to} is neither a Delta table nor a .csv file. Name another place with --to.")


def _holds_other_files(folder: Location) -> bool:
    return bool(folder.listing()) and not (folder / "_delta_log").listing()


def _write_csv(rows: DataFrame, file: Location) -> int:
    """One partition at a time."""
    count, schema = 0, to_arrow_schema(rows.schema)
    with file.create() as stream:
        stream.write(f"{render(schema.empty_table(), 'csv')}\n".encode())
        for table in arrow.to_tables(rows).toLocalIterator():
            for start in range(0, len(table), _CSV_ROWS):
                lines = render(table.slice(start, _CSV_ROWS), "csv").partition("\n")[2]
                stream.write(f"{lines}\n".encode())
            count += len(table)
    return count
