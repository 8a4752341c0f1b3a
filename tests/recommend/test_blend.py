import json

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import softmax

from cobuy.engine import csr
from cobuy.recommend.blend import Blend, Candidates
from cobuy.recommend.training import fit


@pytest.fixture(scope="module")
def learned():
    """From users whose hidden item is the one with the most of `useful`."""
    inputs = np.random.default_rng(0).standard_normal((400, 20, 4), np.float32)
    examples = [(each, each[:, 1] == each[:, 1].max()) for each in inputs]
    return fit(Blend.fixed({"noise": 1.0, "useful": 0.0}), examples)


def candidates(inputs, names=("noise", "useful")):
    return Candidates(csr.typed(csr_array(np.ones((inputs.shape[1] // 600, 600)))), names, inputs)


def test_fitting_finds_the_useful_signal(learned):
    inputs = np.random.default_rng(1).standard_normal((4, 1200), np.float32)
    chances = learned.probabilities(candidates(inputs)).toarray()
    assert np.corrcoef(np.log(chances[0]), inputs[1, :600])[0, 1] > 0.9
    best = chances.argmax(axis=1) + np.array([0, 600])
    assert (learned.parts(candidates(inputs), best).argmax(axis=1) == 1).all()


def test_a_stored_blend_scores_by_its_formula_whatever_the_order_of_signals(learned):
    inputs = np.random.default_rng(1).standard_normal((4, 1200), np.float32)
    z = inputs.T - learned.center
    expected = z @ learned.linear + np.maximum(z @ learned.inner + learned.bias, 0) @ learned.outer

    stored = Blend.from_json(json.loads(json.dumps(learned.to_json())))
    found = stored.probabilities(candidates(inputs[[1, 0, 0, 2, 3]], ("useful", "unknown", "noise")))

    np.testing.assert_allclose(found.toarray(), softmax(expected.reshape(2, 600), axis=1), rtol=1e-3)
