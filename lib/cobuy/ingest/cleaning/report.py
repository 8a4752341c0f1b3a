"""What became of one file's rows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa

from cobuy.errors import CobuyError
from cobuy.ingest.cleaning.people import Suspect
from cobuy.ingest.layouts.names import Roles

MALFORMED, LONG_ID = "malformed row", "id too long"
NO_ITEM, NO_USER, NO_EVENT = "no item", "no user", "no event type"
BAD_TIME, BAD_QUANTITY, BAD_RATING = "bad time", "bad quantity", "bad rating"
ERASED, OTHER_EVENT, HEADER = "erased user", "not about an item", "repeated header"
NO_ORDER, FAILED_ORDER, NOTHING_BOUGHT = "no such order", "failed order", "quantity of 0"
PART = "part of another line"
# These are no sign of a bad export, so they never stop a run.
HARMLESS = (ERASED, OTHER_EVENT, HEADER, FAILED_ORDER, NOTHING_BOUGHT, PART)
_REMEDIES = {
    BAD_TIME: "Name the spelling with input.time_format, or",
    NO_ORDER: "Give the orders of all these lines, or",
    MALFORMED: "Give each row the header's fields, or",
}
_FEW_ROWS = 100


@dataclass
class Report:
    events: Counter[str] = field(default_factory=Counter)  # the good rows, by event type
    rejected: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # a rejected row for each reason
    hours: Counter[int] = field(default_factory=Counter)  # the good rows, by hour since 1970
    span: tuple[int, int] | None = None  # their first and last time
    orders: dict[str, str] = field(default_factory=dict)  # as in `Times`
    meanings: dict[str, str] = field(default_factory=dict)  # the type that each event name was taken for
    statuses: Counter[tuple[str, str | None]] = field(
        default_factory=Counter
    )  # purchases by word and meaning
    lost: Counter[str] = field(default_factory=Counter)  # the rejected rows that should be events, by type
    unknown_visitors: int = 0  # the rows that are rejected for having no user, and are not faulty
    suspects: dict[str, Suspect] = field(default_factory=dict)
    edges: list[pa.Table] = field(default_factory=list)  # the events of each batch's first and last order
    roles: Roles = field(default_factory=dict)
    error: CobuyError | None = None
    cut_in_quotes: bool = False  # a piece may have ended inside a quoted field, and the next begun there

    @classmethod
    def total(cls, reports: Iterable["Report"]) -> "Report":
        total = cls()
        for report in reports:
            total.add(report)
        return total

    @property
    def read(self) -> int:
        return self.events.total() + self.rejected.total()

    @property
    def faulty(self) -> Counter[str]:
        faulty = Counter({reason: count for reason, count in self.rejected.items() if reason not in HARMLESS})
        return faulty - Counter({NO_USER: self.unknown_visitors})

    def add(self, other: "Report") -> None:
        self.events.update(other.events)
        self.rejected.update(other.rejected)
        self.hours.update(other.hours)
        if ends := [*(self.span or ()), *(other.span or ())]:
            self.span = min(ends), max(ends)
        self.examples = other.examples | self.examples
        self.orders = other.orders | self.orders
        self.meanings |= other.meanings
        self.statuses.update(other.statuses)
        self.lost.update(other.lost)
        self.unknown_visitors += other.unknown_visitors
        for user, suspect in other.suspects.items():
            self.suspects[user] = self.suspects[user] + suspect if user in self.suspects else suspect
        self.edges += other.edges
        self.roles |= other.roles
        self.error = self.error or other.error
        self.cut_in_quotes |= other.cut_in_quotes

    def check_share(self, name: str, share: float, floor: int = _FEW_ROWS) -> None:
        """Stop if too many rows are bad. A few in a small file are not too many."""
        if self.faulty.total() <= share * max(self.events.total() + self.faulty.total(), floor):
            return
        reason = self.faulty.most_common(1)[0][0]
        example = f" One with {reason}: {self.examples[reason][:200]!r}." if reason in self.examples else ""
        raise CobuyError(
            f"Nothing was stored, because {self.faulty.total():,} of the {self.read:,} rows in {name} "
            f"would be rejected ({tally(self.faulty)}).{example} "
            f"{_REMEDIES.get(reason, 'Correct the file or the columns settings, or')} "
            "allow more with --set input.max_reject_share=1."
        )


def tally(counts: Counter[str], most: int = 12) -> str:
    ranked = sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))
    return ", ".join(f"{name}: {count:,}" for name, count in ranked[:most]) + ", ..." * (len(ranked) > most)


def no_events(where: str, report: Report) -> CobuyError:
    reasons = f" ({tally(report.rejected)})" if report.rejected else ""
    return CobuyError(
        f"There are no events in {where}: {report.read:,} rows read, "
        f"{report.rejected.total():,} rejected{reasons}."
    )
