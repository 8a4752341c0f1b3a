import json
import pickle

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from cobuy.store.erased import Erased


def test_erased_ids_are_remembered_without_being_stored(out):
    assert not Erased.load(out)
    for user in ("zebra", "yak"):
        Erased.load(out).adding([user]).save(out)
    erased = pickle.loads(pickle.dumps(Erased.load(out)))
    assert erased.matches(pa.array(["zebra", "Zebra", None, "yak"])).to_pylist() == [True, False, False, True]
    assert "zebra" not in str((out / "_state" / "erased.json").read_json())


def test_a_raw_row_must_hold_the_whole_id():
    rows = pa.array(["1;42;tea", "42", "1,420,tea", "1,a42,tea", None])
    assert Erased().adding(["42"]).mentions(rows).to_pylist() == [True, True, False, False, False]


@given(st.text(min_size=1))
def test_an_id_is_found_however_a_row_quotes_it(user):
    quoted = user.replace('"', '""')
    rows = pa.array([f"1\t{user}\ttea", f'1,"{quoted}",tea', json.dumps({"user": user})])
    assert Erased().adding([user]).mentions(rows).to_pylist() == [True] * 3


def test_an_email_is_erased_in_any_case():
    ids = pa.array(["ann@x.com", "ANN@X.COM", "bob@x.com", None])
    for erased in (Erased.of(["Ann@x.com"]), Erased().adding(["Ann@x.com"])):
        assert erased.matches(ids).to_pylist() == [True, True, False, False]
        assert erased.mentions(ids).to_pylist() == [True, True, False, False]
