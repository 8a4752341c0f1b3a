"""What only a whole file can settle: whether it may be split, how it reads, and whether it is sound."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cobuy.config.inputs import Input, InputSettings
from cobuy.errors import CobuyError
from cobuy.ingest.cleaning.report import Report, tally
from cobuy.ingest.cleaning.times import NO_HOUR
from cobuy.ingest.layouts.kinds import KNOWN
from cobuy.ingest.layouts.names import plain
from cobuy.ingest.readers.source import Source

# A spreadsheet's day numbers for the years 1978 to 2057 fall in these hours, if they are read as seconds.
_SPREADSHEET_HOURS = set(range(8, 16))


def revise(
    sources: Sequence[Source], reports: Mapping[str, Report], settings: Input, known_orders: set[bool]
) -> list[Source]:
    """The sources as they should have been read. If they come back unchanged, the reports stand."""
    failed = [source for source in sources if reports[source.name].error]
    for source in failed:
        report = reports[source.name]
        if report.error and not (report.cut_in_quotes and source.extent):
            raise report.error
    if failed:
        return [replace(source, extent=None) if source in failed else source for source in sources]
    suspects = Report.total(reports.values()).suspects
    guests = {user for user, suspect in suspects.items() if suspect.is_placeholder}
    sources = [replace(s, guests=s.guests | (guests & reports[s.name].suspects.keys())) for s in sources]
    if settings.day_first is not None:
        return [replace(source, day_first=settings.day_first) for source in sources]
    shown = {order for report in reports.values() if (order := day_first_of(report)) is not None}
    return [_with_order(source, reports[source.name], shown or known_orders) for source in sources]


def day_first_of(report: Report) -> bool | None:
    """The order of day and month, if the file's own dates show one."""
    day, month = "day" in report.orders, "month" in report.orders
    return day if day != month else None


def _with_order(source: Source, report: Report, elsewhere: set[bool]) -> Source:
    if not report.orders:
        return source
    if (own := day_first_of(report)) is not None:
        return replace(source, day_first=own)
    if "day" in report.orders:
        cause = f"has both {report.orders['day']} and {report.orders['month']}"
    elif len(elsewhere) == 1:
        return replace(source, day_first=next(iter(elsewhere)))
    else:
        cause = f"has only dates such as {report.orders['either']}"
    raise CobuyError(
        f"{source.name} {cause}, so it is not clear whether the day or the month comes first. "
        "Say which with --set input.day_first=true or --set input.day_first=false."
    )


def check(reports: Mapping[str, Report], inputs: InputSettings) -> None:
    settings, total = inputs.input, Report.total(reports.values())
    [column, *_] = total.roles.get("event", [""])
    if (
        plain(column) == "type"
        and not inputs.columns.event
        and total.events
        and total.events.keys().isdisjoint(KNOWN)
    ):
        raise CobuyError(
            f"The column {column} ({tally(total.events, 3)}) may hold kinds of events or kinds of products. "
            f"Say which with --set columns.event={column} or --set columns.event=none."
        )
    for name, report in reports.items():
        report.check_share(name, settings.max_reject_share)
        hours = report.hours.keys() - {NO_HOUR}
        if hours and hours <= _SPREADSHEET_HOURS and not settings.time_format:
            raise CobuyError(
                f"The times in {name} may be a spreadsheet's day numbers, or seconds on January 1, 1970. "
                "Say which with --set input.time_format=excel or --set input.time_format=seconds."
            )
    name = next(iter(reports)) if len(reports) == 1 else f"these {len(reports):,} files"
    total.check_share(name, max(settings.max_reject_share, 0.5), floor=0)
    if settings.max_reject_share < 1:
        _check_types(name, total)


def _check_types(name: str, total: Report) -> None:
    """A shop has far more views than purchases, so it can lose all of these within any share of rejects."""
    for kind in sorted((KNOWN & total.lost.keys()) - total.events.keys()):
        reasons = total.faulty or total.rejected
        example = total.examples.get(reasons.most_common(1)[0][0])
        raise CobuyError(
            f"Nothing was stored, because every {kind} in {name} would be rejected: {total.lost[kind]:,} in all. "
            f"The rejects are {tally(reasons)}.{f' One is {example[:200]!r}.' if example else ''} Correct the file "
            "or the columns settings, or go on without them with --set input.max_reject_share=1."
        )
