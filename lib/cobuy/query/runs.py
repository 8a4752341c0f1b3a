"""The runs of one OUT."""

import pyarrow as pa

from cobuy.query.answer import Answer
from cobuy.query.snapshot import Out, location_of
from cobuy.query.status import Status, failed_gates, outcome
from cobuy.store.delta import Table


def show_runs(out: Out, limit: int = 20) -> Answer:
    """The latest runs first, failed ones included."""
    folder = location_of(out)
    status = Status.of(folder)
    shown = status.history[::-1][:limit]
    metrics = sorted(Table(folder, "metrics").read().to_pylist(), key=lambda row: row["k"])
    ndcg = {(row["run_id"], row["model"]): row["value"] for row in metrics if row["metric"] == "ndcg"}
    rows = [
        {
            "run_id": run.run_id,
            "status": run.status,
            "served": run is status.served,
            "finished_at": run.finished_at.replace(microsecond=0),
            "model": run.settings["model"]["name"],
            "users": run.counts.get("users"),
            "items": run.counts.get("items"),
            "ndcg": ndcg.get((run.run_id, run.settings["model"]["name"])),
            "seconds": round(sum(run.seconds.values()), 1),
            "failed_gates": ", ".join(gate["name"] for gate in failed_gates(run)) or None,
        }
        for run in shown
    ]
    failures = [
        f"Run {run.run_id} {outcome(run)}. {gate['name']}: {gate['detail']}"
        for run in shown
        for gate in failed_gates(run)
    ]
    others = [problem.what for problem in status.problems if not problem.gates]
    return Answer({"runs": pa.Table.from_pylist(rows)}, [status.summary, *others, *failures])
