"""Each gene's normal equations under weights, missing values and blocking, kept in little memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.groups import Groups
from expr_pca.core.linear.stacks import Factors
from expr_pca.core.types import Floats

#: The most cells in the stack of matrices that is solved at a time.
_STACK_CELLS = 2**19
#: Past this rank, the products of all pairs of columns take too much memory to keep.
_WIDE = 150


@dataclass(frozen=True, eq=False)
class Blocking:
    """Samples of one subject share a correlation (Smyth, Michaud and Scott 2005)."""

    subjects: Groups
    correlation: float

    def shrinkage(self, weights: Floats) -> Floats:
        """Subjects × genes g, where a subject's inverse correlation matrix is (I − g 11ᵀ) / (1 − correlation)."""
        present = self.subjects.sums((weights > 0).astype(np.float64))
        return self.correlation / (1 + np.maximum(present - 1, 0) * self.correlation)

    def decorrelate(self, values: Floats, weights: Floats) -> Floats:
        """Each gene's inverse covariance matrix times its values (samples × genes)."""
        root = np.sqrt(weights)
        scaled = root * values
        shared = self.shrinkage(weights) * self.subjects.sums(scaled)
        return root * (scaled - shared[self.subjects.codes]) / (1 - self.correlation)


def cross_products(q: Floats, weights: Floats) -> Floats:
    """Rank × rank × genes: qᵀWq for a few genes' weights (samples × genes)."""
    return np.array([(q.T * column) @ weights for column in q.T])


class NormalEquations:
    """Turns weights into *moments*, which add up over samples, and moments into the matrices qᵀWq.

    A gene's moments are the entries of its matrix or, if those are more, its total weight on each distinct row of
    the design. So they never outgrow the data, however wide the design.
    """

    def __init__(self, design: Floats, q: Floats, blocking: Blocking | None = None) -> None:
        self.blocking = blocking
        self.q = q
        self._upper = np.triu_indices(q.shape[1])
        self._entry = np.empty((q.shape[1],) * 2, dtype=np.intp)
        self._entry[self._upper] = self._entry.T[self._upper] = np.arange(len(self._upper[0]))
        first = codes = np.arange(len(q))
        if blocking is None:
            _, first, codes = np.unique(design, axis=0, return_index=True, return_inverse=True)
        self._alike = Groups(codes.ravel()) if blocking or len(first) < len(self._upper[0]) else None
        self._rows = q[first] if self._alike else q
        self._products = self._pairs(self._rows) if self._alike and q.shape[1] <= _WIDE else None

    def _pairs(self, rows: Floats) -> Floats:
        return rows.T[self._upper[0]] * rows.T[self._upper[1]]

    def moments(self, weights: Floats, rows: slice) -> Floats:
        """Genes × moments, from the weights (samples × genes) of some rows."""
        return (self._alike.sums(weights, rows) if self._alike else self._pairs(self.q[rows]) @ weights).T

    def matrices(self, moments: Floats) -> Floats:
        """Rank × rank × genes, from moments × genes."""
        if self._alike and self._products is None:
            stack = cross_products(self._rows, moments)
        else:
            stack = (moments if self._products is None else self._products @ moments)[self._entry]
        if self.blocking:
            sums = self.blocking.subjects.weighted_sums(np.sqrt(moments), self.q)
            shared = (sums * self.blocking.shrinkage(moments).T[:, :, None]).transpose(0, 2, 1) @ sums
            stack = (stack - shared.transpose(1, 2, 0)) / (1 - self.blocking.correlation)
        return stack

    def solve(self, kernel: Callable[[Factors, slice], Any], moments: Floats, within: Floats | None = None) -> Any:
        """Collect `kernel(factors, genes)` over blocks of genes, in the model or in a subspace of it (rank × k)."""

        def run(tile: blocks.Tile) -> Any:
            stack = self.matrices(np.ascontiguousarray(tile.values))
            if within is not None:
                stack = within.T @ np.tensordot(within.T, stack, axes=1)
            return kernel(Factors.of(stack), tile.cols)

        rank = self.q.shape[1]
        per_gene = rank * max(rank, self.blocking.subjects.size if self.blocking else 0, 8)
        room = min(max(len(self.q) * len(moments) // 8, 2**16, 128 * per_gene), _STACK_CELLS)
        return blocks.per_gene(run, moments.T, cells=room // max(per_gene, 1) * moments.shape[1])
