"""Fit the prior s² ~ s₀² F(df, d₀) to the genes' variances. Each function gives s₀² and d₀, per gene or for all."""

import numpy as np
from scipy import special

from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.linear.lowess import adaptive_span, lowess
from expr_pca.core.linear.splines import natural_spline
from expr_pca.core.types import Floats

type Prior = tuple[Floats | float, Floats | float]

_MAX_DF = 9998


def by_moments(variance: Floats, df: float, trend: Floats | None) -> Prior:
    """From the mean and variance of log s², for genes that share their df (Smyth 2004)."""
    if len(variance) == 1:
        return variance, 0.0
    variance = floored(variance, 1e-5)
    e = np.log(variance) + _log_bias(df)
    q = np.full((len(e), 1), len(e) ** -0.5)
    if trend is not None:
        n_knots = min(1 + sum(len(e) >= n for n in (3, 6, 30)), len(np.unique(trend)))
        q = orthonormal(np.hstack([q, natural_spline(trend, n_knots - 1)])) if n_knots > 1 else q
    centre = q @ (e @ q)
    excess = np.sum((e - centre) ** 2) / (len(e) - q.shape[1]) - _trigamma(df / 2)
    if excess <= 0:
        return np.exp(centre) if q.shape[1] > 1 else variance.mean(), np.inf
    prior_df = 2 * _inverse_trigamma(excess)
    return np.exp(centre - _log_bias(prior_df)), prior_df


def by_likelihood(variance: Floats, df: Floats, trend: Floats | None, weights: Floats | float = 1.0) -> Prior:
    """By profile likelihood, for genes whose df differ. `weights` discounts outliers."""
    from scipy.optimize import minimize_scalar

    variance = floored(variance, 1e-12)
    distinct, which = np.unique(df, return_inverse=True)
    e = np.log(variance) + _log_bias(distinct)[which]
    precision = weights / _trigamma(distinct / 2)[which]
    centre: Floats | float = np.average(e, weights=precision)
    if trend is not None:
        centre = lowess(trend, e, adaptive_span(len(e), 500), weights=precision, robust_steps=0).at(trend)
    weights = np.broadcast_to(weights, df.shape)
    ss, by_df = df * variance * np.exp(-centre), np.bincount(which, weights)

    def deviance(share: float) -> float:
        d0 = 2 * share / (1 - share)
        scale = d0 * np.exp(-_log_bias(d0))
        constant = distinct * np.log(scale) + 2 * special.betaln(distinct / 2, d0 / 2)
        return (weights * (df + d0)) @ np.log1p(ss / scale) + by_df @ constant

    share = minimize_scalar(deviance, bounds=(0.5, _MAX_DF / (_MAX_DF + 2)), options={"xatol": 1e-7}).x
    prior_df = 2 * share / (1 - share)
    return np.exp(centre - _log_bias(prior_df)), prior_df


def floored(variance: Floats, share: float) -> Floats:
    """Variances kept above a share of their median, so that a constant gene has a logarithm."""
    return np.maximum(variance, share * (np.median(variance) or 1))


def _log_bias(df: Floats | float) -> Floats:
    """How far log s² falls short of log σ², on average."""
    return np.log(df / 2) - special.digamma(df / 2)


def _trigamma(x: Floats | float) -> Floats:
    return special.zeta(2, x)


def _inverse_trigamma(value: float) -> float:
    """By Newton's method on 1 / trigamma, which is nearly straight (Smyth 2004, appendix)."""
    x = 0.5 + 1 / value
    for _ in range(50):
        current = _trigamma(x)
        step = float(current * (1 - current / value) / (-2 * special.zeta(3, x)))
        x += step
        if abs(step) < 1e-10 * x:
            break
    return x
