"""What a SIGKILL would leave, after every change that a command makes and before every commit.

OUT is copied at each such point of one real command. tests/slow/test_driver_kills.py kills whole processes.
"""

import shutil
from dataclasses import replace

import pytest

from change_points import watch
from cobuy.cli import main
from cobuy.operate.writing import writing
from cobuy.store.erased import Erased
from cobuy.store.location import Location
from cobuy.tables import SCHEMAS

pytestmark = pytest.mark.slow
SECRET = "zebra-7731"


def victims(shop, action):
    """Run the action, and return a copy of the shop for each point in it, with the point's name."""
    copies = []

    def copy(point):
        # Between two changes nothing differs on disk, so only commits get a point on both sides.
        if point.startswith(("after", "before commit")):
            folder = shutil.copytree(shop.out.uri, f"{shop.out}-{len(copies)}")
            copies.append((point, replace(shop, out=Location(folder))))

    with pytest.MonkeyPatch.context() as patch:
        watch(patch, copy)
        assert not action()
    return copies


def command(shop, *words):
    return lambda: main([*words, "--out", str(shop.out)])


def latest(shop):
    return {name: shop.rows(name) for name in SCHEMAS if name != "runs"}


def test_a_killed_publish_tears_nothing_and_a_retry_finishes_it(shop):
    shop.ingest(["ann", "bob"])
    shop.run("mon")
    shop.stage("tue", users=["ann", "bob", "cat"], similar_users=None, blocked_items=[{"item_id": "jug"}])
    old_tables, old_set = latest(shop), shop.served()
    killed = victims(shop, lambda: shop.publish("tue"))
    new_tables, new_set = latest(shop), shop.served()

    commits = {"vertices", "edges", "recommendations", "popular_items", "similar_users", "metrics", "runs"}
    assert {f"{side} commit {name}" for name in commits for side in ("before", "after")} <= set(dict(killed))
    assert len(killed) >= 20
    for point, victim in killed:
        assert victim.served() in (old_set, new_set), point
        assert all(rows in (old_tables[name], new_tables[name]) for name, rows in latest(victim).items()), (
            point
        )
        victim.publish("tue")
        assert (latest(victim), victim.served()) == (new_tables, new_set), point
        assert victim.statuses() == [("mon", "published"), ("tue", "published")], point


def test_a_killed_rollback_is_whole_or_not_begun(shop):
    shop.run("mon")
    shop.run("tue", users=["cat"])
    old_set, killed = shop.served(), victims(shop, command(shop, "rollback"))
    for point, victim in killed:
        assert victim.served() in (old_set, shop.served()), point
        if point != "after delete publishing.json":  # by then it had finished
            assert main(["rollback", "--out", str(victim.out)]) == 0, point
        assert (latest(victim), victim.statuses()) == (latest(shop), shop.statuses()), point


@pytest.mark.before_release
def test_the_next_writer_finishes_a_killed_erasure(shop):
    shop.ingest(["ann", SECRET])
    absent = dict.fromkeys(["similar_users", "popular_items", "metrics"])
    shop.run("mon", users=["ann", SECRET], **absent)
    shop.run("tue", users=[SECRET, "ann"], **absent)
    killed = victims(shop, command(shop, "forget", SECRET))
    assert main(["rollback", "--out", str(shop.out)]) == 0
    expected = shop.served()
    assert [point for point, victim in killed if not Erased.load(victim.out)] == [
        "after write_json erasing.json"
    ]
    for point, victim in killed[1:]:
        assert victim.served()["recommendations"], point
        with writing(victim.out):
            assert victim.files_holding(SECRET) == [], point
        assert main(["rollback", "--out", str(victim.out)]) == 0
        assert victim.served() == expected, point


@pytest.mark.before_release
def test_a_killed_vacuum_leaves_the_kept_runs_whole(shop):
    for run_id in ("sun", "mon", "tue"):
        shop.run(run_id)
    for point, victim in victims(shop, command(shop, "vacuum", "--keep", "2")):
        assert victim.served() == shop.served(), point
        assert main(["rollback", "--out", str(victim.out)]) == 0, point
        assert victim.column("popular_items", "run_id") == ["mon"]
