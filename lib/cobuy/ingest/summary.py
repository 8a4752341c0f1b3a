"""What an ingest tells its user: every row accounted for, and what was taken for what."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from cobuy.config import Settings
from cobuy.ingest.cleaning.report import Report, tally
from cobuy.ingest.cleaning.times import NO_HOUR
from cobuy.ingest.layouts.kinds import KNOWN
from cobuy.ingest.layouts.names import PERSON, columns_of, listed
from cobuy.ingest.layouts.statuses import CANCELED, FAILED
from cobuy.ingest.ledger import Entry, settings_digest
from cobuy.ingest.readers.source import Source
from cobuy.tables import IDENTIFY

_MOST_LAYOUTS = 5


def counts(total: Report, changes: Counter[str]) -> dict[str, int]:
    always = {
        "rows_read": total.read,
        "rows_stored": changes["added"],
        "rows_duplicate": total.events.total() - changes["added"],
        "rows_rejected": total.rejected.total(),
        "events": changes["events"],
        "events_from_earlier_runs": changes["events"] - max(0, changes["added"] - changes["retired_at_once"]),
    }
    if_any = {
        **{f"rejected_{reason.replace(' ', '_')}": count for reason, count in sorted(total.rejected.items())},
        "rows_of_unknown_type": _unknown(total).total(),
        "events_replaced": changes["dropped"],
        "events_retired": changes["retired"],
    }
    return always | {name: count for name, count in if_any.items() if count}


def accounts(total: Report, counted: Mapping[str, int]) -> list[str]:
    notes = []
    if total.read:
        reasons = f" ({tally(total.rejected)})" if total.rejected else ""
        notes.append(
            f"Read {total.read:,} rows: {counted['rows_stored']:,} stored, "
            f"{counted['rows_duplicate']:,} duplicates, {counted['rows_rejected']:,} rejected{reasons}."
        )
    if unknown := _unknown(total):
        notes.append(
            f"Stored events of unknown types ({tally(unknown)}). To give one a meaning, use "
            f"--set input.events.{unknown.most_common(1)[0][0]}=purchase, cart, view or return."
        )
    if 0 < total.hours[NO_HOUR] < total.events.total():
        notes.append(f"{total.hours[NO_HOUR]:,} rows have no time.")
    if "events_replaced" in counted:
        notes.append(f"Took out {counted['events_replaced']:,} events of files that have changed since.")
    if "events_retired" in counted:
        notes.append(f"Retired {counted['events_retired']:,} events, by input.retain_days.")
    if earlier := counted["events_from_earlier_runs"]:
        notes.append(f"{earlier:,} of the {counted['events']:,} stored events came from earlier runs.")
    return notes


def readings(sources: Sequence[Source], reports: Mapping[str, Report]) -> list[str]:
    """A note for each way in which columns were taken, and those on event names, guests and statuses."""
    layouts: dict[str, list[str]] = {}
    for source in sources:
        layouts.setdefault(_layout(source, reports[source.name]), []).append(source.file.location.name)
    notes = [f"In {listed(names, 2)}: {layout}" for layout, names in layouts.items()][:_MOST_LAYOUTS]
    total = Report.total(reports.values())
    meanings = total.meanings
    if renamed := [f"{name} = {kind}" for name, kind in sorted(meanings.items()) if name.lower() != kind]:
        notes.append(f"Event names: {listed(renamed)}.")
    if guests := sorted({user for source in sources for user in source.guests}):
        notes.append(
            f"Took user {listed(guests)} for any guest. To keep such a user, set input.guest_ids=none."
        )
    return notes + _statuses(total)


def _statuses(total: Report) -> list[str]:
    effects = {
        FAILED: "Left out for their status",
        CANCELED: "Read as a purchase and its return, for their status",
        None: "Counted as purchases, though their status is unknown (see input.statuses)",
    }
    words = {
        meaning: Counter({word: count for (word, taken), count in total.statuses.items() if taken == meaning})
        for meaning in effects
    }
    return [f"{effects[meaning]}: {tally(counts, 6)}." for meaning, counts in words.items() if counts]


def unread(
    logs: Sequence[Source], changing: Collection[str], entries: Mapping[str, Entry], settings: Settings
) -> list[str]:
    """Notes on the files that this run did not read."""
    named, digest = {source.name for source in logs}, settings_digest(settings)
    skipped = named.difference(changing)
    dropped = sorted(name for name in skipped if entries[name].dropped)
    others = [
        name for name, entry in entries.items() if name not in named and entry.settings not in ("", digest)
    ]
    notes = []
    if unchanged := len(skipped) - len(dropped):
        notes.append(f"Files already ingested and unchanged: {unchanged:,}.")
    if dropped:
        notes.append(f"Dropped earlier, and skipped until changed: {listed(dropped, 3)}.")
    if others and logs:
        notes.append(
            f"Read earlier with other input settings, and kept so unless given to --events: "
            f"{listed(others, 3)}."
        )
    return notes


def _layout(source: Source, report: Report) -> str:
    roles = source.roles | report.roles
    taken = [f"{role.partition(' ')[0]} = {' or '.join(names)}" for role, names in roles.items()]
    text = f"{source.layout.name}, with " if source.layout.name else ""
    text += f"{', '.join(taken)}."
    if joined := [each.file.location.name for part in source.parts[1:] for each in part.sources]:
        text += f" Joined to {listed(joined, 3)}."
    if roles.keys().isdisjoint(PERSON):
        text += " There is no user column, so all orders are guests'."
    if report.orders:
        text += f" Dates have the {'day' if source.day_first else 'month'} first."
    if "timestamp" not in roles:
        text += " There is no time column."
    if "event" not in roles:
        text += " There is no event column, so rows are purchases."
    unused = [name for name in source.names if name and name not in columns_of(roles)]
    return f"{text} Not used: {listed(unused, 6)}." if unused else text


def _unknown(total: Report) -> Counter[str]:
    return Counter({kind: count for kind, count in total.events.items() if kind not in (*KNOWN, IDENTIFY)})
