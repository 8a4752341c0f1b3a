"""Settings for the graph neural models."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from cobuy.config.section import Section


class Gnn(Section):
    dimensions: int = Field(default=64, ge=4, le=1024)
    """The length of an embedding."""
    layers: int = Field(default=2, ge=1, le=8)
    """Rounds of propagation in `lightgcn`. `gcn` always has two."""
    loss: Literal["softmax", "bpr"] = "softmax"
    """The ranking loss: a sampled softmax, or Bayesian personalized ranking."""
    negatives: int = Field(default=256, ge=1, le=16_384)
    """Items drawn at each step for a user's own items to outrank."""
    temperature: float | None = Field(default=None, ge=0.01, le=10)
    """Divides the cosines in the ranking loss. By default it falls as the graph grows."""
    learning_rate: float = Field(default=0.05, gt=0, le=1)
    """Adam's step size."""
    ranking_penalty: NonNegativeFloat = 0.2
    """Weight decay under the ranking loss."""
    rating_penalty: NonNegativeFloat = 1
    """Weight decay under the squared error of ratings."""
    rating_weight: NonNegativeFloat = 0.5
    """In `gcn`, what one standard deviation of predicted rating adds to an item's ranking score."""
    max_steps: PositiveInt = 1000
    """The most passes over the edges before the final fit, if validation has not stopped them."""
    max_minutes: PositiveFloat | None = None
    """The most time for those passes, in each training. A result that it cuts short is not repeatable."""
    patience: PositiveInt = 3
    """Training stops after this many validations in a row without a gain."""
    checkpoint_seconds: NonNegativeFloat = 60
    """The least time between two checkpoints."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Seeds the first weights, the negatives and the choice of validation edges."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU where there is one."""
    memory_gb: PositiveFloat | None = None
    """A graph that needs more GiB is refused. By default half the driver's memory, or what a GPU has free."""
