"""Finds the costly signals that a log has no use for. No Spark here."""

from collections.abc import Sequence

import numpy as np

from cobuy.recommend.training import Trainer

_STEPS = 300  # of each trial fit
_UNLISTED = 0.005  # a hit with a far lower chance is in no list, so it matters little how much lower
_TOLERANCE = 0.005  # the share of the full blend's gain that may be lost in all


def useless_signals(
    trainer: Trainer, finders: Sequence[str], optional: Sequence[frozenset[str]]
) -> frozenset[str]:
    """Backward elimination: each `optional` group goes if a blend fitted without it does as well.

    `finders` names the bits of `Example.found_by`. A hit that only dropped signals put forward is a miss.
    """

    def gain_without(dropped: frozenset[str]) -> float:
        chances, weights, found_by = trainer.hits(_STEPS, dropped)
        bits = sum(1 << bit for bit, name in enumerate(finders) if name not in dropped)
        return float(np.log1p(chances / _UNLISTED) * (found_by & bits > 0) @ weights)

    least, useless = (1 - _TOLERANCE) * gain_without(frozenset()), frozenset[str]()
    for group in optional:
        if (group - useless) & set(trainer.start.names) and gain_without(useless | group) >= least:
            useless |= group
    return useless
