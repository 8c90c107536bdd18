"""Empirical Bayes moderation of the genes' variances (Smyth 2004)."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from expr_pca.core.linear.fit import LinearFit
from expr_pca.core.linear.pvalues import f_upper
from expr_pca.core.types import Floats


@dataclass(frozen=True, eq=False, repr=False)
class Moderation:
    """Per gene: the prior, the posterior variance, and the df of a moderated statistic."""

    prior_variance: Floats
    prior_df: Floats
    variance: Floats
    df: Floats


def moderate(variance: Floats, df: Floats, *, trend: Floats | None = None, robust: bool = False) -> Moderation:
    """Shrink each gene's residual variance towards a prior fitted to all of them."""
    usable = df > 0
    s2 = np.maximum(variance[usable], 1e-5 * (np.median(variance[usable]) or 1))
    e = np.log(s2) + np.log(df[usable] / 2) - special.digamma(df[usable] / 2)
    excess = e.var(ddof=1) - special.polygamma(1, df[usable] / 2).mean() if len(e) > 1 else 0
    half = 0.5 + 1 / max(excess, 1e-8)
    for _ in range(50):
        tri = special.polygamma(1, half)
        half += tri * (1 - tri / max(excess, 1e-8)) / special.polygamma(2, half)
    s0 = np.exp(e.mean() + special.digamma(half) - np.log(half))
    posterior = (np.where(usable, df * variance, 0) + 2 * half * s0) / (df + 2 * half)
    return Moderation(np.full(len(df), s0), np.full(len(df), 2 * half), posterior, np.minimum(df + 2 * half, df.sum()))


def moderated_f(fit: LinearFit, columns: slice | list[int] | np.ndarray) -> tuple[Floats, Floats]:
    """Each gene's moderated F for these design columns given the others, and its p-value; NaN if they add nothing."""
    ss, df = fit.extra_ss(columns)
    moderation = moderate(fit.variance, fit.df)
    f = ss / np.where(df > 0, df, np.nan) / moderation.variance
    return f, f_upper(f, df, moderation.prior_df + fit.df)
