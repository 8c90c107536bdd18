"""Priors that hypervariable genes do not distort, and that shrink those genes less (Phipson and others 2016)."""

import numpy as np
from scipy import special

from expr_pca.core.linear.lowess import lowess
from expr_pca.core.linear.prior import Prior, by_likelihood, floored
from expr_pca.core.linear.pvalues import adjust_bh, f_upper
from expr_pca.core.types import Floats

#: Log variances are winsorised at these quantiles.
_WINSOR = np.array([0.05, 0.9])
#: Stands for infinite df.
_MANY = 1e8


def by_winsorised_moments(variance: Floats, df: float, trend: Floats | None) -> Prior:
    """For genes that share their df."""
    from scipy.optimize import brentq

    z = np.log(floored(variance, 1e-12))
    centre = trimmed_mean(z, 0.1) if trend is None else lowess(trend, z, 0.4).at(trend)
    clipped = np.clip(z - centre, *np.quantile(z - centre, _WINSOR))
    spread, nodes = clipped.var(ddof=1), special.roots_legendre(128)

    def excess(log_df: float) -> float:
        return spread - _winsorised_log_f(df, np.exp(log_df), *nodes)[1]

    limits = np.log([0.05, _MANY])
    infinite = excess(limits[1]) <= 0
    prior_df = np.exp(limits[1] if infinite else limits[0] if excess(limits[0]) <= 0 else brentq(excess, *limits))
    log_scale = centre + clipped.mean() - _winsorised_log_f(df, prior_df, *nodes)[0]
    f = np.exp(z - log_scale)
    return np.exp(log_scale), _outlier_df(f, np.full(len(f), df), np.inf if infinite else prior_df)


def by_discounted_likelihood(variance: Floats, df: Floats, trend: Floats | None) -> Prior:
    """For genes whose df differ: fit, then fit again with each outlier weighted by its false discovery rate."""
    scale, prior_df = by_likelihood(variance, df, trend)
    upper = f_upper(variance / scale, df, prior_df)
    fdr = adjust_bh(2 * np.minimum(upper, 1 - upper))
    if fdr.min() > 0.3:
        return scale, prior_df
    refitted, prior_df = by_likelihood(variance, df, trend, np.where(fdr > 0.3, 1, fdr))
    return refitted, _outlier_df(variance / scale, df, float(prior_df), upper)


def trimmed_mean(values: Floats, trim: float) -> float:
    cut = int(len(values) * trim)
    return float(np.sort(values)[cut : len(values) - cut].mean())


def _winsorised_log_f(df1: float, df2: float, nodes: Floats, weights: Floats) -> tuple[float, float]:
    """The mean and variance of winsorised log F, by Gaussian quadrature between the two quantiles."""
    ends = np.log(special.fdtri(df1, df2, _WINSOR))
    half = (ends[1] - ends[0]) / 2
    z = ends.mean() + half * nodes
    odds = z + np.log(df1 / df2)
    density = np.exp(df1 / 2 * odds - (df1 + df2) / 2 * np.logaddexp(0, odds) - special.betaln(df1 / 2, df2 / 2))
    z, mass = np.append(z, ends), np.append(half * weights * density, [_WINSOR[0], 1 - _WINSOR[1]])
    mean = np.average(z, weights=mass)
    return float(mean), float(np.average((z - mean) ** 2, weights=mass))


def _outlier_df(f: Floats, df: Floats, prior_df: float, tail: Floats | None = None) -> Floats:
    """Each gene's prior df: fewer, the likelier it is that a variance ratio as large as its `f` is an outlier."""
    tail = f_upper(f, df, prior_df) if tail is None else tail
    order = np.lexsort((-f, tail))
    ordinary = np.minimum(tail[order] * len(f) / (np.arange(len(f)) + 0.5), 1)
    if np.isinf(prior_df):
        shrunk = np.where(ordinary < 1, ordinary * df.sum(), np.inf)
    else:
        # The df under which the most extreme variance would be a typical one, by two steps of a fixed-point iteration.
        worst = order[0]
        least = prior_df * np.log(0.5) / np.log(np.clip(tail[worst], 1e-300, 0.5))
        least *= np.log(0.5) / np.log(np.clip(f_upper(f[worst], df[worst], least), 1e-300, 1 - 1e-9))
        shrunk = ordinary * prior_df + (1 - ordinary) * least
        running = np.cumsum(shrunk) / np.arange(1, len(f) + 1)
        shrunk[: running.argmin() + 1] = running.min()
    result = np.empty(len(f))
    result[order] = np.minimum(np.maximum.accumulate(shrunk), prior_df)
    return result
