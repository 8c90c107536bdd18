"""Zero counts that a design fits exactly, and that so say nothing of a gene's variance (Lun and Smyth 2017)."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.linear.normal import NormalEquations
from expr_pca.core.linear.stacks import Factors
from expr_pca.core.types import Floats, Ints, Mask, Matrix

_MAX_STEPS = 25
#: In each step, the log of a fitted count that is bound for 0 falls by 1 or more, and any other soon stands still.
_FALLING, _STILL = 0.9, 0.05


@dataclass(frozen=True, eq=False, repr=False)
class ExactZeros:
    """False if there are none."""

    #: Samples × genes, sparse by column.
    mask: Any

    @property
    def genes(self) -> Ints:
        """Those that have any."""
        return np.flatnonzero(np.diff(self.mask.indptr))

    def __bool__(self) -> bool:
        return bool(self.mask.nnz)

    def take(self, genes: Ints) -> ExactZeros:
        return ExactZeros(self.mask[:, genes])

    def blanked(self, y: Matrix) -> Matrix:
        """The values of `genes`, missing at the zeros."""
        return blank(y[:, self.genes], self.mask[:, self.genes])


def blank(y: Matrix, mask: Any) -> Matrix:
    """y with NaN where the sparse mask is set."""
    whole = y if blocks.is_lazy(y) else blocks.dense(y[:, :])
    return blocks.transform(lambda tile: np.where(mask[tile.rows, tile.cols].toarray(), np.nan, tile.values), whole)


def exact_zeros(counts: Matrix, design: Floats) -> ExactZeros:
    """The zeros to which a Poisson regression would fit 0, as those of a group in which a gene has no reads."""
    from scipy.sparse import csc_array

    q = orthonormal(design)
    leverage = np.einsum("ik,ik->i", q, q)
    # The other samples can lose a direction of the design only if the zeros' leverages add up to 1.
    held = blocks.per_gene(lambda tile: leverage[tile.rows] @ (tile.values == 0), counts)
    genes = np.flatnonzero(held > 1 - 1e-8)
    if not len(genes):
        return ExactZeros(csc_array(counts.shape, dtype=bool))
    kernel = partial(_find, NormalEquations(design, q))
    column, row = np.nonzero(blocks.per_gene(kernel, blocks.take_genes(counts, genes), whole=True))
    return ExactZeros(csc_array((np.ones(len(row), dtype=bool), (row, genes[column])), shape=counts.shape))


def _find(equations: NormalEquations, tile: blocks.Tile) -> Mask:
    """Genes × samples. The answer depends only on where the zeros are, so each pattern is worked out once."""
    packed = np.ascontiguousarray(np.packbits(tile.values.T > 0, axis=1))
    _, first, which = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    seen = (tile.values[:, first] > 0).astype(np.float64)
    rank = equations.solve(lambda factors, _: factors.rank, equations.moments(seen, slice(None)))
    exact = np.zeros(seen.shape, dtype=bool)
    if len(short := np.flatnonzero(rank < equations.q.shape[1])):
        exact[:, short] = _vanishing(equations, seen[:, short])
    return exact.T[which]


def _vanishing(equations: NormalEquations, seen: Floats) -> Mask:
    """Samples × patterns: the fitted values that Newton's method for a Poisson regression of 0s and 1s drives to 0."""
    q, log_fitted = equations.q, np.zeros(seen.shape)
    falling, active = np.zeros(seen.shape, dtype=bool), np.arange(seen.shape[1])
    for _ in range(_MAX_STEPS):
        fitted = np.exp(log_fitted[:, active])
        solve = partial(_solve, q.T @ (seen[:, active] - fitted))
        step = q @ equations.solve(solve, equations.moments(fitted, slice(None))).T
        log_fitted[:, active] += step
        falling[:, active] = (step < -_FALLING) & (seen[:, active] == 0)
        active = active[~(falling[:, active] | (np.abs(step) < _STILL)).all(axis=0)]
        if not len(active):
            break
    return falling


def _solve(scores: Floats, factors: Factors, patterns: slice) -> Floats:
    return factors.solve(scores[:, patterns]).T
