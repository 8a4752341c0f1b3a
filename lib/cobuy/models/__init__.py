"""The recommenders: one class each."""

from cobuy.models.model import Model
from cobuy.models.registry import MODELS, model_of

__all__ = ["MODELS", "Model", "model_of"]
