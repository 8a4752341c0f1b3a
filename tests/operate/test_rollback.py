import os
import time
from pathlib import Path

from cobuy.cli import main
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.work import works


def command(shop, *words):
    return main([*words, "--out", str(shop.out)])


def test_rollback_restores_every_served_table(shop):
    shop.run("mon")
    monday = shop.served()
    shop.run("tue", users=["cat"], similar_users=None, blocked_items=[{"item_id": "jug"}])
    assert command(shop, "rollback") == 0
    assert shop.served() | {"metrics": None} == monday | {"metrics": None}
    assert shop.column("similar_users", "user_id") == ["ann", "bob"]
    assert shop.column("blocked_items", "item_id") == []
    assert shop.statuses() == [("mon", "published"), ("tue", "published"), ("mon", "restored")]


def test_rollbacks_keep_going_back_and_skip_a_run_that_was_rolled_back(shop, capsys):
    for step in ("a", "b", "bad", None, "c"):
        shop.run(step) if step else command(shop, "rollback")
    visited = [command(shop, "rollback") or runs.served(shop.out).run_id for _ in range(3)]
    assert visited == ["b", "a", 2]
    assert "Nothing was served before run a" in capsys.readouterr().err
    assert command(shop, "rollback", "--to", "c") == 0
    assert shop.column("popular_items", "run_id") == ["c"]


def test_vacuum_keeps_what_the_last_runs_need(shop, capsys):
    for run_id in "abc":
        shop.ingest([run_id])
        shop.run(run_id)
    assert command(shop, "vacuum", "--keep", "2", "--dry-run") == 0
    assert len(works(shop.out)) == 3
    assert command(shop, "vacuum", "--keep", "2") == 0
    assert [work.run_id for work in works(shop.out)] == ["b", "c"]
    assert {file.parent.name for file in shop.files_holding("pot-a")} == {"_delta_log"}  # as a statistic
    for name, version in runs.history(shop.out)[1].versions.items():
        assert Table(shop.out, name).read(version).num_rows
    assert command(shop, "rollback", "--to", "a") == 2
    assert "has had its files vacuumed" in capsys.readouterr().err
    assert command(shop, "rollback") == command(shop, "vacuum", "--keep", "1") == 0
    assert {row["run_id"] for row in shop.served()["recommendations"]} == {"b"}
    assert shop.column("events", "user_id") == ["a", "b", "c"]


def test_vacuum_spares_a_run_between_its_stages(shop):
    shop.run("mon")
    for file in Path(shop.stage("abandoned").root.path).rglob("*"):
        os.utime(file, (time.time() - 2 * 86400,) * 2)
    work = shop.stage("tue")
    time.sleep(0.02)  # file times are coarser than the clock
    work.finish("evaluate", work.manifest("evaluate"))
    assert command(shop, "vacuum", "--keep", "1") == 0
    assert [work.run_id for work in works(shop.out)] == ["mon", "tue"]


def test_a_mistyped_out_is_an_error_and_is_not_created(shop):
    assert [command(shop, *words) for words in (["rollback"], ["vacuum"], ["forget", "ann"])] == [2, 2, 2]
    assert not shop.out.exists()
