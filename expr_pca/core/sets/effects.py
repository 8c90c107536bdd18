"""Each gene's data as independent effects of equal variance: one for a contrast, and one for each residual df.

The effects of different genes share their axes, so their sums over a set carry the genes' correlation (Langsrud 2005;
Wu and others 2010). The axes are those of a Householder QR with the contrast as its last column, as in limma.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.linear.basis import Basis
from expr_pca.core.linear.weighting import Weighted
from expr_pca.core.sets.membership import Membership
from expr_pca.core.types import Floats, Ints

#: Columns of workspace for LAPACK's blocked code.
_WORKSPACE = 64

#: From genes × (1 + df) effects and the genes' positions to what is summed over each set.
type Standardise = Callable[[Floats, Ints], Floats]


@dataclass(frozen=True, eq=False)
class Effects:
    data: Weighted
    design: Floats
    contrast: Floats

    @cached_property
    def columns(self) -> Floats:
        """The design at full rank, with the contrast as the coefficient of its last column."""
        used = np.flatnonzero(self.contrast)
        if len(used) == 1:
            others = np.delete(self.design, used, axis=1)
        else:
            others = self.design @ np.linalg.qr(self.contrast[:, None], mode="complete")[0][:, 1:]
        if Basis.of(others).rank < others.shape[1]:
            others = Basis.of(others).q
        return np.column_stack([others, self.design @ self.contrast])

    @property
    def df(self) -> int:
        return self.columns.shape[0] - self.columns.shape[1]

    def set_means(self, sets: Membership, standardise: Standardise) -> Floats:
        """Sets × (1 + df): the mean of each set's standardised effects."""
        genes = sets.in_any()
        by_gene = sets.take_genes(genes).matrix.tocsc()
        matrices = [blocks.take_genes(x, genes) for x in (self.data.y, self.data.weights) if x is not None]

        def sums(tile: blocks.Tile, weights: Floats | None = None) -> Floats:
            return by_gene[:, tile.cols] @ standardise(self._of(tile.values, weights), genes[tile.cols])

        has_own_axes = self.data.weights is not None
        cells = blocks.TILE_CELLS * 4 // (self.columns.shape[1] if has_own_axes else 1)
        return blocks.total(sums, *matrices, split="genes", whole=True, cells=cells) / sets.sizes[:, None]

    @cached_property
    def _root_weights(self) -> Floats:
        weights = self.data.sample_weights
        return np.ones(len(self.design)) if weights is None else np.sqrt(weights)

    @cached_property
    def _whitener(self) -> Floats | None:
        if (blocking := self.data.blocking) is None:
            return None
        codes = blocking.subjects.codes
        correlation = np.where(codes[:, None] == codes, blocking.correlation, 0.0)
        np.fill_diagonal(correlation, 1)
        return np.linalg.inv(np.linalg.cholesky(correlation))

    def _of(self, y: Floats, weights: Floats | None) -> Floats:
        """Genes × (1 + df) effects of a samples × genes tile."""
        known = np.isfinite(y) if weights is None else np.isfinite(y) & (weights > 0)
        if weights is None and known.all():
            return self._rotated(y.T, self._root_weights[None])
        roots = np.sqrt(known if weights is None else known * weights, dtype=np.float64).T * self._root_weights
        effects = self._rotated(np.where(known, y, 0).T, roots)
        # A gene with gaps spreads fewer df over the same axes.
        own_df = np.maximum(self.df - (~known).sum(axis=0), 1)
        effects[:, 1:] *= np.sqrt(self.df / own_df)[:, None]
        return effects

    def _rotated(self, y: Floats, roots: Floats) -> Floats:
        """For genes × samples values, and the roots of their weights: a row for each gene, or one for all."""
        y, designs = y * roots, roots[:, None, :] * self.columns.T
        if self._whitener is not None:
            y, designs = y @ self._whitener.T, designs @ self._whitener.T
        # Adding 0 turns −0 into 0, whose sign would choose the other reflection.
        reflectors, scales = np.linalg.qr(designs.transpose(0, 2, 1) + 0.0, mode="raw")
        last = self.columns.shape[1] - 1
        sign = np.sign(reflectors[:, last, last])
        effects = _reflected(y, reflectors, scales)[:, last:]
        effects[:, 0] *= sign
        return effects


def _reflected(y: Floats, reflectors: Floats, scales: Floats) -> Floats:
    """Qᵀy for each row of y, from LAPACK's reflections: a stack with some for each row, or for all. It spends both."""
    if len(reflectors) == 1:
        from scipy.linalg.lapack import dormqr

        return dormqr("L", "T", reflectors[0].T, scales[0], y.T, lwork=_WORKSPACE * len(y), overwrite_c=True)[0].T
    y = np.ascontiguousarray(y)
    for j in range(scales.shape[1]):
        reflectors[:, j, j] = 1
        vector, rest = reflectors[:, j, j:], y[:, j:]
        rest -= (scales[:, j] * np.vecdot(vector, rest))[:, None] * vector
    return y
