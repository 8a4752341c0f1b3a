import json
import re
import shutil
from dataclasses import replace

from cobuy.cli import main
from cobuy.query.snapshot import Snapshot
from cobuy.report import write_report
from cobuy.store import runs
from cobuy.store.delta import Table
from cobuy.store.location import Location


def figures(page):
    return json.loads(re.search(r'id="figures">(.*?)</script>', page.read_text())[1])


def test_every_row_is_accounted_for(reported):
    [bars] = figures(reported)["fate"]["data"]
    expected = {"read": 242, "stored": 240, "duplicate": 1, "rejected: no item": 1}
    assert dict(zip(bars["y"], bars["x"], strict=True)) == expected


def test_accuracy_is_the_stored_one(reported):
    stored = Snapshot(reported.parent).rows("select model, value from metrics where metric = 'ndcg'")
    drawn = {bars["name"]: bars["y"][0] for bars in figures(reported)["accuracy"]["data"]}
    assert drawn == {row["model"]: row["value"] for row in stored}
    assert set(drawn) == {"item", "popular"}


def test_even_demand_has_no_long_tail(reported):
    demand = figures(reported)["tail"]["data"][0]
    assert demand["y"] == demand["x"]


def test_each_group_has_its_color(reported):
    _, *groups = figures(reported)["network"]["data"]
    assert [len(trace["x"]) for trace in groups] == [6, 6]
    assert len({trace["marker"]["color"] for trace in groups}) == 2


def test_titles_stay_text(reported, titles):
    page = reported.read_text()
    assert titles[0] not in page and titles[1] not in page
    assert "&lt;/script&gt;&lt;script&gt;window.hacked" in page


def test_customers_are_named_only_on_request_and_outside_out(reported, tmp_path, capsys):
    assert not re.search(r"secret\d", reported.read_text())
    command = ["report", "--out", str(reported.parent), "--customer-ids"]
    assert main(command) == 2
    assert "--file" in capsys.readouterr().err
    assert main([*command, "--file", str(tmp_path / "named.html")]) == 0
    assert re.search(r"Customer secret\d", (tmp_path / "named.html").read_text())


def test_a_later_failure_is_shown_and_missing_parts_are_explained(reported, tmp_path):
    out = Location.of(shutil.copytree(reported.parent, tmp_path / "out"))
    [good] = runs.history(out)
    gates = [{"name": "volume", "passed": False, "detail": "3 events yesterday"}]
    failed = replace(good, run_id="later", status=runs.FAILED, sequence=2, gates=gates)
    versions = {name: at for name, at in good.versions.items() if name not in ("metrics", "item_groups")}
    Table(out, "runs").overwrite_without_spark(runs.as_rows([replace(good, versions=versions), failed]))
    write_report(out)
    page = (tmp_path / "out" / "report.html").read_text()
    for words in ("later run later failed", "3 events yesterday", "has no metrics", "cobuy analyze"):
        assert words in page
