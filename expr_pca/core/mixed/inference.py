"""Tests in mixed models: Satterthwaite's df, and empirical Bayes moderation of each comparison's own variance.

Moderating the residual variance alone would do nothing for a comparison between subjects, whose variance is mostly
that of the subjects. So each comparison's estimated variance, on its Satterthwaite df, is shrunk towards a prior of
its own. In a balanced design that is limma's test of the subjects' means, or of the differences within subjects.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.linear.moderation import Moderation, moderate
from expr_pca.core.linear.pvalues import f_upper
from expr_pca.core.linear.statistics import Estimate
from expr_pca.core.mixed.fit import MixedFit, Variances
from expr_pca.core.types import Floats

_STACK_CELLS = 2**19
#: A variance found by stepping past the boundary is kept above this quantile of what chance gives at the boundary.
_LEAST_QUANTILE = 0.01
#: Under this median correlation between the errors of two estimates of variance, one may inform the other's prior.
_INDEPENDENT = 0.2
#: The share of that dependence that is used. All of it gives a prior so narrow that real genes of large variance
#: between subjects, and little within, pass for hits: in 11% of null runs of 3 against 3 subjects, against 4%.
_TRUST = 0.5
#: The fewest genes from which the dependence of one variance on another is estimated.
_MIN_GENES = 50
#: A variance on fewer df than this says nothing: the gene's values cannot show a component that it depends on.
#: The gene then gets the prior, as one with no residual df does in limma.
_MIN_DF = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Contrast:
    """One combination of the coefficients in each gene, before moderation."""

    value: Floats
    #: As lmerTest gives them, away from the boundary.
    standard_error: Floats
    df: Floats
    #: The variance if negative variance components were allowed. Unlike the other it scatters as a χ² on `df` does.
    free_variance: Floats
    #: The correlation of that estimate with the estimate of the residual variance.
    residual_correlation: Floats
    #: The unscaled standard error without the random terms: what the gene's weights and gaps alone make of it.
    error: Floats


@dataclass(frozen=True, eq=False, repr=False)
class ModeratedMixed:
    """A mixed fit, and the options with which `moderate` is to shrink its variances."""

    fit: MixedFit
    trend: Floats | None = None
    robust: bool = False

    @cached_property
    def residual(self) -> Moderation:
        return self._moderate(*residual_variance(self.fit.variances))

    def estimates(self, contrasts: Floats) -> list[Estimate]:
        return [self._estimate(found) for found in each_contrast(self.fit, contrasts)]

    def joint_test(self, contrasts: Floats) -> tuple[Floats, Floats, Floats]:
        """F, its p-value and its denominator df: the mean of independent t² (Fai and Cornelius 1996)."""
        parts = [self._estimate(part) for part in independent_contrasts(self.fit, contrasts)]
        f = np.mean([part.t**2 for part in parts], axis=0)
        df = joint_df(np.array([part.df for part in parts]))
        return f, f_upper(f, len(parts), df), df

    def _estimate(self, found: Contrast) -> Estimate:
        variance = found.free_variance / found.error**2
        scale = _expected_scale(variance, found, self.residual.variance)
        shrunk = self._moderate(variance / scale, found.df)
        moderation = replace(shrunk, prior_variance=shrunk.prior_variance * scale, variance=shrunk.variance * scale)
        return Estimate(found.value, found.error, moderation)

    def _moderate(self, variance: Floats, df: Floats) -> Moderation:
        # Rounded, the df of a balanced design are equal, and those of any other are few enough to fit quickly.
        found = moderate(variance, np.where(df >= _MIN_DF, df.round(2), 0), trend=self.trend, robust=self.robust)
        fitted = np.isfinite(variance)
        return replace(found, variance=np.where(fitted, found.variance, np.nan), df=np.where(fitted, found.df, np.nan))


def _expected_scale(variance: Floats, found: Contrast, residual: Floats) -> Floats | float:
    """What each gene's residual variance foretells of a variance that is estimated apart from it.

    A gene that is noisy within subjects tends to be noisy between them. Part of the power of one that best predicts
    the other is taken out before moderating, which leaves a narrower prior.
    """
    known = (variance > 0) & (residual > 0) & (found.df >= _MIN_DF)
    if known.sum() < _MIN_GENES or np.median(np.abs(found.residual_correlation[known])) > _INDEPENDENT:
        return 1.0
    x = np.log(residual[known] / np.median(residual[known]))
    x -= x.mean()
    power = _TRUST * np.clip(x @ np.log(variance[known]) / max(x @ x, 1e-6), 0, 1)
    return np.where(residual > 0, residual, np.median(residual[known])) ** power


def residual_variance(found: Variances) -> tuple[Floats, Floats]:
    """Each gene's residual variance, were negative components allowed, and its Satterthwaite df."""
    df = 1 / _spread(found, found.residual_slopes, found.residual_slopes)
    return found.residual * _release(found, found.residual_slopes, df), df


def contrast(fit: MixedFit, weights: Floats) -> Contrast:
    """One contrast of the coefficients; NaN for a gene that cannot estimate it."""
    return each_contrast(fit, weights[:, None])[0]


def each_contrast(fit: MixedFit, contrasts: Floats) -> list[Contrast]:
    """The same for each of columns × k contrasts."""
    found, errors = [], fit.linear.contrasts(contrasts)[1]
    for direction, error in zip(fit.linear.basis.directions(contrasts).T, errors.T, strict=True):
        unscaled = np.concatenate([fit.covariances(genes, direction[:, None])[:, :, 0, 0] for genes in _stacks(fit)])
        found.append(_contrast(fit.variances, fit.effects @ direction, unscaled, error))
    return found


def independent_contrasts(fit: MixedFit, contrasts: Floats) -> list[Contrast]:
    """Contrasts with the same span, whose estimates are uncorrelated in each gene.

    They start from axes that all genes share, which part the comparisons within groups from those between them. Each
    is then adjusted for those before it, which are the more precise.
    """
    basis = fit.linear.basis
    directions = orthonormal(basis.directions(contrasts))
    typical = np.zeros((directions.shape[1],) * 2)
    for genes in _stacks(fit):
        stack = fit.covariances(genes, directions)[:, 0]
        typical += np.nansum(stack / np.einsum("gkk->g", stack)[:, None, None], axis=0)
    directions = directions @ np.linalg.eigh(typical)[1]
    errors = fit.linear.contrasts(basis.coordinates.T @ directions)[1]
    values, unscaled = [], []
    for genes in _stacks(fit):
        stack = fit.covariances(genes, directions)
        known = np.isfinite(stack[:, :1, :1, :1])
        lower = np.linalg.cholesky(np.where(known[:, 0], stack[:, 0], np.eye(len(typical))))
        rows = np.linalg.inv(lower) * np.einsum("gkk->gk", lower)[:, :, None]
        values.append(np.matvec(rows, fit.effects[genes] @ directions))
        unscaled.append(np.vecdot(rows[:, None] @ stack, rows[:, None]))
    value, variance = np.concatenate(values), np.concatenate(unscaled)
    return [_contrast(fit.variances, value[:, i], variance[:, :, i], errors[:, i]) for i in range(len(typical))]


def joint_df(df: Floats) -> Floats:
    """The denominator df of an F with the same mean as the mean of squared t's on these k × genes df."""
    with np.errstate(all="ignore"):
        matched = 2 + 1 / np.mean(1 / (df - 2), axis=0)
    return np.where(df.min(axis=0) > 2, matched, df.min(axis=0))


def _contrast(found: Variances, value: Floats, unscaled: Floats, error: Floats) -> Contrast:
    """From genes × (1 + parameters): the unscaled variance and its derivatives."""
    unscaled = np.where(np.isnan(error)[:, None], np.nan, unscaled)
    variance = found.residual * unscaled[:, 0]
    slopes = unscaled[:, 1:] / unscaled[:, :1] + found.residual_slopes
    df = 1 / _spread(found, slopes, slopes)
    residual_spread = _spread(found, found.residual_slopes, found.residual_slopes)
    correlation = _spread(found, slopes, found.residual_slopes) * np.sqrt(np.abs(df / residual_spread))
    value = np.where(np.isnan(variance), np.nan, value)
    return Contrast(value, np.sqrt(variance), df, variance * _release(found, slopes, df), correlation, error)


def _spread(found: Variances, a: Floats, b: Floats) -> Floats:
    """Half the covariance of the logs of two estimated variances, from the slope of each in the ratios."""
    return 1 / found.df + np.einsum("gj,gjk,gk->g", a, found.uncertainty, b)


def _release(found: Variances, slopes: Floats, df: Floats) -> Floats:
    """The factor by which an estimated variance changes if the components may be negative."""
    factor = 1 + np.vecdot(slopes, found.overshoot)
    low = np.flatnonzero(factor < 1)
    distinct, which = np.unique(np.maximum(df[low].round(1), 1), return_inverse=True)
    factor[low] = np.maximum(factor[low], (special.chdtri(distinct, 1 - _LEAST_QUANTILE) / distinct)[which])
    return factor


def _stacks(fit: MixedFit) -> list[slice]:
    n_genes, rank = fit.effects.shape
    per_gene = (1 + fit.variances.roots.shape[1]) * max(rank**2, fit.terms[0].groups.size)
    step = max(_STACK_CELLS // per_gene, 1)
    return [slice(start, start + step) for start in range(0, n_genes, step)]
