"""Quantile normalisation (Bolstad and others 2003)."""

import numpy as np

from expr_pca.core.blocks import Tile, total, transform
from expr_pca.core.types import Floats, Matrix


def quantile_normalize(x: Matrix) -> Matrix:
    """Give every sample the mean distribution. Ties get the value of their mean rank; missing values stay missing."""
    n_genes = x.shape[1]

    def sum_sorted(tile: Tile) -> Floats:
        ordered = np.sort(np.ascontiguousarray(tile.values), axis=1)  # NaN sorts last
        for row in np.flatnonzero(np.isnan(ordered[:, -1])):
            ordered[row] = _stretch(ordered[row][~np.isnan(ordered[row])], n_genes)
        return ordered.sum(axis=0)

    target = total(sum_sorted, x, split="samples", whole=True) / x.shape[0]

    def kernel(tile: Tile) -> Floats:
        out = np.full(tile.values.shape, np.nan)
        for sample, result in zip(np.ascontiguousarray(tile.values), out, strict=True):
            missing = np.isnan(sample)
            n = n_genes - np.count_nonzero(missing)
            # Sorting is several times faster without NaN.
            order = np.argsort(sample if n == n_genes else np.where(missing, np.inf, sample))[:n]
            result[order] = _by_rank(sample[order], target)
        return out

    return transform(kernel, x, split="samples")


def _stretch(ordered: Floats, n: int) -> Floats:
    """`n` evenly spaced quantiles of sorted values."""
    return ordered if len(ordered) == n else _at(ordered, np.linspace(0, len(ordered) - 1, n))


def _at(ordered: Floats, ranks: Floats) -> Floats:
    """Interpolate at fractional ranks."""
    below = ranks.astype(np.intp)
    low = ordered[below]
    return low + (ranks - below) * (ordered[np.minimum(below + 1, len(ordered) - 1)] - low)


def _by_rank(ordered: Floats, target: Floats) -> Floats:
    """The target's value for each of one sample's sorted values."""
    values = _stretch(target, len(ordered))
    repeats = np.flatnonzero(ordered[1:] == ordered[:-1])  # i, where i + 1 ties with it
    if repeats.size == 0:
        return values
    opens = np.diff(repeats, prepend=-2) > 1
    first, last = repeats[opens], repeats[np.append(opens[1:], True)] + 1
    shared = _at(target, (first + last) / 2 * ((len(target) - 1) / (len(ordered) - 1)))
    values = values.copy()
    values[repeats] = np.repeat(shared, last - first)
    values[last] = shared
    return values
