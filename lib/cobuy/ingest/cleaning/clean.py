"""A file's rows as events and rejects. Pure Arrow, so it runs in any task and needs no Spark to test."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cobuy.config.inputs import Input
from cobuy.ingest.catalog.described import describe
from cobuy.ingest.cleaning import orders
from cobuy.ingest.cleaning import report as why
from cobuy.ingest.cleaning.batch import Batch
from cobuy.ingest.cleaning.rejects import as_rejects, without_erased
from cobuy.ingest.cleaning.report import Report
from cobuy.ingest.cleaning.shapes import as_meant, inherited
from cobuy.ingest.cleaning.times import hours_of
from cobuy.ingest.cleaning.values import counts_of
from cobuy.ingest.readers.source import Rows, Source
from cobuy.store.erased import Erased
from cobuy.tables import EVENT, TIME


@dataclass(frozen=True)
class Cleaned:
    events: pa.Table  # like `rejects`, without the columns that name files. The report holds some more.
    rejects: pa.Table
    described: pa.Table
    report: Report


def clean(source: Source, batches: Iterable[Rows], settings: Input, erased: Erased) -> Iterator[Cleaned]:
    for rows in completed(source, batches):
        yield _clean(Batch(source, rows, settings, erased))


def completed(source: Source, batches: Iterable[Rows]) -> Iterable[Rows]:
    """The rows as they are meant, with what they inherit."""
    layout = source.layout
    batches = (Rows(as_meant(source, r.table), r.roles, r.malformed) for r in batches)
    if not (layout.inherit and (batches := list(batches))):
        return batches
    promotion = "default" if source.format == "json" else "none"  # a field may first appear in a later block
    table = pa.concat_tables((rows.table for rows in batches), promote_options=promotion)
    malformed = [line for rows in batches for line in rows.malformed]
    return [Rows(inherited(table, layout.inherit), batches[-1].roles, malformed)]


def _clean(batch: Batch) -> Cleaned:
    report, faults = batch.report, batch.faults()
    bad = np.any(list(faults.values()), axis=0) & ~batch.is_erased
    good = ~bad & ~batch.is_erased
    reasons = np.select([mask[bad] for mask in faults.values()], list(faults), "")
    rejects = as_rejects(batch.source, batch.raw(bad), reasons.tolist(), list(batch.rows.malformed))
    report.rejected.update(counts_of(rejects["reason"]) | {why.ERASED: int(batch.is_erased.sum())})
    report.rejected = +report.rejected
    report.unknown_visitors = int(((reasons == why.NO_USER) & batch.may_lack_user[bad]).sum())
    report.lost.update(
        counts_of(batch.events[EVENT].filter(bad).filter(batch.is_loss(bad, reasons)).drop_null())
    )
    rejects = without_erased(rejects, batch.erased)
    shown = rejects.drop_null()
    for reason in shown["reason"].unique():
        report.examples[reason.as_py()] = shown["raw"][pc.index(shown["reason"], reason).as_py()].as_py()

    sound = batch.events if good.all() else batch.events.filter(good)
    events = orders.with_returns(sound, batch.is_canceled[good], batch.returned_units[good])
    report.events.update(counts_of(events[EVENT]))
    report.hours.update(counts_of(pa.array(hours_of(events[TIME]))))
    if events[TIME].null_count < len(events):
        report.span = tuple(pc.min_max(events[TIME].cast(pa.int64())).as_py().values())
    if (at_edge := orders.is_at_edge(events)).any():
        report.edges, events = [events.filter(at_edge)], events.filter(~at_edge)
    about_items = describe(batch.source.name, sound, batch.descriptions(), good)
    return Cleaned(orders.numbered(events), rejects, about_items, report)


def edge_events(report: Report) -> list[pa.Table]:
    """The rest of one file's events: the orders at its batches' edges, now that they are whole."""
    return [orders.numbered(pa.concat_tables(report.edges))] if report.edges else []
