import pytest

from cobuy.query import sales


def values(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_best_sellers_count_orders_with_guests_and_without_non_products(show):
    assert values(show("best-sellers"), "item_id", "purchases", "buyers", "units", "returned") == [
        ("TEA", 5, 3, 14, 1),
        ("MUG", 3, 3, 3, 1),
        ("SAW", 3, 2, 7, 0),
        ("AXE", 2, 2, 2, 0),
        ("JAR", 2, 2, 2, 0),
        ("POT", 2, 2, 2, 0),
        ("NUT", 1, 1, 1, 0),
    ]


def test_best_buyers_leave_guests_out(show):
    assert values(show("best-buyers"), "user_id", "purchases", "orders") == [
        ("bob", 4, 1),
        ("cat", 4, 2),
        ("ann", 3, 2),
        ("dan", 3, 1),
        ("o'neil", 3, 2),
    ]


def test_two_lines_of_one_order_are_no_recurrent_buy(show):
    assert values(show("recurrent-buys"), "user_id", "item_id", "purchases", "last_at") == [
        ("ann", "TEA", 2, "2024-02-01T00:00:00Z"),
        ("o'neil", "SAW", 2, "2024-01-09T10:00:00Z"),
    ]


def test_a_period_includes_its_start_and_not_its_end(show):
    assert values(show("recurrent-buys", "--until", "2024-02-01"), "user_id") == [("o'neil",)]
    later = show("best-sellers", "--since", "2024-02-01T01:00+01:00", "--limit", "1")
    assert values(later, "item_id", "purchases", "units") == [("TEA", 2, 10)]
    assert show("best-buyers", "--since", "2030-01-01") == []


@pytest.mark.parametrize("question", ["best-sellers", "best-buyers", "recurrent-buys"])
@pytest.mark.parametrize("period", [[], ["--since", "2024-03-01"]])
def test_a_short_list_starts_the_long_one_where_rows_outnumber_purchases(show, monkeypatch, question, period):
    monkeypatch.setattr(sales, "_CONTENDERS", 1)
    everything = show(question, *period)
    for limit in (1, 2):
        assert show(question, *period, "--limit", str(limit)) == everything[:limit]


def test_a_backward_period_is_refused(refusal):
    assert "empty" in refusal("show", "best-sellers", "--since", "2024-02-01", "--until", "2024-01-01")
