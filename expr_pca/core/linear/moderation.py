"""Empirical Bayes moderation of the genes' variances (Smyth 2004)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from expr_pca.core.linear.fit import LinearFit
from expr_pca.core.linear.prior import Prior, by_likelihood, by_moments
from expr_pca.core.linear.pvalues import f_upper
from expr_pca.core.linear.robust import by_discounted_likelihood, by_winsorised_moments
from expr_pca.core.types import Floats


@dataclass(frozen=True, eq=False, repr=False)
class Moderation:
    """Per gene: the prior, the posterior variance, and the df of a moderated t."""

    prior_variance: Floats
    prior_df: Floats
    variance: Floats
    df: Floats

    @classmethod
    def of(cls, variance: Floats, df: Floats, prior_variance: Floats, prior_df: Floats) -> Self:
        """Combine the genes' own variances with a prior."""
        own = df / np.where(df > 0, df + prior_df, 1)
        posterior = np.where(df > 0, own * variance, 0) + (1 - own) * prior_variance
        posterior[posterior <= 0] = np.nan
        return cls(prior_variance, prior_df, posterior, np.minimum(df + prior_df, df.sum()))


def moderate(variance: Floats, df: Floats, *, trend: Floats | None = None, robust: bool = False) -> Moderation:
    """Shrink each gene's residual variance towards a prior fitted to them all; a gene with no df gets the prior.

    With `trend` (each gene's average expression) the prior variance follows it.
    """
    usable = (df > 0) & np.isfinite(variance)
    prior_variance, prior_df = np.full((2, len(df)), np.nan)
    if usable.any():
        along = None if trend is None else trend[usable]
        prior_variance[usable], prior_df[usable] = _prior(variance[usable], df[usable], along, robust)
    if usable.any() and not usable.all():
        prior_df[~usable] = prior_df[usable].max()
        position = np.zeros(len(df)) if trend is None else trend
        known, first = np.unique(position[usable], return_index=True)
        prior_variance[~usable] = np.interp(position[~usable], known, prior_variance[usable][first])
    return Moderation.of(variance, np.where(usable, df, 0), prior_variance, prior_df)


def _prior(variance: Floats, df: Floats, trend: Floats | None, robust: bool) -> Prior:
    if len(df) < 3:
        return by_moments(variance, df.mean(), None)
    if df.min() == df.max():
        return (by_winsorised_moments if robust else by_moments)(variance, df[0], trend)
    return (by_discounted_likelihood if robust else by_likelihood)(variance, df, trend)


def moderated_f(fit: LinearFit, columns: slice | list[int] | np.ndarray) -> tuple[Floats, Floats]:
    """Each gene's moderated F for these design columns given the others, and its p-value; NaN if they add nothing."""
    return f_test(*fit.extra_ss(columns), fit.df, moderate(fit.variance, fit.df))


def f_test(ss: Floats, df: Floats, residual_df: Floats, moderation: Moderation) -> tuple[Floats, Floats]:
    """The moderated F of a sum of squares on `df`, and its p-value."""
    f = ss / np.where(df > 0, df, np.nan) / moderation.variance
    return f, f_upper(f, df, moderation.prior_df + residual_df)
