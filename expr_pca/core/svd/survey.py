"""One pass over a matrix for each gene's mean and spread, and a fingerprint of its values."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.blocks import Tile
from expr_pca.core.types import Floats, Mask, Matrix

_CELLS = 2**19
_GOLDEN = (5**0.5 - 1) / 2
#: What a missing value counts as in the fingerprint.
_GAP = -np.pi


@dataclass(frozen=True, eq=False)
class Survey:
    """Per gene, over its known values."""

    count: Floats
    mean: Floats
    #: The sum of squares about the mean: exactly 0 for a constant gene, not finite for one with infinite values.
    squares: Floats
    #: Genes × 3: two weighted sums of the gene's values, and how far rounding to float32 could move them.
    fingerprint: Floats

    def take(self, genes: Mask) -> Survey:
        return Survey(*(column[genes] for column in vars(self).values()))


def probe(n: int) -> Floats:
    """Irregular weights of size 1 to 2, the same on every machine and NumPy release."""
    turns = np.arange(1.0, n + 1) ** 2 * _GOLDEN
    spread = 2 * (turns - np.floor(turns))
    return np.where(spread < 1, spread - 2, spread)


def survey(x: Matrix) -> Survey:
    n = x.shape[0]
    with np.errstate(invalid="ignore", over="ignore"):  # the caller reports infinite values
        if (sums := _complete_sums(x)) is None:
            sums, gaps, raw = blocks.per_gene(partial(_moments, _weights(n)), x, cells=_CELLS)
        else:
            gaps, raw = np.zeros(len(sums)), np.einsum("ij,ij->j", x, x)
        count = n - gaps
        mean = (sums[:, 0] - _GAP * gaps) / np.maximum(count, 1)
        squares = raw - count * mean**2
        cancelled = np.flatnonzero(squares < 1e-6 * raw)
    if cancelled.size:
        centre = mean[cancelled]
        first, second = blocks.per_gene(partial(_deviations, centre), x[:, cancelled], cells=_CELLS)
        mean[cancelled] += first / count[cancelled]
        squares[cancelled] = second - first**2 / count[cancelled]
        squares[squares < 1e-28 * raw] = 0
    return Survey(count, mean, squares, np.column_stack([sums, 5e-7 * np.sqrt(raw + gaps)]))


def matches(x: Matrix, fingerprint: Floats) -> bool:
    """Whether the matrix still has the values, in the order, that gave this fingerprint."""
    n = x.shape[0]
    weights = _weights(n)
    with np.errstate(invalid="ignore"):
        if (sums := _complete_sums(x)) is None:
            sums = blocks.per_gene(lambda tile: _sums(weights, tile)[0], x, cells=_CELLS)
        plain, probed, slack = fingerprint.T
        return bool(((np.abs(sums[:, 0] - plain) <= slack * np.sqrt(n)) & (np.abs(sums[:, 1] - probed) <= slack)).all())


def _weights(n: int) -> Floats:
    return np.stack([np.ones(n), probe(n)])


def _complete_sums(x: Matrix) -> Floats | None:
    """Genes × 2 weighted sums without tiles, if the matrix allows it and has no gaps."""
    if not blocks.is_plain(x) or np.isnan(x[:, :64]).any():
        return None
    sums = np.array([weights @ x for weights in _weights(len(x))])  # quicker than one product with both
    return None if np.isnan(sums[0]).any() else sums.T


def _sums(weights: Floats, tile: Tile) -> tuple[Floats, np.ndarray | None]:
    """Genes × 2 weighted sums, and where the tile's gaps are if it has any."""
    weights = weights[:, tile.rows]
    sums = weights @ tile.values
    if not np.isnan(sums[0]).any():
        return sums.T, None
    gaps = np.isnan(tile.values)
    return (weights @ np.where(gaps, _GAP, tile.values)).T, gaps


def _moments(weights: Floats, tile: Tile) -> tuple[Floats, Floats, Floats]:
    sums, gaps = _sums(weights, tile)
    known = tile.values if gaps is None else np.where(gaps, 0, tile.values)
    n_gaps = np.zeros(len(sums)) if gaps is None else gaps.sum(axis=0, dtype=np.float64)
    return sums, n_gaps, np.einsum("ij,ij->j", known, known)


def _deviations(centre: Floats, tile: Tile) -> tuple[Floats, Floats]:
    deviations = tile.values - centre[tile.cols]
    return np.nansum(deviations, axis=0), np.nansum(deviations**2, axis=0)
