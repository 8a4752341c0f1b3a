"""What the engine should give, by dense NumPy and one entry at a time."""

import numpy as np


def sums(a, b, measure="dot"):
    a, b = a.astype(float), b.astype(float)
    return a @ b if measure in ("dot", "cosine") else np.minimum(a[:, :, None], b[None]).sum(axis=1)


def scores(a, b, measure="dot", shrink=0):
    a, b = a.astype(float), b.astype(float)
    divisor = {
        "dot": lambda: 1,
        "count": lambda: 1,
        "jaccard": lambda: np.maximum(a[:, :, None], b[None]).sum(axis=1),
        "dice": lambda: (a.sum(axis=1)[:, None] + b.sum(axis=0)) / 2,
        "cosine": lambda: np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=0)),
    }[measure]()
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(sums(a, b, measure) / (divisor + shrink))


def ranking(matrix, k, allowed=None):
    """Each row's best (column, score) pairs. By default only positive scores count."""
    matrix = matrix.astype(np.float32)
    allowed = matrix > 0 if allowed is None else allowed
    rows = [[(j, row[j]) for j in np.flatnonzero(ok)] for row, ok in zip(matrix, allowed, strict=True)]
    return [sorted(row, key=lambda entry: (-entry[1], entry[0]))[:k] for row in rows]


def listed(block):
    return [
        list(zip(block.indices[start:stop], block.data[start:stop], strict=True))
        for start, stop in zip(block.indptr[:-1], block.indptr[1:], strict=True)
    ]


def random_matrix(rng, shape, density, values=(1,)):
    return (rng.random(shape) < density) * rng.choice(values, shape).astype(np.float32)
