"""The training loop. A step is one pass over all the edges, since propagating costs that much anyway."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.func import functional_call

from cobuy.config.gnn import Gnn
from cobuy.models.gnn.checkpoint import Checkpoint
from cobuy.models.gnn.edges import Edges
from cobuy.models.gnn.objectives import Objective

log = logging.getLogger(__name__)

_STEPS_PER_VALIDATION = 10
_FINAL_STEPS = 50
_UNVALIDATED_STEPS = 60  # about where validation stops on small graphs
_LEAST_GAIN = 0.002  # as a share of the metric
_AVERAGING = 0.15  # the newest step's share in the running average of the weights
_LAYER_RATE = 0.1
_LAYER_PENALTY = 0.0005


@dataclass
class _Progress:
    step: int = 0
    seconds: float = 0
    best_step: int = 0
    best: float = -np.inf
    best_weights: dict[str, Tensor] = field(default_factory=dict)


class _Learner:
    """A network, its optimizer, and the running average of its weights, which is less noisy than they are."""

    def __init__(self, network: nn.Module, penalty: float, edges: int, settings: Gnn) -> None:
        self.network, self.seed = network, settings.seed
        named = list(network.named_parameters())
        self.average = {name: weights.detach().clone() for name, weights in named}
        layers = [weights for name, weights in named if name.startswith("convs")]
        embeddings = [weights for name, weights in named if not name.startswith("convs")]
        # Every edge pulls on a layer's weights, so they need smaller steps and more decay than a node's own.
        rate, decay = settings.learning_rate * _LAYER_RATE, penalty * edges * _LAYER_PENALTY
        groups: list[dict] = [{"params": embeddings}, {"params": layers, "lr": rate, "weight_decay": decay}]
        self.optimizer = torch.optim.Adam(
            groups, settings.learning_rate, betas=(0.9, 0.99), weight_decay=penalty, fused=True
        )

    def restore(self, weights: dict[str, Tensor], average: dict[str, Tensor]) -> None:
        self.network.load_state_dict(weights, strict=False)
        for name, own in self.average.items():
            own.copy_(average[name])

    def step(self, objective: Objective, number: int) -> None:
        # Seeded by its number, a step is the same after a resume. Only 32 bits of a seed count.
        torch.manual_seed(int(np.random.SeedSequence([self.seed, number]).generate_state(1)[0]))
        self.optimizer.zero_grad()
        objective.loss(objective.vectors(self.network(objective.adjacency.normalized))).backward()
        self.optimizer.step()
        for name, weights in self.network.named_parameters():
            self.average[name].lerp_(weights.detach(), _AVERAGING)

    @torch.no_grad()
    def vectors(self, objective: Objective) -> Tensor:
        return objective.vectors(functional_call(self.network, self.average, objective.adjacency.normalized))


def train(
    name: str,
    network: nn.Module,
    objective_of: Callable[[Edges], Objective],
    edges: Edges,
    held: NDArray,
    settings: Gnn,
    checkpoint: Checkpoint,
) -> NDArray:
    """One vector per node. The `held` edges say when to stop, and then join the rest for a few last steps."""
    objective = objective_of(edges.where(~held))
    learner = _Learner(network, objective.penalty, len(edges), settings)
    progress = _Progress()
    if saved := checkpoint.load():
        progress = _Progress(**saved["progress"])
        learner.restore(saved["weights"], saved["average"])
        learner.optimizer.load_state_dict(saved["optimizer"])
        log.info("%s: resuming at step %d", name, progress.step)
        del saved
    validation = edges.where(held)
    _search(name, learner, objective, validation, progress, settings, checkpoint)
    if progress.best_weights:
        learner.restore(progress.best_weights, progress.best_weights)
    biases = objective.biases(learner.vectors(objective), validation)
    if len(validation):
        del objective  # so that two graphs are never in memory together
        objective = objective_of(edges)
    # The steps shrink to nothing, since no validation follows that would catch a bad one.
    schedule = torch.optim.lr_scheduler.LinearLR(learner.optimizer, 1, 0, _FINAL_STEPS)
    for number in range(_FINAL_STEPS):
        learner.step(objective, progress.step + number)
        schedule.step()
    return torch.cat([learner.vectors(objective), biases], dim=1).cpu().numpy()


def _search(
    name: str,
    learner: _Learner,
    objective: Objective,
    held: Edges,
    progress: _Progress,
    settings: Gnn,
    checkpoint: Checkpoint,
) -> None:
    """Train until a limit is reached, leaving the weights that validated best in `progress`."""
    began, saved_at = time.monotonic() - progress.seconds, progress.seconds
    last = settings.max_steps if len(held) else min(settings.max_steps, _UNVALIDATED_STEPS)
    while True:
        learner.step(objective, progress.step)
        progress.step, progress.seconds = progress.step + 1, time.monotonic() - began
        out_of_time = progress.seconds >= 60 * (settings.max_minutes or np.inf)
        ended = "the time limit" if out_of_time else "the step limit" if progress.step >= last else None
        if len(held) and (ended or progress.step % _STEPS_PER_VALIDATION == 0):
            value = objective.validate(learner.vectors(objective), held)
            log.info(
                "%s: step %d, validation %s %.4f, %.0f s",
                name,
                progress.step,
                objective.metric,
                value,
                progress.seconds,
            )
            if value - _LEAST_GAIN * abs(value) > progress.best:
                progress.best, progress.best_step = value, progress.step
                progress.best_weights = {key: weights.clone() for key, weights in learner.average.items()}
            elif progress.step - progress.best_step >= settings.patience * _STEPS_PER_VALIDATION:
                ended = "validation"
        if ended:
            log.info("%s: stopped by %s, keeping step %d", name, ended, progress.best_step or progress.step)
            return
        if progress.seconds - saved_at >= settings.checkpoint_seconds:
            state = {"weights": learner.network.state_dict(), "optimizer": learner.optimizer.state_dict()}
            checkpoint.save(state | {"average": learner.average, "progress": vars(progress)})
            saved_at = time.monotonic() - began
