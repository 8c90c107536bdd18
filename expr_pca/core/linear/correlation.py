"""The correlation between samples of one subject, by REML for each gene (Smyth, Michaud and Scott 2005)."""

from collections.abc import Callable

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.groups import Groups
from expr_pca.core.linear.fit import LinearFit
from expr_pca.core.linear.normal import cross_products
from expr_pca.core.linear.robust import trimmed_mean
from expr_pca.core.linear.stacks import Factors
from expr_pca.core.types import Floats, Matrix

_MARGIN = 0.01  # each gene's correlation stays this far inside what is possible
_TRIM = 0.15
_FIRST_STEP, _REFINEMENTS = 0.2, 13
_GOLDEN = (np.sqrt(5) - 1) / 2


def consensus_correlation(y: Matrix, fit: LinearFit, subjects: Groups, weights: Matrix | None = None) -> float:
    """The trimmed mean, on the atanh scale, of the genes' correlations; NaN if no gene has one.

    `fit` is the fit of `y` under these `weights` and its own sample weights, with no blocking.
    """
    correlations = gene_correlations(y, fit, subjects, weights)
    known = correlations[~np.isnan(correlations)]
    return float(np.tanh(trimmed_mean(np.arctanh(known), _TRIM))) if len(known) else np.nan


def gene_correlations(y: Matrix, fit: LinearFit, subjects: Groups, weights: Matrix | None = None) -> Floats:
    """Each gene's correlation, at the peak of its likelihood that is nearest to the moment estimate."""
    largest = int(np.bincount(subjects.codes).max())
    if largest < 2:
        return np.full(y.shape[1], np.nan)
    # The search is over the log ratio of the variance between the largest subjects to that within them.
    limits = np.array([min(_MARGIN - 1 / (largest - 1), 0), 1 - _MARGIN])
    low, high = np.log1p(largest * limits / (1 - limits))

    def kernel(tile: blocks.Tile, w: Floats | None = None) -> Floats:
        residuals = fit.residuals(tile)
        root = np.isfinite(residuals) * (1.0 if w is None else np.sqrt(w))
        if fit.sample_weights is not None:
            root *= np.sqrt(fit.sample_weights)[:, None]
        model = _MixedModel(fit.basis.q, subjects, np.where(root > 0, residuals, 0) * root, root, fit.df[tile.cols])
        guess = np.where(fit.rss[tile.cols] > 0, model.by_moments(), np.nan)
        start = np.log(np.clip(1 + largest * np.nan_to_num(guess), np.exp(low), np.exp(high)))
        ratio = np.expm1(_descend(lambda u: model.deviance(np.expm1(u) / largest), start, low, high)) / largest
        return np.where(np.isnan(guess), np.nan, ratio / (1 + ratio))

    n, rank = fit.basis.q.shape
    room = min(max(n * y.shape[1] // 12, 2**16), 2**19)  # several arrays of this size are held at once
    cells = n * max(room // max((rank + 1) * max(rank + 1, subjects.size), 2 * n), 1)
    return blocks.per_gene(kernel, *((y,) if weights is None else (y, weights)), whole=True, cells=cells)


class _MixedModel:
    """Some genes' models with a subject effect, whose variance is γ times the residual variance.

    A subject of m samples has the inverse covariance I − γ 11ᵀ / (1 + m γ). So all that is needed of the data is the
    cross-products of [design, residuals], and those of their subject sums for each size m.
    """

    def __init__(self, q: Floats, subjects: Groups, residuals: Floats, root: Floats, df: Floats) -> None:
        self.df = df
        present = subjects.sums((root > 0).astype(np.float64)).T  # genes × subjects
        sums = np.concatenate([subjects.weighted_sums(root, q), subjects.sums(residuals).T[:, :, None]], axis=2)
        self.sizes = np.flatnonzero(np.bincount(present.astype(np.intp).ravel(), minlength=2)[1:]) + 1
        self.counts = np.zeros((len(self.sizes), len(df)))
        self.between = np.zeros((len(self.sizes), sums.shape[2], sums.shape[2], len(df)))
        for size, count, products in zip(self.sizes, self.counts, self.between, strict=True):
            chosen = present == size
            some = chosen.any(axis=0)
            part = sums if chosen.all() else sums[:, some] * chosen[:, some, None]
            count[:], products[:] = chosen.sum(axis=1), (part.transpose(0, 2, 1) @ part).transpose(1, 2, 0)
        self.within = np.zeros(self.between.shape[1:])  # the residuals are orthogonal to the design
        self.within[:-1, :-1] = cross_products(q, root**2)
        self.within[-1, -1] = np.einsum("ig,ig->g", residuals, residuals)

    def deviance(self, ratio: Floats) -> Floats:
        """−2 × the restricted log likelihood of γ, with the residual variance profiled out."""
        inflation = 1 + self.sizes[:, None] * ratio
        products = self.within - np.einsum("mg,mijg->ijg", ratio / inflation, self.between)
        factors = Factors.of(products[:-1, :-1])
        z = factors.whiten(products[:-1, -1:])[:, 0]
        rss = np.maximum(products[-1, -1] - np.einsum("ig,ig->g", z, z), np.finfo(float).tiny)
        return np.sum(self.counts * np.log(inflation), axis=0) + factors.log_determinant() + self.df * np.log(rss)

    def by_moments(self) -> Floats:
        """γ from the expectations of the RSS and of the squared subject sums; 0 if impossible, NaN if unidentified."""
        factors = Factors.of(self.within[:-1, :-1])
        total, by_size = self.between.sum(axis=0), np.einsum("m,mijg->ijg", self.sizes, self.between)
        taken, taken_by_size = (factors.whiten(factors.whiten(m[:-1, :-1]).swapaxes(0, 1)) for m in (total, by_size))
        # The traces of M and M², where M is the cross-product of the subject indicators less their fit by the design.
        n_values, n_subjects = self.sizes @ self.counts, self.counts.sum(axis=0)
        first = n_values - np.trace(taken)
        second = self.sizes**2 @ self.counts - 2 * np.trace(taken_by_size) + np.einsum("ijg,ijg->g", taken, taken)
        rss, squares = self.within[-1, -1], total[-1, -1]
        subject, residual = self.df * squares - first * rss, second * rss - first * squares
        largest = np.max(self.sizes[:, None] * (self.counts > 0), axis=0, initial=0)
        possible = (residual > 0) & (residual + largest * subject > 0)
        identified = (self.df * second - first**2 > 1e-6) & (first > 1e-6) & (n_values > len(taken) + 2)
        identified &= (n_subjects > 1) & (n_subjects < n_values - 1)
        return np.where(identified, subject / np.where(possible, residual, np.inf), np.nan)


def _descend(function: Callable[[Floats], Floats], x: Floats, low: float, high: float) -> Floats:
    """The minimum that each of many functions falls to from x: growing steps bracket it, golden sections close in."""
    at_x, a, b = function(x), np.maximum(x - _FIRST_STEP, low), np.minimum(x + _FIRST_STEP, high)
    at_a, at_b = function(a), function(b)
    a, b, at_b = np.where(at_a < at_b, b, a), np.where(at_a < at_b, a, b), np.minimum(at_a, at_b)  # b is downhill
    while (falling := at_b < at_x).any():
        beyond = np.clip(b + 2 * (b - x), low, high)
        a, x, at_x, b = (np.where(falling, new, old) for new, old in ((x, a), (b, x), (at_b, at_x), (beyond, b)))
        at_b = function(b)
    for _ in range(_REFINEMENTS):
        to_a, to_b = np.abs(a - x), np.abs(b - x)
        a, b = np.where(to_b > to_a, (a, b), (b, a))  # b is the further end
        at_trial = function(trial := b + _GOLDEN * (x - b))
        better = at_trial < at_x
        a, b = np.where(better, x, a), np.where(better, b, trial)
        x, at_x = np.where(better, trial, x), np.minimum(at_trial, at_x)
    return x
