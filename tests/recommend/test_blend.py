import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import softmax

from cobuy.engine import csr
from cobuy.recommend.blend import Blend, Candidates, Inputs
from cobuy.recommend.pruning import useless_signals
from cobuy.recommend.training import Example, Trainer


@pytest.fixture(scope="module")
def learned():
    """From users whose hidden item is the one with the most of `useful`."""
    inputs = np.random.default_rng(0).standard_normal((400, 20, 4), np.float32)
    examples = [
        Example(each, each[:, 1] == each[:, 1].max(), np.ones(20, bool), np.zeros(20, np.float32), [1])
        for each in inputs
    ]
    return Trainer(Blend.fixed({"noise": 1.0, "useful": 0.0, "length": 0, "evidence": 0}), examples).fit()


def candidates(inputs, names=("noise", "useful")):
    pairs = csr.typed(csr_array(np.ones((inputs.shape[1] // 600, 600))))
    return Candidates(pairs, np.zeros(pairs.nnz, bool), (Inputs((*names, "length", "evidence"), inputs),))


def test_fitting_finds_the_useful_signal(learned):
    inputs = np.random.default_rng(1).standard_normal((4, 1200), np.float32)
    chances = learned.probabilities(candidates(inputs)).toarray()
    assert np.corrcoef(np.log(chances[0]), inputs[1, :600])[0, 1] > 0.9
    best = chances.argmax(axis=1) + np.array([0, 600])
    assert (learned.parts(candidates(inputs), best, np.eye(4)[:2]).argmax(axis=1) == 1).all()


def test_a_stored_blend_scores_by_its_formula_whatever_the_order_of_signals(learned):
    inputs = np.random.default_rng(1).standard_normal((4, 1200), np.float32)
    z = inputs.T - learned.center
    expected = z @ learned.linear + np.maximum(z @ learned.inner + learned.bias, 0) @ learned.outer

    stored = Blend.from_json(json.loads(json.dumps(learned.to_json())))
    found = stored.probabilities(candidates(inputs[[1, 0, 0, 2, 3]], ("useful", "unknown", "noise")))

    np.testing.assert_allclose(found.toarray(), softmax(expected.reshape(2, 600), axis=1), rtol=1e-3)


def test_an_item_that_was_only_asked_about_changes_no_other_score(learned):
    found = candidates(np.random.default_rng(1).standard_normal((4, 600), np.float32))
    usual = np.arange(600) < 100
    chances = learned.probabilities(replace(found, pairs=csr.with_values(found.pairs, usual))).data

    all_usual = learned.probabilities(found).data
    np.testing.assert_allclose(chances, all_usual / all_usual[usual].sum(), rtol=1e-4)


@pytest.mark.parametrize(("found_by", "dropped"), [(0b11, {"noise", "twin"}), (0b01, {"twin"})])
def test_a_signal_goes_if_it_neither_ranks_nor_finds_what_others_cannot(found_by, dropped):
    """`twin` repeats `useful`, so one of them can go. With 0b01, only `noise` puts the hits forward."""
    rng, examples = np.random.default_rng(0), []
    for noise, useful in rng.standard_normal((4000, 2, 20), np.float32):
        is_hit = np.arange(20) == np.argmax(2 * useful + rng.gumbel(size=20))
        inputs = np.column_stack([noise, useful, useful])
        examples.append(Example(inputs, is_hit, np.ones(20, bool), np.zeros(20, np.float32), [found_by]))
    trainer = Trainer(Blend.fixed({"noise": 0.0, "twin": 0.5, "useful": 0.5}), examples)

    optional = [frozenset([name]) for name in trainer.start.names]
    assert useless_signals(trainer, ["noise", "useful"], optional) == dropped
