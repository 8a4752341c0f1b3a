"""What a run prints when it has published."""

import pyarrow as pa
import pyarrow.compute as pc

from cobuy.query.render import printable, render
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.location import Location
from cobuy.tables import RUN

_QUESTIONS = {
    "new_ndcg": "first purchases",
    "repeat_ndcg": "repeat purchases",
    "page_ndcg": "product pages",
    "live_ndcg": "events since the last run",
}
_SHOWN = ("precision", "recall", "ndcg", "map", "mrr", "hit_rate", "coverage", "rmse", "mae")


def summarize(out: Location) -> str:
    run = runs.served(out)
    counts = run.counts
    lines = [
        f"Published run {run.run_id} to {printable(str(out))}",
        f"{counts['listed_users']:,} users have lists, over {counts['listed_items']:,} of {counts['items']:,} items. "
        f"{counts['fallback_rows'] / max(counts['list_rows'], 1):.1%} of the rows come from popularity.",
    ]
    if not counts["users"]:
        lines[1] = f"No event names a customer, so the lists are those of the {counts['items']:,} items."
    if "rows_read" in counts:
        fates = ", ".join(
            f"{counts[f'rows_{fate}']:,} {fate}" for fate in ("stored", "duplicate", "rejected")
        )
        earlier = (
            f"{counts['events_from_earlier_runs']:,} of {counts['events']:,} events came from earlier runs."
        )
        lines.insert(1, f"Read {counts['rows_read']:,} rows: {fates}. {earlier}")
    metrics = Table(out, "metrics").read().filter(pc.field(RUN) == run.run_id).to_pylist()
    models: dict[str, dict[str, object]] = {}
    for row in metrics:
        if row["metric"] in _SHOWN:
            models.setdefault(row["model"], {"model": row["model"]})[row["metric"]] = row["value"]
    if models:
        heading = f"\nAccuracy at {run.settings['recommend']['k']}, over {counts['test_users']:,} test users:"
        lines += [heading, render(pa.Table.from_pylist(list(models.values())))]
    lines += [note for note in run.notes if note.startswith("No metrics")]
    for metric, question in _QUESTIONS.items():
        if found := [f"{row['model']} {row['value']:.4f}" for row in metrics if row["metric"] == metric]:
            lines.append(f"NDCG on {question}: {', '.join(found)}")
    return "\n".join(lines)
