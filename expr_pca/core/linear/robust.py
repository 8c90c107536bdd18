"""Priors that hypervariable genes do not distort, and that shrink those genes less (Phipson and others 2016)."""

from functools import cache

import numpy as np
from scipy import special

from expr_pca.core.linear.lowess import lowess
from expr_pca.core.linear.prior import Prior, by_likelihood, by_moments, floored
from expr_pca.core.linear.pvalues import adjust_bh, f_upper
from expr_pca.core.types import Floats

#: Log variances are winsorised at these quantiles.
_WINSOR = np.array([0.05, 0.9])
#: Stands for infinite df.
_MANY = 1e8
#: A variance with a false discovery rate over this is no outlier. It is the value that gives limma's results.
_ORDINARY = 0.3


def by_winsorised_moments(variance: Floats, df: float, trend: Floats | None) -> Prior:
    """For genes that share their df."""
    from scipy.optimize import brentq

    variance = floored(variance, 1e-12)
    z = np.log(variance)
    centre = trimmed_mean(z, 0.1) if trend is None else lowess(trend, z, 0.4).at(trend)
    clipped = np.clip(z - centre, *np.quantile(z - centre, _WINSOR))
    spread = clipped.var(ddof=1)

    def excess(log_df: float) -> float:
        return spread - _winsorised_log_f(df, np.exp(log_df))[1]

    # Outliers can only have lowered the plain estimate, so the search starts there.
    plain = by_moments(variance, df, trend)
    prior_df = float(plain[1])
    if excess(np.log(_MANY)) <= 0:
        prior_df = np.inf
    elif np.isinf(prior_df):  # the tails are lighter than the middle, so there are no outliers to allow for
        return plain
    elif prior_df < _MANY and excess(np.log(prior_df)) < 0:
        prior_df = np.exp(brentq(excess, np.log(prior_df), np.log(_MANY), xtol=1e-8))
    log_scale = centre + clipped.mean() - _winsorised_log_f(df, min(prior_df, _MANY))[0]
    return np.exp(log_scale), _outlier_df(np.exp(z - log_scale), np.full(len(z), df), prior_df, prior_df)


def by_discounted_likelihood(variance: Floats, df: Floats, trend: Floats | None) -> Prior:
    """For genes whose df differ: fit, then fit again with each outlier weighted by its false discovery rate."""
    scale, prior_df = by_likelihood(variance, df, trend)
    upper = f_upper(variance / scale, df, prior_df)
    fdr = adjust_bh(2 * np.minimum(upper, 1 - upper))
    if fdr.min() > _ORDINARY:
        return scale, prior_df
    refitted, refitted_df = by_likelihood(variance, df, trend, np.where(fdr > _ORDINARY, 1, fdr))
    return refitted, _outlier_df(variance / scale, df, float(refitted_df), float(prior_df))


def trimmed_mean(values: Floats, trim: float) -> float:
    cut = int(len(values) * trim)
    return float(np.sort(values)[cut : len(values) - cut].mean())


@cache
def _quadrature() -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(64)


def _winsorised_log_f(df1: float, df2: float) -> tuple[float, float]:
    """The mean and variance of winsorised log F, by Gaussian quadrature between the two quantiles."""
    nodes, weights = _quadrature()
    ends = np.log(special.fdtri(df1, df2, _WINSOR))
    half = (ends[1] - ends[0]) / 2
    z = ends.mean() + half * nodes
    odds = z + np.log(df1 / df2)
    density = np.exp(df1 / 2 * odds - (df1 + df2) / 2 * np.logaddexp(0, odds) - special.betaln(df1 / 2, df2 / 2))
    z, mass = np.append(z, ends), np.append(half * weights * density, [_WINSOR[0], 1 - _WINSOR[1]])
    mean = np.average(z, weights=mass)
    return float(mean), float(np.average((z - mean) ** 2, weights=mass))


def _outlier_df(f: Floats, df: Floats, prior_df: float, judging_df: float) -> Floats:
    """Each gene's prior df: fewer, the likelier it is that a variance ratio as large as its `f` is an outlier.

    The ratios are judged under a prior of `judging_df`.
    """
    tail = f_upper(f, df, judging_df)
    order = np.argsort(np.where(tail > 0, tail, -f))
    observed = np.empty(len(f))
    observed[np.argsort(-f)] = (np.arange(len(f)) + 0.5) / len(f)
    ordinary = np.minimum(tail / observed, 1)[order]
    if np.isinf(prior_df):
        shrunk = np.where(ordinary < 1, ordinary * df.sum(), np.inf)
    else:
        # The df under which the most extreme variance would be a typical one, by two steps of a fixed-point iteration.
        worst = order[0]
        least = prior_df * np.log(0.5) / min(_log_f_upper(f[worst], df[worst], judging_df), -1e-9)
        least *= np.log(0.5) / min(_log_f_upper(f[worst], df[worst], least), -1e-9)
        shrunk = ordinary * prior_df + (1 - ordinary) * least
        running = np.cumsum(shrunk) / np.arange(1, len(f) + 1)
        shrunk[: running.argmin() + 1] = running.min()
    result = np.empty(len(f))
    result[order] = np.minimum(np.maximum.accumulate(shrunk), prior_df)
    return result


def _log_f_upper(f: float, df1: float, df2: float) -> float:
    """log P(F > f), by the leading term of its series where the probability itself underflows."""
    a, b, x = df2 / 2, df1 / 2, df2 / (df2 + df1 * f)
    if (p := special.betainc(a, b, x)) > 0:
        return np.log(p)
    return a * np.log(x) + (b - 1) * np.log1p(-x) - np.log(a) - special.betaln(a, b)
