"""The runs of one OUT."""

import pyarrow as pa

from cobuy.errors import CobuyError
from cobuy.query.answer import Answer
from cobuy.query.snapshot import Out, location_of
from cobuy.store import runs
from cobuy.store.delta import Table


def show_runs(out: Out, limit: int = 20) -> Answer:
    """The latest runs first, failed ones included."""
    folder = location_of(out)
    history = runs.history(folder)
    if not history:
        raise CobuyError(f"{folder} holds no runs. Make one with `cobuy run --events PATH --out {folder}`.")
    served, shown = runs.last_good(history), history[::-1][:limit]
    metrics = sorted(Table(folder, "metrics").read().to_pylist(), key=lambda row: row["k"])
    ndcg = {(row["run_id"], row["model"]): row["value"] for row in metrics if row["metric"] == "ndcg"}
    rows = [
        {
            "run_id": run.run_id,
            "status": run.status,
            "served": run is served,
            "finished_at": run.finished_at.replace(microsecond=0),
            "model": run.settings["model"]["name"],
            "users": run.counts.get("users"),
            "items": run.counts.get("items"),
            "ndcg": ndcg.get((run.run_id, run.settings["model"]["name"])),
            "seconds": round(sum(run.seconds.values()), 1),
            "failed_gates": ", ".join(gate["name"] for gate in run.gates if not gate["passed"]) or None,
        }
        for run in shown
    ]
    notes = [
        f"Run {run.run_id} failed the gate {gate['name']}{', and was forced' * run.forced}: {gate['detail']}"
        for run in shown
        for gate in run.gates
        if not gate["passed"]
    ]
    return Answer({"runs": pa.Table.from_pylist(rows)}, notes)
