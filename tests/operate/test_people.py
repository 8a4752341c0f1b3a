"""One person under several ids, from the events to their erasure."""

import pyarrow as pa
import pytest

from cobuy.ingest import ledger
from cobuy.operate.writing import writing
from cobuy.query.sales import best_buyers, best_sellers
from cobuy.query.snapshot import Snapshot
from cobuy.spark.arrow import from_table
from cobuy.store.delta import Table
from cobuy.store.frames import write_table
from cobuy.tables import EVENTS
from commands import QUICK, cobuy
from small_shops import event

ANN, MAIL, PHONE, WATCH, KIOSK = "zebra-7731", "zebra@example.com", "phone-5512", "watch-8820", "kiosk-3009"


def store(shop, *events):
    with writing(shop.out):
        rows = from_table(shop.spark, pa.Table.from_pylist(events, EVENTS))
        write_table(rows, Table(shop.out, "events"), "append")


def test_an_email_erases_its_customer_but_no_one_who_shared_their_device(shop):
    store(
        shop,
        event(ANN, "TEA", email=MAIL, anonymous_id=PHONE),
        event(PHONE, "POT", "view", anonymous_id=PHONE),
        *(event(user, "MUG", anonymous_id=KIOSK) for user in (ANN, "bob")),
    )
    assert cobuy("forget", MAIL.upper(), "--out", shop.out) == 0
    assert [shop.files_holding(id) for id in (ANN, MAIL, PHONE)] == [[]] * 3
    assert [(row["user_id"], row["anonymous_id"]) for row in shop.rows("events")] == [("bob", KIOSK)]


@pytest.mark.slow
def test_any_of_a_persons_ids_finds_and_erases_all_of_them(shop):
    store(
        shop,
        event(PHONE, "TEA", "view", 0, anonymous_id=PHONE),
        event(MAIL, "TEA", day=1, basket_id="1", email=MAIL, anonymous_id=PHONE),
        event(ANN, "POT", day=2, basket_id="2", email=MAIL, anonymous_id=KIOSK),
        event("bob", "TEA", day=3, basket_id="3", anonymous_id=KIOSK, quantity=2.0),
        event("bob", "TEA", day=3.001, basket_id="3", anonymous_id=KIOSK, quantity=2.0),
        event("bob", "MUG", day=4, basket_id="4", quantity=3.0),
        event(None, None, "return", 5, basket_id="4"),
        *(event("crawler", item, day=6) for item in ("TEA", "POT", "MUG", "JAR")),
    )
    ledger.save(shop.out, {})
    assert cobuy("run", "--out", shop.out, *QUICK, "--set", "graph.max_items_per_user=3") == 0

    assert shop.rows("user_aliases") == [{"alias": alias, "user_id": ANN} for alias in (PHONE, MAIL)]
    typed = (PHONE, " Zebra@Example.com", ANN, KIOSK)
    assert [Snapshot(shop.out).user_of(id) for id in typed] == [ANN, ANN, ANN, KIOSK]
    sold = best_sellers(shop.out).table.select(["item_id", "units", "returned"]).to_pylist()
    assert [tuple(row.values()) for row in sold] == [("TEA", 3, 0), ("MUG", 3, 3), ("POT", 1, 0)]
    assert best_buyers(shop.out).table["user_id"].to_pylist() == ["bob", ANN]

    store(shop, event(ANN, None, "identify", 7, anonymous_id=WATCH))  # no run has seen this link
    assert cobuy("forget", WATCH, KIOSK, "--out", shop.out) == 0

    assert [shop.files_holding(id) for id in (ANN, MAIL, PHONE, WATCH, KIOSK)] == [[]] * 5
    assert [row["user_id"] for row in shop.rows("events")].count("bob") == 3
