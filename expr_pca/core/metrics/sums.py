"""Sums over each sample's genes: how its reads are shared out, and how they lean on gene length."""

from dataclasses import dataclass

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.types import Floats, Ints, Mask, Matrix

TOP_GENES = 50


@dataclass(frozen=True, eq=False)
class Unlogged:
    """A matrix that is read on the unlogged scale, with missing and negative values as 0."""

    x: Matrix
    #: What was added before log2 was taken; None if it was not taken.
    added: float | None = None

    def of(self, values: Floats) -> Floats:
        return np.fmax(values if self.added is None else np.exp2(values) - self.added, 0)


@dataclass(frozen=True, eq=False)
class SampleSums:
    total: Floats
    detected: Floats
    #: Of each sample's own `TOP_GENES` highest.
    top: Floats
    #: Samples × the genes that were asked for.
    chosen: Floats


def sample_sums(values: Unlogged, genes: Ints) -> SampleSums:
    def sums(tile: blocks.Tile) -> tuple[Floats, Floats, Floats, Floats]:
        unlogged = np.ascontiguousarray(values.of(tile.values))
        total, detected, chosen = unlogged.sum(axis=1), np.count_nonzero(unlogged, axis=1), unlogged[:, genes]
        first = max(unlogged.shape[1] - TOP_GENES, 0)
        unlogged.partition(first, axis=1)
        return total, detected.astype(np.float64), unlogged[:, first:].sum(axis=1), chosen

    return SampleSums(*blocks.per_sample(sums, values.x, whole=True))


def gene_means(x: Matrix) -> Floats:
    """Over the values that each gene has; NaN if it has none."""

    def sums(tile: blocks.Tile) -> tuple[Floats, Floats]:
        total = tile.values.sum(axis=0)
        if np.isfinite(total).all():
            return total, np.full(len(total), float(len(tile.values)))
        known = np.isfinite(tile.values)
        return np.where(known, tile.values, 0).sum(axis=0), known.sum(axis=0, dtype=np.float64)

    total, n = blocks.per_gene(sums, x)
    return total / np.where(n > 0, n, np.nan)


def _centred(tile: blocks.Tile, means: Floats) -> Floats:
    centred = tile.values - means[tile.cols]
    centred[~np.isfinite(centred)] = 0
    return centred


def sample_slopes(x: Matrix, means: Floats, feature: Floats, genes: Mask) -> Floats:
    """The slope of each sample's deviations from the genes' means on a feature of the genes, given their means.

    Low counts shift with depth, and length goes with expression, so a plain slope would follow depth.
    """
    q = orthonormal(np.column_stack([np.ones(genes.sum()), means[genes]]))
    weights = np.zeros(len(genes))
    weights[genes] = feature[genes] - q @ (q.T @ feature[genes])
    weights /= weights @ weights

    def slopes(tile: blocks.Tile) -> Floats:
        placed = np.zeros(x.shape[0])
        placed[tile.rows] = _centred(tile, means) @ weights[tile.cols]
        return placed

    return blocks.total(slopes, x, split="genes")


def gene_slopes(x: Matrix, means: Floats, scores: Floats) -> Floats:
    """Genes × k: each gene's slope on each of samples × k centred scores. A missing value counts as the gene's mean."""
    weights = scores / np.sum(scores**2, axis=0)
    return blocks.per_gene(lambda tile: _centred(tile, means).T @ weights[tile.rows], x)
