"""Curved terms, with the columns that R gives them."""

import numpy as np

from expr_pca.core.types import Floats


def natural_spline(x: Floats, df: int) -> Floats:
    """R's ns(x, df): cubic between knots at quantiles of x, and straight at both ends."""
    knots = _knots(x, df - 1)
    curvature = _b_splines(knots[[0, -1]], knots, derivative=2)[:, 1:]
    return _b_splines(x, knots)[:, 1:] @ np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]


def cubic_spline(x: Floats, df: int) -> Floats:
    """R's bs(x, df)."""
    return _b_splines(x, _knots(x, df - 3))[:, 1:]


def polynomial(x: Floats, degree: int) -> Floats:
    """R's poly(x, degree): orthonormal polynomials."""
    q, r = np.linalg.qr(np.vander((x - x.mean()) / x.std(), degree + 1, increasing=True))
    return (q * np.sign(np.diag(r)))[:, 1:]


def _knots(x: Floats, n_inner: int) -> Floats:
    """Evenly spaced quantiles, with each end four times. Ties may put an inner knot on an end: it is moved inside."""
    inner = np.quantile(x, np.arange(1, n_inner + 1) / (n_inner + 1))
    low, high = x.min(), x.max()
    inner[inner == low] += (min(inner[inner > low], default=high) - low) / 8
    inner[inner == high] -= (high - max(inner[inner < high], default=low)) / 8
    return np.concatenate([[low] * 4, inner, [high] * 4])


def _b_splines(x: Floats, knots: Floats, derivative: int = 0) -> Floats:
    """Cubic B-splines at x, or a derivative of them."""
    from scipy.interpolate import BSpline

    return BSpline(knots, np.eye(len(knots) - 4), 3)(x, derivative)
