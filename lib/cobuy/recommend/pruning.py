"""Finds the costly signals that a log has no use for. No Spark here."""

from collections.abc import Sequence

import numpy as np

from cobuy.recommend.blend import MEAN, Blend
from cobuy.recommend.training import Example, fit, hit_chances

_STEPS = 300  # of each trial fit
_MOST_EXAMPLES = 8000
_UNLISTED = 0.005  # a hit with a far lower chance is in no list, so it matters little how much lower
_TOLERANCE = 0.004  # the share of the full blend's gain that may be lost in all


def useless_signals(
    start: Blend, examples: list[Example], finders: Sequence[str], optional: Sequence[frozenset[str]]
) -> frozenset[str]:
    """Backward elimination: each `optional` group goes if a blend fitted without it does as well.

    `finders` names the bits of `Example.found_by`. A hit that only dropped signals put forward is a miss.
    """
    examples = examples[:_MOST_EXAMPLES]

    def gain_without(dropped: frozenset[str]) -> float:
        kept = [place for place, name in enumerate(start.names) if name.removesuffix(MEAN) not in dropped]
        fewer = [example._replace(inputs=example.inputs[:, kept]) for example in examples]
        blend = fit(Blend.fixed({start.names[place]: start.linear[place] for place in kept}), fewer, _STEPS)
        bits = sum(1 << bit for bit, name in enumerate(finders) if name not in dropped)
        gains = (
            np.log1p(hit_chances(blend, each) / _UNLISTED) * (each.found_by & bits > 0) for each in fewer
        )
        return float(sum(gain.mean() for gain in gains))

    least, useless = (1 - _TOLERANCE) * gain_without(frozenset()), frozenset[str]()
    for group in optional:
        if (group - useless) & set(start.names) and gain_without(useless | group) >= least:
            useless |= group
    return useless
