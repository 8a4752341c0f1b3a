"""Published tables, written by hand and without Spark, and the report on them in a browser."""

import shutil
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pyarrow as pa
from playwright.sync_api import sync_playwright

from cobuy.config import Settings
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.tables import SCHEMAS

NOW = datetime.now(UTC).replace(microsecond=0)
NEWEST_EVENT = NOW - timedelta(days=3, hours=1)
HEBREW = "ספל קפה גדול (300 מל)!"
TITLES = [
    "</script><script>window.hacked=1</script>",
    "<a href='x'>link</a> <img src=x onerror=hacked=1>",
    "=SUM(A1)",
    "REGENCY CAKESTAND 3 TIER",
    "Crème brûlée dish, große",
    f"\u202b{HEBREW}\u202c",
    "W" * 300,
]
# The best sellers all lie in the smaller groups.
GROUP_SIZES = {2: 420, 3: 30, 1: 450}

CHROMIUM = shutil.which("chromium")
DESKTOP = {"viewport": {"width": 1200, "height": 900}}
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def run_row(run_id, sequence, **changes):
    counts = {"users": 300, "last_event_at": int(NEWEST_EVENT.timestamp())}
    counts |= {"rows_read": 541_909, "rows_stored": 536_480, "rows_duplicate": 5429}
    fields = {
        "finished_at": NOW - timedelta(hours=20 - sequence),
        "settings": Settings().model_dump(mode="json"),
        "counts": counts,
        "seconds": {"ingest": 1.5},
        "gates": [{"name": "lists", "passed": True, "detail": "every list is well formed"}],
    }
    return runs.Run(run_id, sequence=sequence, **fields | changes)


def publish(out, tables, **changes):
    """Serve these rows as the run `mon`."""
    for name, rows in tables.items():
        table = pa.Table.from_pylist([{"run_id": "mon"} | row for row in rows], SCHEMAS[name])
        Table(out, name).overwrite_without_spark(table)
    versions = {name: Table(out, name).version() for name in tables}
    record(out, run_row("mon", 1, versions=versions, **changes))
    return out


def record(out, *history):
    Table(out, "runs").overwrite_without_spark(runs.as_rows(history))


def graph_tables(titles, histories, relationship="PURCHASES"):
    """Items i0, i1 ... with these titles, and a customer for each list of their numbers."""
    first_user, buyers = len(titles), [0] * len(titles)
    edges = []
    for user, history in enumerate(histories, first_user):
        edges += [{"src": user, "dst": item, "relationship": relationship, "weight": 1} for item in history]
        for item in history:
            buyers[item] += relationship == "PURCHASES"
    vertices = [{"id": n, "kind": "item", "key": f"i{n}", "degree": count} for n, count in enumerate(buyers)]
    vertices += [
        {"id": first_user + n, "kind": "user", "key": f"secret{n}", "degree": len(history)}
        for n, history in enumerate(histories)
    ]
    items = [{"item_id": f"i{n}", "title": title} for n, title in enumerate(titles)]
    return {"items": items, "vertices": vertices, "edges": edges}


def whole_shop():
    """900 items in three groups, and every kind of list. Each customer bought six items in a row."""
    groups = [group for group, size in GROUP_SIZES.items() for _ in range(size)]
    titles = TITLES + [f"Thing {n}" for n in range(len(TITLES), 899)] + ["PINK SWEETHEART BRACELET"]
    starts = [*range(0, 895, 3), *range(0, 445, 3)]
    tables = graph_tables(titles, [range(start, start + 6) for start in starts])
    users = [f"secret{n}" for n in range(len(starts))]
    views = [edge | {"relationship": "VIEWS", "last_at": NOW} for edge in tables["edges"]]
    shares = {"buying rhythm": 60, "moon phase": 40}

    def ranked(items, column="item_id", **rest):
        return [{"rank": rank, column: f"i{item}", **rest} for rank, item in enumerate(items, 1)]

    def for_everyone(items, **rest):
        return [row for user in users for row in ranked(items, user_id=user, **rest)]

    def neighbors(item, relation, items, **rest):
        rest = {"item_id": f"i{item}", "relation": relation, "source": relation, "score": 0.5} | rest
        return ranked(items, "similar_item_id", **rest)

    tests = {
        "ndcg": {"hybrid": 0.3, "popular": 0.05, "frequent": 0.2, "placement:cart": 0.25},
        "mrr": {"hybrid": 0.4, "popular": 0.1},
        "serendipity": {"hybrid": 0.7},
        "new_recall": {"hybrid": 0.125, "popular": 0.025},
        "repeat_ndcg": {"hybrid": 0.45, "frequent": 0.35},
        "page_ndcg": {"related": 0.15, "popular": 0.02},
        "live_hit_rate": {"served": 0.5},
    }
    due = {"orders": 9, "last_at": NEWEST_EVENT - timedelta(days=11), "due_at": NEWEST_EVENT}
    return tables | {
        "edges": tables["edges"] + views,
        "events": [{"event": "purchase"}],
        "item_aliases": [{"item_id": "SKU-777", "product_id": "i3"}],
        "blocked_items": [{"item_id": "i899", "reason": "out of stock"}],
        "item_groups": [
            {"item_id": f"i{n}", "group_id": group, "label": f"{HEBREW}; {TITLES[group - 1]}"}
            for n, group in enumerate(groups)
        ],
        "similar_items": [
            *neighbors(3, "related", [4, 898], source="also_bought", cooccurrences=4),
            *neighbors(
                3,
                "complements",
                [5],
                source="bought_together",
                cooccurrences=1200,
                lift=3.24,
                confidence=0.25,
            ),
            *neighbors(3, "also_bought", range(4, 33), cooccurrences=2),
            *neighbors(899, "similar_content", [1]),
        ],
        "recommendations": for_everyone(range(8), source="hybrid", because_item_id="i5", shares=shares),
        "reorders": for_everyone([4], **due),
        "placements": for_everyone([3, 6], placement="cart", source="hybrid"),
        "popular_items": ranked(range(3, 15)),
        "trending_items": ranked([5, 3]),
        "metrics": [
            {"model": model, "metric": metric, "k": 8, "value": value, "standard_error": 0.01}
            for metric, values in tests.items()
            for model, value in values.items()
        ],
    }


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)


@contextmanager
def opened(browser, file, device):
    """The report, offline. It must ask for nothing, log no error and run no title."""
    page, requests, errors = browser.new_page(offline=True, **device), set(), []
    page.on("request", lambda request: requests.add(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.goto(file.as_uri())
    yield page
    assert (requests, errors, page.evaluate("window.hacked")) == ({file.as_uri()}, [], None)
    assert page.locator("main img, main a:not([href^='#'])").count() == 0
    page.close()
