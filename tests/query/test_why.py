import pytest


def test_a_listed_item_names_the_history_behind_it(show):
    answer = show("why", "ann", "JAR")
    assert answer["verdict"][0]["listed"]
    strongest = answer["history_behind_it"][0]
    # JAR shares two of three buyers with TEA, and one of three with MUG.
    assert (strongest["item_id"], strongest["strongest"], strongest["cooccurrences"]) == ("TEA", True, 2)
    assert "TEA (Green tea) adds most" in answer["notes"][0]


@pytest.mark.parametrize(
    ("user", "item", "reason"),
    [
        ("ann", "mug", "bought"),
        ("cat", "MUG", "returned"),
        ("ann", "AXE", "out of stock"),
        ("ann", "NUT", "denied"),
        ("ann", "POST", "not a product"),
        ("ann", "POT", "capped"),
        ("ann", "OIL", "outranked"),
        ("zed", "TEA", "unknown user"),
    ],
)
def test_a_missing_item_has_its_reason(show, user, item, reason):
    [verdict] = show("why", user, item)["verdict"]
    assert (verdict["listed"], verdict["reason"]) == (False, reason)


def test_a_filled_row_is_called_popular(show):
    [verdict] = show("why", "dan", "TEA")["verdict"]
    assert (verdict["listed"], verdict["reason"]) == (True, "popular")
