"""Scores of new samples on existing components, and the data that components give back."""

from functools import partial

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.blocks import Tile
from expr_pca.core.svd.result import Pca
from expr_pca.core.types import Floats, Ints, Matrix

_CELLS = 2**20


def project(pca: Pca, x: Matrix, genes: Ints | None = None) -> tuple[Floats, Floats]:
    """Each sample's scores, and the share of the PCA's genes that it has a finite value for.

    `genes` gives each column's position among the PCA's genes, or −1; by default they are the same genes. An absent
    gene or a missing value is predicted from the sample's other genes through the components. Taking it as the
    mean instead would pull the sample towards the origin.
    """
    genes = np.arange(x.shape[1]) if genes is None else genes
    used = (genes >= 0) & pca.used[genes]
    loadings = np.where(used[:, None], pca.loadings[genes], 0)
    weights, mean = loadings / pca.scale[genes, None], pca.mean[genes]
    noise = (pca.total_variance - pca.variance.sum()) / max(int(pca.used.sum()) - pca.n_comps, 1)
    ridge = np.diag(np.maximum(noise / pca.variance, 1e-9))
    overlap = loadings.T @ loadings  # the identity, if no gene is absent

    with np.errstate(invalid="ignore"):
        sums = blocks.per_sample(lambda tile: tile.values @ weights[tile.cols], x, cells=_CELLS) - mean @ weights
    incomplete = ~np.isfinite(sums).all(axis=1)
    scores, known = _completed(np.where(incomplete[:, None], 0, sums), overlap, ridge), np.full(len(sums), used.sum())

    def with_gaps(tile: Tile) -> tuple[Floats, Ints]:
        gaps = ~np.isfinite(tile.values)
        partial_sums = np.where(gaps, 0, tile.values - mean) @ weights
        for row, lost in zip(partial_sums, (loadings[row] for row in gaps), strict=True):
            row[:] = _completed(row, overlap - lost.T @ lost, ridge)
        return partial_sums, (used & ~gaps).sum(axis=1)

    if incomplete.any():
        rows = x if incomplete.all() else x[np.flatnonzero(incomplete)]
        scores[incomplete], known[incomplete] = blocks.per_sample(with_gaps, rows, whole=True, cells=_CELLS)
    return scores, known / pca.used.sum()


def _completed(sums: Floats, overlap: Floats, ridge: Floats) -> Floats:
    """The known genes' part of the scores, plus what the others are expected to add under probabilistic PCA."""
    return sums + np.linalg.solve(overlap + ridge, sums.T).T @ (np.eye(len(overlap)) - overlap)


def reconstruct(pca: Pca, x: Matrix, k: int) -> tuple[Matrix, Floats, Floats]:
    """The rank-`k` approximation of `x` in its own units; and per sample, its squared error and known values."""
    left = np.column_stack([np.ones(len(pca.scores)), pca.scores[:, :k]])
    right = np.column_stack([pca.mean, pca.loadings[:, :k] * pca.scale[:, None]])
    approximate = partial(_product, left, right)

    def errors(tile: Tile) -> tuple[Floats, Floats]:
        difference = approximate(tile)
        difference -= tile.values
        gaps = np.isnan(difference)
        difference[gaps] = 0
        return np.einsum("ij,ij->i", difference, difference), gaps.shape[1] - np.count_nonzero(gaps, axis=1)

    values = blocks.transform(approximate, x, cells=_CELLS) if blocks.is_lazy(x) else left @ right.T
    return values, *blocks.per_sample(errors, x, cells=_CELLS // 4)


def _product(left: Floats, right: Floats, tile: Tile) -> Floats:
    return left[tile.rows] @ right[tile.cols].T
