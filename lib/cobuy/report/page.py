"""Gathers the report's parts, and fills the template."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from cobuy.errors import CobuyError
from cobuy.query.groups import groups_of
from cobuy.query.render import printable
from cobuy.query.saving import save
from cobuy.query.snapshot import Out, Snapshot, location_of
from cobuy.report import accuracy, charts, drawings, samples, tail
from cobuy.store import runs
from cobuy.store.location import Location
from cobuy.store.work import STAGES

_GROUPS_SHOWN = 12


def write_report(out: Out, file: "Out | None" = None, customer_ids: bool = False) -> Location:
    """Write the page to `file`, by default OUT/report.html, and return where it is."""
    shop = Snapshot(out)
    target = location_of(file) if file else shop.out / "report.html"
    if customer_ids and _is_inside(target, shop.out):
        raise CobuyError(
            f"A report with customer ids cannot lie in {shop.out}, since `cobuy forget` would not erase them "
            "from it. Name a place outside with --file."
        )
    templates = Environment(
        loader=PackageLoader("cobuy.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters |= {"count": "{:,}".format, "percent": "{:.0%}".format, "color": charts.group_color}
    page = templates.get_template("page.html").render(_contents(shop, customer_ids), plotly=get_plotlyjs())
    save(target, page.lstrip().encode())
    return target


def _is_inside(file: Location, folder: Location) -> bool:
    if file.is_local and folder.is_local:
        return Path(file.uri).resolve().is_relative_to(Path(folder.uri).resolve())
    return file.uri.startswith(f"{folder.uri}/")


def _contents(shop: Snapshot, customer_ids: bool) -> dict[str, Any]:
    run, history = shop.run, runs.history(shop.out)
    metrics, sales = accuracy.Metrics.of(shop), tail.LongTail.of(shop)
    events = shop.rows("select event, count(*) as rows from events group by event order by rows desc, event")
    seconds = {stage: run.seconds[stage] for stage in STAGES if stage in run.seconds}
    figures = {
        "stages": charts.bars(seconds, "{:.1f} s"),
        "fate": charts.fate(run.counts),
        "events": charts.bars({row["event"]: row["rows"] for row in events[:8]}, "{:,}"),
        "accuracy": metrics.beside_baseline(),
        "past": metrics.over_runs(history),
        "tail": sales.curves(),
        "coverage": sales.coverage(),
        "network": drawings.item_network(shop),
        "bipartite": drawings.bipartite(shop, customer_ids),
    }
    return {
        "run": run,
        "seconds": sum(seconds.values()),
        "events": sum(row["rows"] for row in events),
        "refused": [later for later in history if later.sequence > run.sequence][-1:],
        "metrics": metrics,
        "tail": sales,
        "item_groups": _groups(shop, "item_groups"),
        "segments": _groups(shop, "customer_segments"),
        "samples": samples.sample_lists(shop, customer_ids),
        "figures": {name: figure for name, figure in figures.items() if figure},
    }


def _groups(shop: Snapshot, table: str) -> dict[str, Any]:
    rows = groups_of(shop, table).to_pylist()
    groups = [row for row in rows if row["group_id"]]
    return {
        "largest": groups[:_GROUPS_SHOWN],
        "smaller": [row["size"] for row in groups[_GROUPS_SHOWN:]],
        "ungrouped": sum(row["size"] for row in rows if not row["group_id"]),
        "members": sum(row["size"] for row in rows),
    }
