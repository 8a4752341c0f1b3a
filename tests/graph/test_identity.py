from cobuy.graph.identity import user_aliases
from small_shops import event, log_of


def seen(customer=None, email=None, device=None, item="A", kind="view"):
    return event(customer or email or device, item, kind, email=email, anonymous_id=device)


def test_a_persons_ids_become_one_user_and_two_customers_never_do(spark):
    ann = [seen("ann", device="phone"), seen("ann", "a@x"), seen(email="a@x", device="laptop")]
    ann += [seen(device="phone", item="B"), seen("ann", device="watch", item=None, kind="identify")]
    guest_then_member = [
        seen(email="b@x", device="b1"),
        seen("bob", device="b1"),
        seen(email="b@x", device="b2"),
    ]
    only_a_guest = [seen(email="g@x", device="g1")]
    kiosk = [seen("ann", device="kiosk"), seen("bob", device="kiosk"), seen(device="kiosk")]
    two_guests = [seen(email="g@x", device="library"), seen(email="h@x", device="library")]
    one_email = [seen("cy", "none@x"), seen("dee", "none@x")]
    member_and_guest = [
        seen("eve", "e@x", "e1"),
        seen("eve", device="tablet"),
        seen(email="f@x", device="tablet"),
    ]
    chain = [seen("gus", device="c1"), seen(email="c@x", device="c1")]
    chain += [seen("hal", device="c2"), seen(email="c@x", device="c2")]
    same_number = [seen("ida", device="42"), seen("42")]
    emails_as_customers = [seen("j@x"), seen("jo", "j@x")]
    events = ann + guest_then_member + only_a_guest + kiosk + two_guests + one_email + member_and_guest
    log = log_of(spark, events + chain + same_number + emails_as_customers)

    people = {"ann": "phone laptop watch a@x", "bob": "b@x b1 b2", "g@x": "g1", "eve": "e@x e1", "jo": "j@x"}
    expected = [(alias, user) for user, aliases in people.items() for alias in aliases.split()]
    assert sorted(log.user_aliases.collect()) == sorted(expected)
    assert sorted(row.item_id for row in log.events.collect() if row.user_id == "ann") == [*"AAAAB"]


def test_a_log_without_links_has_no_aliases(spark):
    assert log_of(spark, [seen("ann"), seen(email="b@x"), seen(device="c")]).user_aliases is None
    shared = log_of(spark, [seen("ann")]).events
    assert user_aliases(shared).isEmpty()
