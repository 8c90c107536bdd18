"""Whether scores fall into two groups with a gap between them."""

import numpy as np

from expr_pca.core.covariate import Covariate
from expr_pca.core.types import Floats

#: The chance that scores from one normal distribution are said to split.
_FALSE_SPLITS = 0.003


def separated(scores: Floats, column: Covariate) -> int | None:
    """A level whose scores all lie to one side of all the others', with room to spare."""
    sizes = np.bincount(column.values[column.known])
    for level in np.flatnonzero((sizes >= 2) & (sizes <= sizes.sum() - 2) & (sizes >= sizes.sum() / 20)):
        inside, outside = scores[column.values == level], scores[column.known & (column.values != level)]
        gap = max(inside.min() - outside.max(), outside.min() - inside.max())
        if gap > 0 and gap >= 0.1 * abs(inside.mean() - outside.mean()):
            return int(level)
    return None


def widest_gap(ranked: Floats) -> tuple[Floats, Floats]:
    """For scores sorted on the last axis: the widest nearly empty stretch, in SDs of its sides, and its middle."""
    n = ranked.shape[-1]
    side, across = max(2, n // 20), max(1, n // 100)
    below = np.arange(side, n - side - across + 2)
    if not len(below):
        return np.zeros(ranked.shape[:-1]), np.zeros(ranked.shape[:-1])
    centred = ranked - ranked.mean(axis=-1, keepdims=True)
    between = np.cumsum(centred, axis=-1)[..., below - 1] ** 2 * n / (below * (n - below))
    squares = np.sum(centred**2, axis=-1, keepdims=True)
    low, high = ranked[..., below - 1], ranked[..., below - 1 + across]
    gaps = (high - low) / np.sqrt(np.maximum(squares - between, 1e-12 * squares) / (n - 2))
    return gaps.max(axis=-1), np.take_along_axis((low + high) / 2, gaps.argmax(axis=-1)[..., None], -1)[..., 0]


def chance_gap(n: int, df: int, seed: int) -> float:
    """The gap that normal scores seldom reach, and at least one SD. Few residual df make gaps as few samples do."""
    if df < 5:
        return np.inf
    if min(n, df + 1) > 100:
        return 1.0
    draws = np.sort(np.random.default_rng(seed).standard_normal((2000, min(n, df + 1))))
    return max(float(np.quantile(widest_gap(draws)[0], 1 - _FALSE_SPLITS)), 1.0)
