"""How far a model's predicted ratings are from the held-out ones."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cobuy.engine.matrix import Matrix
from cobuy.engine.product import Product, score_pairs
from cobuy.models.model import ITEM_RATING_VECTORS, USER_RATING_VECTORS


def rating_errors(fitted: Mapping[str, Matrix], held: Matrix) -> dict[str, float]:
    """RMSE and MAE over the entries of `held`, or nothing if the model predicts no ratings.

    Every user counts: rating vectors are never zero, and give one without history about the item's mean.
    """
    if USER_RATING_VECTORS not in fitted:
        return {}
    predicted = score_pairs(Product(fitted[USER_RATING_VECTORS], fitted[ITEM_RATING_VECTORS].T), held)
    count, absolute, squared = predicted.map(_sums, held.blocks).reduce(np.add)
    return {"rmse": float(np.sqrt(squared / count)), "mae": float(absolute / count)} if count else {}


def _sums(predicted: NDArray, held: csr_array) -> NDArray:
    errors = (predicted.astype(np.float64) - held.data)[np.isfinite(held.data)]
    return np.array([len(errors), np.abs(errors).sum(), np.square(errors).sum()])
