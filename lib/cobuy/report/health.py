"""What a run did, as rows of labeled numbers."""

from collections.abc import Mapping

from cobuy.query.snapshot import Snapshot
from cobuy.report import glossary
from cobuy.store.runs import Run
from cobuy.store.work import STAGES


def stage_seconds(run: Run) -> dict[str, float]:
    return {glossary.STAGES.get(stage, stage): run.seconds[stage] for stage in STAGES if stage in run.seconds}


def row_fates(counts: Mapping[str, int]) -> dict[str, int]:
    """What became of the rows that a run read, if it read any."""
    if not counts.get("rows_read"):
        return {}
    rows = {name: counts[f"rows_{name}"] for name in ("read", "stored", "duplicate")}
    rejected = {
        name.replace("_", ": ", 1).replace("_", " "): count
        for name, count in counts.items()
        if name.startswith("rejected_")
    }
    return rows | (rejected or {"rejected": 0})


def stored_events(shop: Snapshot) -> dict[str, int]:
    rows = shop.rows("select event, count(*) as rows from events group by event order by rows desc, event")
    return {row["event"]: row["rows"] for row in rows}
