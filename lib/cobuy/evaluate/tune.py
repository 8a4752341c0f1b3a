"""A search for better settings, on validation events that lie inside the evaluation's training events."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import optuna

from cobuy.config import Settings
from cobuy.evaluate.trial import Trial
from cobuy.models import MODELS

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tuned:
    changes: dict[str, Any]
    ndcg: float
    ndcg_before: float
    trials: int


def tune(
    validation: Trial,
    settings: Settings,
    models: Sequence[str],
    seconds: float,
    most_trials: int | None = None,
) -> Tuned:
    """The settings as given are tried first, so the result is never worse on the validation events.

    All trials share the packed graph, its transposes and its broadcasts. None starts that would overrun.
    """
    deadline, has_features = time.monotonic() + seconds, validation.graph.features.matrix.nnz > 0
    scores: dict[str, tuple[float, dict[str, Any]]] = {}
    cost: dict[str, float] = {}

    def score(changes: dict[str, Any]) -> float:
        changed, started = settings.changed(changes), time.monotonic()
        key, name = changed.model_dump_json(), changed.model.name
        if key not in scores:
            scores[key] = validation.score(validation.fit(changed)).means["ndcg"], changes
            cost[name] = time.monotonic() - started
            log.info("  ndcg %.4f  %s", scores[key][0], " ".join(f"{k}={v}" for k, v in changes.items()))
        return scores[key][0]

    first = settings.model.name if settings.model.name in models else models[0]
    before = score({"model.name": first})
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    for name in models:
        study.enqueue_trial({"model": name})
    idle = 0
    while idle < 50 and time.monotonic() < deadline and len(scores) != most_trials:
        attempt, tried = study.ask(), len(scores)
        name = attempt.suggest_categorical("model", list(models))
        space = {
            key: values
            for key, values in MODELS[name].search_space.items()
            if has_features or "content" not in key
        }
        # Searching places in ordered lists lets the sampler see that near values score alike.
        changes = {
            key: values[attempt.suggest_int(f"{name} {key}", 0, len(values) - 1)]
            for key, values in space.items()
        }
        if time.monotonic() + cost.get(name, 0) < deadline:
            study.tell(attempt, score({"model.name": name} | changes))
        else:
            study.tell(attempt, state=optuna.trial.TrialState.FAIL)
        idle = idle + 1 if len(scores) == tried else 0
    best, changes = max(scores.values(), key=lambda each: each[0])
    return Tuned(changes, best, before, len(scores))
