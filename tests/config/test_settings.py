import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from cobuy.config import Settings, as_toml, load_settings
from cobuy.errors import CobuyError

ROOT = Path(__file__).parents[2]


def test_overrides_follow_the_file_and_keep_text_as_text(tmp_path):
    (tmp_path / "a.toml").write_text('[recommend]\nk = 5\nexclude = "seen"\n[rules.boost]\n"a.b" = 2\n')
    found = load_settings(tmp_path / "a.toml", ["recommend.k=7", "rules.deny=007,1e3"])
    assert (found.recommend.k, found.recommend.exclude) == (7, "seen")
    assert (found.rules.deny, found.rules.boost) == (["007", "1e3"], {"a.b": 2})


def test_settings_survive_being_written(tmp_path):
    changed = load_settings(
        None, ['rules.boost={"brand=x" = 1.5}', "rules.max_per.brand=2", 'graph.exclude_items=["A.*"]']
    )
    (tmp_path / "a.toml").write_text(as_toml(changed))
    assert load_settings(tmp_path / "a.toml") == changed != Settings()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("similarity.neighbours=5", "Did you mean similarity.neighbors?"),
        ("k=5", "Did you mean recommend.k?"),
        ("recommend.k=0", "recommend.k cannot be '0'"),
        ("similarity.measure=pearson", "'jaccard', 'cosine'"),
        ("graph.exclude_items=(", "regular expression"),
        ("recommend.k", "KEY=VALUE"),
    ],
)
def test_a_mistake_is_named(override, message):
    with pytest.raises(CobuyError) as raised:
        load_settings(None, [override])
    assert message in str(raised.value)


@pytest.mark.parametrize("preset", sorted((ROOT / "conf").glob("*.toml")), ids=lambda path: path.name)
def test_every_preset_loads(preset):
    assert load_settings(preset) != Settings()


def test_a_mistake_is_answered_before_spark_is_even_imported(tmp_path):
    script = "import sys; from cobuy.cli import main; print(main(sys.argv[1:]), 'pyspark' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, "run", "--out", tmp_path, "--set", "x=1"],
        capture_output=True,
        text=True,
    )
    assert done.stdout == "2 False\n"
    assert done.stderr.count("\n") == 1


def test_the_settings_page_is_current():
    page = runpy.run_path(str(ROOT / "docs/make_settings.py"))["page"]()
    assert (ROOT / "docs/settings.md").read_text() == page, "run docs/make_settings.py"
