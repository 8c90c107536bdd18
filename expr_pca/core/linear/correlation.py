"""The correlation between samples of one subject, by REML for each gene (Smyth, Michaud and Scott 2005)."""

from collections.abc import Callable

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.linear.fit import LinearFit
from expr_pca.core.linear.normal import Groups
from expr_pca.core.linear.robust import trimmed_mean
from expr_pca.core.linear.stacks import Factors
from expr_pca.core.types import Floats, Matrix

_MARGIN = 0.01  # each gene's correlation stays this far inside what is possible
_TRIM = 0.15
_GRID, _REFINEMENTS = 8, 14
_GOLDEN = (np.sqrt(5) - 1) / 2


def consensus_correlation(y: Matrix, fit: LinearFit, subjects: Groups, weights: Matrix | None = None) -> float:
    """The trimmed mean, on the atanh scale, of the genes' correlations; NaN if no gene has one.

    `fit` is the fit of `y` under these `weights` and its own sample weights, with no blocking.
    """
    correlations = gene_correlations(y, fit, subjects, weights)
    known = correlations[~np.isnan(correlations)]
    return float(np.tanh(trimmed_mean(np.arctanh(known), _TRIM))) if len(known) else np.nan


def gene_correlations(y: Matrix, fit: LinearFit, subjects: Groups, weights: Matrix | None = None) -> Floats:
    largest = np.bincount(subjects.codes).max()
    if largest < 2:
        return np.full(y.shape[1], np.nan)
    # The search is over the log ratio of the variance between the largest subjects to that within them.
    limits = np.array([min(_MARGIN - 1 / (largest - 1), 0), 1 - _MARGIN])
    low, high = np.log1p(largest * limits / (1 - limits))

    def kernel(tile: blocks.Tile, w: Floats | None = None) -> Floats:
        residuals = tile.values - fit.fitted(tile.rows, tile.cols)
        root = np.isfinite(residuals) * (1.0 if w is None else np.sqrt(w))
        if fit.sample_weights is not None:
            root *= np.sqrt(fit.sample_weights)[:, None]
        residuals = np.where(root > 0, residuals, 0) * root
        deviance, informative = _deviance(fit.basis.q, subjects, residuals, root, fit.df[tile.cols])
        ratio = np.expm1(_minimum(lambda u: deviance(np.expm1(u) / largest), low, high, len(informative))) / largest
        return np.where(informative & (fit.rss[tile.cols] > 0), ratio / (1 + ratio), np.nan)

    n, rank = fit.basis.q.shape
    cells = n * max(2**20 // max((rank + 1) * max(rank + 1, subjects.size), 2 * n), 1)
    return blocks.per_gene(kernel, *((y,) if weights is None else (y, weights)), whole=True, cells=cells)


def _deviance(
    q: Floats, subjects: Groups, residuals: Floats, root: Floats, df: Floats
) -> tuple[Callable[[Floats], Floats], np.ndarray]:
    """Each gene's REML deviance as a function of its subject variance over its residual variance.

    With that ratio γ, a subject of m samples has the inverse covariance I − γ 11ᵀ / (1 + m γ). So all that is needed
    of the data is the cross-products of [design, residuals], and those of their subject sums for each size m.
    """
    n_genes = root.shape[1]
    present = subjects.sums((root > 0).astype(np.float64)).T  # genes × subjects
    sums = np.concatenate([subjects.weighted_sums(root, q), subjects.sums(residuals).T[:, :, None]], axis=2)
    sizes = np.flatnonzero(np.bincount(present.astype(np.intp).ravel(), minlength=2)[1:]) + 1
    alike = [present == size for size in sizes]
    between = np.zeros((len(sizes), sums.shape[2], sums.shape[2], n_genes))
    for products, chosen in zip(between, alike, strict=True):
        some = chosen.any(axis=0)
        products[:] = ((sums[:, some] * chosen[:, some, None]).transpose(0, 2, 1) @ sums[:, some]).transpose(1, 2, 0)
    counts = np.array([chosen.sum(axis=1) for chosen in alike]).reshape(-1, n_genes)
    within = np.zeros(between.shape[1:])  # the residuals are orthogonal to the design
    within[:-1, :-1] = np.array([(q.T * column) @ root**2 for column in q.T])
    within[-1, -1] = np.einsum("ig,ig->g", residuals, residuals)

    def deviance(ratio: Floats) -> Floats:
        inflation = 1 + sizes[:, None] * ratio
        products = within - np.einsum("mg,mijg->ijg", ratio / inflation, between)
        factors = Factors.of(products[:-1, :-1])
        z = factors.whiten(products[:-1, -1:])[:, 0]
        rss = np.maximum(products[-1, -1] - np.einsum("ig,ig->g", z, z), np.finfo(float).tiny)
        return np.einsum("mg,mg->g", counts, np.log(inflation)) + factors.log_determinant() + df * np.log(rss)

    n_values, n_subjects = sizes @ counts, counts.sum(axis=0)
    return deviance, (n_values > q.shape[1] + 2) & (n_subjects > 1) & (n_subjects < n_values - 1)


def _minimum(function: Callable[[Floats], Floats], low: float, high: float, n: int) -> Floats:
    """Where each of n functions is least: a coarse grid, then golden sections. NaN for one that is flat."""
    grid = np.linspace(low, high, _GRID)
    values = np.array([function(np.full(n, point)) for point in grid])
    best = values.argmin(axis=0)
    a, b = grid[np.maximum(best - 1, 0)], grid[np.minimum(best + 1, _GRID - 1)]
    x = b + _GOLDEN * (a - b)  # throughout, x is the inner point nearer to a, which may be either end
    at_x = function(x)
    for _ in range(_REFINEMENTS):
        at_trial = function(trial := a + b - x)
        better = at_trial < at_x
        a, b = np.where(better, x, trial), np.where(better, b, a)
        x, at_x = np.where(better, trial, x), np.minimum(at_trial, at_x)
    return np.where(np.ptp(values, axis=0) > 1e-6, x, np.nan)
