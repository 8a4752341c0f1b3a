"""The rows of `metrics` for personal lists: each kind of list, beside what a shop could do without a model."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

import numpy as np
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.evaluate.metrics import Metric, rows_of
from cobuy.evaluate.ratings import rating_errors
from cobuy.evaluate.trial import Baseline, Trial
from cobuy.graph import kinds
from cobuy.graph.history import History
from cobuy.recommend.placement import MAIN, REORDERS
from cobuy.recommend.recommender import Recommender, placements_of
from cobuy.tables import FALLBACK, FREQUENT

_NEW = "the new items"
_PREFIXES = {_NEW: "new_", REORDERS: "repeat_"}


def list_metrics(trial: Trial, recommender: Recommender) -> tuple[list[Metric], int]:
    """The rows, and the number of users on whom the main list was tested."""
    placements, model = placements_of(trial.graph, recommender.settings), recommender.settings.model.name
    main = placements[MAIN]
    among = trial.graph.strongest
    barred = main.rules.excluded_kinds | kinds.REJECTION | among
    placements[_NEW] = replace(
        main,
        rules=replace(main.rules, excluded_kinds=barred, repeatable=np.zeros_like(main.rules.repeatable)),
    )

    def frequent(history: History) -> csr_array:
        """Of equally frequent items, the latest comes first."""
        own = history.liked(among)
        counts = (
            own.pairs.data
            if among == kinds.PURCHASE
            else np.bincount(own.events.entries, minlength=own.pairs.nnz)
        )
        return csr.with_values(own.pairs, counts + 1 / (2 + csr.ranks(own.pairs, own.last_age)))

    baselines: dict[tuple[str, str], Baseline] = {(name, FALLBACK): _nothing for name in (MAIN, _NEW)}
    if not main.rules.excluded_kinds & among or main.rules.repeatable.any():
        baselines[MAIN, FREQUENT] = frequent
    if REORDERS in placements:
        baselines[REORDERS, FREQUENT] = frequent
    found = trial.scores(
        recommender, placements, {key: each for key, each in baselines.items() if key[1] != model}
    )

    def rows() -> Iterator[Metric]:
        for (name, baseline), totals in sorted(found.items(), key=lambda each: each[0][0] != MAIN):
            label = (baseline or model) if name in (MAIN, *_PREFIXES) else f"placement:{name}"
            more = {} if name in _PREFIXES else trial.health(totals)
            if (name, baseline) == (MAIN, None) and trial.held.axis is trial.graph.users:
                more |= rating_errors(
                    recommender.matrices, trial.graph.per_user(trial.held.map(attrgetter("ratings")))
                )
            yield from rows_of(totals, label, placements[name].k, _PREFIXES.get(name, ""), more)

    return list(rows()), found[MAIN, None].users


def _nothing(history: History) -> csr_array:
    """So that a list is filled with the recent best sellers."""
    return csr.typed(csr_array(history.pairs.shape))
