import json

import pytest

from cobuy.cli import main

# dan's o9 is delivered in two lines, and o10 is a guest's. POST is no product, and `mug` is `MUG`.
EVENTS = """\
user_id,item_id,event,timestamp,basket_id,quantity
ann,TEA,purchase,2024-01-01T10:00:00,o1,2
ann,MUG,purchase,2024-01-01T10:00:00,o1,1
ann,POST,purchase,2024-01-01T10:00:00,o1,1
ann,TEA,purchase,2024-02-01T00:00:00,o2,3
ann,TEA,return,2024-02-03T10:00:00,r1,1
bob,TEA,purchase,2024-01-05T10:00:00,o3,1
bob,mug,purchase,2024-01-05T10:00:00,o3,1
bob,POT,purchase,2024-01-05T10:00:00,o3,1
bob,JAR,purchase,2024-01-05T10:00:00,o3,1
cat,TEA,purchase,2024-01-06T10:00:00,o4,1
cat,POT,purchase,2024-01-06T10:00:00,o4,1
cat,JAR,purchase,2024-01-06T10:00:00,o4,1
cat,MUG,purchase,2024-01-07T10:00:00,o5,1
cat,MUG,return,2024-01-09T10:00:00,r2,1
cat,SAW,view,2024-01-10T10:00:00,,
o'neil,SAW,purchase,2024-01-08T10:00:00,,1
o'neil,SAW,purchase,2024-01-09T10:00:00,,1
o'neil,AXE,purchase,2024-01-09T10:00:00,,1
dan,SAW,purchase,2024-03-01T10:00:00,o9,1
dan,SAW,purchase,2024-03-01T10:01:00,o9,4
dan,AXE,purchase,2024-03-01T10:00:00,o9,1
dan,NUT,purchase,2024-03-01T10:00:00,o9,1
,TEA,purchase,2024-03-02T10:00:00,o10,7
"""
ITEMS = """\
item_id,title,category,in_stock
TEA,Green tea,pantry,true
MUG,=SUM(A1),kitchen,true
POT,Tea pot,kitchen,true
JAR,Glass jar,kitchen,true
SAW,<script>\x1b[2J,tools,true
AXE,Hand axe,tools,false
NUT,Wing nut,tools,true
BIT,Drill bit,parts,true
OIL,Chain oil,oils,true
"""
SETTINGS = """\
model.name = "item"
evaluate.enabled = false
graph = {exclude_items = ["POST"], merge_case = true}
recommend.k = 2
rules = {deny = ["NUT"], max_per = {category = 1}, repeat = ["category=pantry"]}
"""


@pytest.fixture(scope="session")
def small_shop(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("small_shop")
    flags = []
    for flag, name, text in (
        ("events", "events.csv", EVENTS),
        ("items", "items.csv", ITEMS),
        ("config", "settings.toml", SETTINGS),
    ):
        (folder / name).write_text(text)
        flags += [f"--{flag}", str(folder / name)]
    assert main(["run", *flags, "--out", str(folder / "out"), "--run-id", "first"]) == 0
    return folder / "out"


@pytest.fixture
def show(small_shop, capsys):
    """The parsed JSON of `cobuy show`, or its text in another format."""

    def ask(*words, format="json"):
        capsys.readouterr()
        assert main(["show", *words, "--out", str(small_shop), "--format", format]) == 0
        text = capsys.readouterr().out
        return json.loads(text) if format == "json" else text

    return ask


@pytest.fixture
def refusal(small_shop, capsys):
    def ask(*words):
        capsys.readouterr()
        assert main([*words, "--out", str(small_shop)]) == 2
        return capsys.readouterr().err

    return ask
