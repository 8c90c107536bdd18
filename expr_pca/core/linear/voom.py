"""Precision weights for log-counts, from their mean-variance trend (Law, Chen, Shi and Smyth 2014)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.linear.fit import LinearFit
from expr_pca.core.linear.lowess import Curve, adaptive_span, lowess
from expr_pca.core.linear.zeros import ExactZeros
from expr_pca.core.normalize import quantile_normalize
from expr_pca.core.types import Floats, Matrix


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


def voom_weights(y: Matrix, fit: LinearFit, sizes: Floats, zeros: ExactZeros | None = None) -> tuple[Matrix, VoomTrend]:
    """The inverse of the variance that the trend predicts at each fitted count, from a first fit to log-CPM `y`.

    With exact `zeros`, which `fit` has discounted, each gene counts in the trend by the df that it has left.
    """
    offset = _log_millions(sizes)
    log_count, root_sd = fit.mean + offset.mean(), fit.variance**0.25
    if zeros:
        log_count[zeros.genes] = blocks.per_gene(_known_mean, zeros.blanked(y), whole=True) + offset.mean()
    seen = (log_count > -1 + 1e-9) & (root_sd > 0)  # a gene with no reads has half a read in every sample
    if np.count_nonzero(seen) < 2:
        raise NoTrendError
    curve = lowess(log_count[seen], root_sd[seen], adaptive_span(len(seen)), weights=fit.df[seen] if zeros else None)
    curve = Curve(curve.x, np.maximum(curve.y, root_sd[seen].min() / 2))  # a local line may overshoot past 0
    cells = partial(_weights, fit.effects, fit.basis.q, offset, curve)
    trend = VoomTrend(log_count[seen], root_sd[seen], curve)
    if blocks.is_lazy(y):
        return blocks.transform(lambda tile: cells(tile.rows, tile.cols), y), trend
    return _OnDemand(y.shape, cells), trend


def _log_cpm(offset: Floats, tile: blocks.Tile) -> Floats:
    out = tile.values + 0.5
    np.log2(out, out=out)
    out -= offset[tile.rows, None]
    return out


def _of_cells(kernel: blocks.Kernel, x: Matrix, rows: slice, cols: slice) -> Floats:
    return kernel(blocks.Tile(blocks.dense(x[rows, cols]), rows, cols))


def _weights(effects: Floats, q: Floats, offset: Floats, curve: Curve, rows: slice, cols: slice) -> Floats:
    # Gene by gene, successive values lie close together, which makes the interpolation's search short.
    fitted = effects[cols] @ q[rows].T
    fitted += offset[rows]
    out = curve.at(fitted)
    out *= out
    out *= out
    return np.reciprocal(out, out=out).T


def _known_mean(tile: blocks.Tile) -> Floats:
    return np.nansum(tile.values, axis=0) / np.maximum(np.isfinite(tile.values).sum(axis=0), 1)


def _log_millions(sizes: Floats) -> Floats:
    return np.log2((sizes + 1) / 1e6)
