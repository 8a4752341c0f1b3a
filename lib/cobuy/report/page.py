"""Gathers the report's parts, and fills the template."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from cobuy.errors import CobuyError
from cobuy.query.answer import counted
from cobuy.query.render import printable
from cobuy.query.saving import save
from cobuy.query.snapshot import Out, Snapshot, location_of
from cobuy.query.status import Status, failed_gates, moment, outcome
from cobuy.report import charts, demand, drawings, glossary, health, samples, shelves, text
from cobuy.report.accuracy import Metrics
from cobuy.report.catalog import Catalog, pack_catalog
from cobuy.report.glossary import Words
from cobuy.report.groups import Groups
from cobuy.report.shelves import Shelf
from cobuy.report.tail import LongTail
from cobuy.store.location import Location

MOST_BYTES = 9_900_000


def write_report(out: Out, file: "Out | None" = None, customer_ids: bool = False) -> Location:
    """Write the page to `file`, by default OUT/report.html, and return where it is."""
    folder = location_of(out)
    target = location_of(file) if file else folder / "report.html"
    if customer_ids and _is_inside(target, folder):
        raise CobuyError(
            f"A report with customer ids cannot lie in {folder}, since `cobuy forget` would not erase them "
            "from it. Name a place outside with --file."
        )
    status = Status.of(folder)
    save(
        target, _report(Snapshot(folder), status, customer_ids) if status.served else _render("page", status)
    )
    return target


def _is_inside(file: Location, folder: Location) -> bool:
    if file.is_local and folder.is_local:
        return Path(file.uri).resolve().is_relative_to(Path(folder.uri).resolve())
    return file.uri.startswith(f"{folder.uri}/")


def _report(shop: Snapshot, status: Status, customer_ids: bool) -> bytes:
    """The catalog gets the room that the rest of the page leaves."""
    words = demand.words_of(shop)
    items = demand.items_by_demand(shop, words)
    contents = _contents(shop, status, items, words, customer_ids)
    render = partial(_render, "served", status, **contents, plotly=get_plotlyjs())
    room = MOST_BYTES - len(render(catalog=Catalog()))
    return render(catalog=pack_catalog(shop, items, _item_facts(contents, words), words, room))


def _contents(
    shop: Snapshot, status: Status, items: pa.Table, words: Words, customer_ids: bool
) -> dict[str, Any]:
    metrics, tail, groups = Metrics.of(shop, words), LongTail.of(items), Groups.of(shop, "item_groups")
    drawn = {
        "network": drawings.item_network(shop, items, groups),
        "bipartite": drawings.bipartite(shop, items, groups, customer_ids),
    }
    figures = {name: drawing and drawing.figure for name, drawing in drawn.items()}
    figures |= {"past": metrics.over_runs(status.history), "tail": tail.curves(), "coverage": tail.coverage()}
    reading = status.fitted or shop.run
    return {
        "run": shop.run,
        "words": words,
        "item_count": len(items),
        "drawings": drawn,
        "figures": {name: figure for name, figure in figures.items() if figure},
        "best_sellers": shelves.ranking(shop, "popular_items"),
        "trending": shelves.ranking(shop, "trending_items"),
        "reorders": shelves.reorders(shop, status.newest_event),
        "placements": shelves.placements(shop),
        "samples": samples.sample_lists(shop, customer_ids),
        "signals": samples.signal_shares(shop),
        "item_groups": groups,
        "segments": Groups.of(shop, "customer_segments"),
        "metrics": metrics,
        "tail": tail,
        "seconds": health.stage_seconds(shop.run),
        "fates": health.row_fates(reading.counts),
        "events": health.stored_events(shop),
    }


def _item_facts(contents: dict[str, Any], words: Words) -> dict[str, Shelf]:
    """What an item's card says of each shelf that holds it."""
    facts = {f"Number {{}} of the {words.best_sellers}": contents["best_sellers"]}
    facts["Number {} of the trending items"] = contents["trending"]
    if reorders := contents["reorders"]:
        facts["In the reorders of {} of the customers"] = reorders.shelf
    for placement in contents["placements"]:
        facts[f"Shown to {{}} of the customers in the placement {placement.name}"] = placement.shelf
    return facts


def _render(template: str, status: Status, **contents: Any) -> bytes:
    templates = Environment(
        loader=PackageLoader("cobuy.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters |= {"number": "{:,}".format, "color": charts.group_color}
    for spelling in (text.percent, text.isolated, text.group_label, text.duration, counted, moment, outcome):
        templates.filters[spelling.__name__] = spelling
    templates.globals |= {"glossary": glossary, "failed_gates": failed_gates, "now": datetime.now(UTC)}
    return templates.get_template(f"{template}.html").render(contents, status=status).lstrip().encode()
