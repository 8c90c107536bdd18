"""Precision weights for log-counts, from their mean-variance trend (Law, Chen, Shi and Smyth 2014)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.groups import Groups
from expr_pca.core.linear.fit import LinearFit
from expr_pca.core.linear.lowess import Curve, adaptive_span, lowess
from expr_pca.core.linear.zeros import ExactZeros
from expr_pca.core.normalize import quantile_normalize
from expr_pca.core.types import Floats, Ints, Matrix

#: No reads count as half a read, whose log is −1.
_NO_READS = -1 + 1e-9


class NoTrendError(ValueError):
    """Fewer than two genes have counts that vary."""


@dataclass(frozen=True, eq=False, repr=False)
class VoomTrend:
    """The genes' mean log2 counts, the square roots of their residual SDs, and the curve through them."""

    x: Floats
    y: Floats
    curve: Curve


@dataclass(frozen=True, eq=False, repr=False)
class _OnDemand:
    """A matrix whose cells are worked out whenever `[rows, columns]` are asked for, so that it takes no memory."""

    shape: tuple[int, int]
    cells: Callable[[Any, Any], Floats]

    def __getitem__(self, index: tuple[Any, Any]) -> Floats:
        return self.cells(*index)


def voom_log_cpm(counts: Matrix, sizes: Floats, *, quantile: bool = False) -> Matrix:
    """Log2 counts per million of effective library `sizes`, after adding half a read. It is for walking in tiles."""
    kernel = partial(_log_cpm, _log_millions(sizes))
    if quantile:
        return quantile_normalize(blocks.transform(kernel, counts))
    if blocks.is_lazy(counts):
        return blocks.transform(kernel, counts)
    return _OnDemand(counts.shape, partial(_of_cells, kernel, blocks.sliceable(counts)))


def voom_weights(
    y: Matrix, fit: LinearFit, sizes: Floats, zeros: ExactZeros | None = None, subjects: Groups | None = None
) -> tuple[Matrix, VoomTrend]:
    """The inverse of the variance that the trend predicts at each fitted count, from a first fit to log-CPM `y`.

    With exact `zeros`, which `fit` has discounted, each gene counts in the trend by the df that it has left. With
    random `subjects`, the trend is of the variance within them, and a fitted count includes its subject's effect.
    """
    offset = _log_millions(sizes)
    log_count, variance, df, effects = fit.mean + offset.mean(), fit.variance, fit.df if zeros else None, None
    if zeros:
        log_count[zeros.genes] = blocks.per_gene(_known_mean, zeros.blanked(y), whole=True) + offset.mean()
    if subjects:
        by_subject, variance, df = blocks.per_gene(partial(_within, subjects, fit, offset), y, whole=True)
        effects = by_subject, subjects.codes
    root_sd = variance**0.25
    seen = (log_count > _NO_READS) & (root_sd > 0)
    if np.count_nonzero(seen) < 2:
        raise NoTrendError
    curve = lowess(log_count[seen], root_sd[seen], adaptive_span(len(seen)), weights=None if df is None else df[seen])
    curve = Curve(curve.x, np.maximum(curve.y, root_sd[seen].min() / 2))  # a local line may overshoot past 0
    cells = _Weights(fit.effects, fit.basis.q, effects, offset, curve)
    trend = VoomTrend(log_count[seen], root_sd[seen], curve)
    if blocks.is_lazy(y):
        return blocks.transform(lambda tile: cells(tile.rows, tile.cols), y), trend
    return _OnDemand(y.shape, cells), trend


def _within(subjects: Groups, fit: LinearFit, offset: Floats, tile: blocks.Tile) -> tuple[Floats, Floats, Floats]:
    """Genes × subjects predicted effects; and the variance within the subjects that have reads, with its df.

    These come from moments of the residuals, which is close enough for weights.
    """
    residuals, sizes = fit.residuals(tile), np.bincount(subjects.codes)[:, None]
    means = subjects.means(residuals)
    has_reads = subjects.sums((tile.values + offset[:, None] > _NO_READS).astype(np.float64)) > 0
    squares = subjects.sums((residuals - means[subjects.codes]) ** 2)
    df = np.sum(has_reads * (sizes - 1.0), axis=0)
    within = np.sum(has_reads * squares, axis=0) / np.maximum(df, 1)
    between = np.maximum(np.nan_to_num(fit.variance[tile.cols]) - within, 0)
    return (means * between / np.maximum(between + within / sizes, 1e-300)).T, within, df


@dataclass(frozen=True, eq=False, repr=False)
class _Weights:
    effects: Floats
    q: Floats
    #: Genes × subjects effects, and each sample's subject.
    subjects: tuple[Floats, Ints] | None
    offset: Floats
    curve: Curve

    def __call__(self, rows: slice, cols: slice) -> Floats:
        # Gene by gene, successive values lie close together, which makes the interpolation's search short.
        fitted = self.effects[cols] @ self.q[rows].T
        fitted += self.offset[rows]
        if self.subjects:
            by_subject, codes = self.subjects
            fitted += by_subject[cols][:, codes[rows]]
        out = self.curve.at(fitted)
        out *= out
        out *= out
        return np.reciprocal(out, out=out).T


def _log_cpm(offset: Floats, tile: blocks.Tile) -> Floats:
    out = tile.values + 0.5
    np.log2(out, out=out)
    out -= offset[tile.rows, None]
    return out


def _of_cells(kernel: blocks.Kernel, x: Matrix, rows: slice, cols: slice) -> Floats:
    return kernel(blocks.Tile(blocks.dense(x[rows, cols]), rows, cols))


def _known_mean(tile: blocks.Tile) -> Floats:
    return np.nansum(tile.values, axis=0) / np.maximum(np.isfinite(tile.values).sum(axis=0), 1)


def _log_millions(sizes: Floats) -> Floats:
    return np.log2((sizes + 1) / 1e6)
