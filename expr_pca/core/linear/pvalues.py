"""Tail probabilities, and their adjustment for many tests."""

from collections.abc import Callable

import numpy as np
from scipy import special

from expr_pca.core.types import Floats, Ints


def t_upper(t: Floats, df: Floats | float) -> Floats:
    """P(T > t)."""
    return special.stdtr(df, -t)


def t_two_sided(t: Floats, df: Floats | float) -> Floats:
    """P(|T| > |t|)."""
    return f_upper(t * t, 1, df)


def f_upper(f: Floats, df1: Floats | float, df2: Floats | float) -> Floats:
    """P(F > f); `df2` may be infinite."""
    return special.fdtrc(df1, np.minimum(df2, 1e12), f)


def adjust_bh(p: Floats) -> Floats:
    """Benjamini and Hochberg's adjusted p-values. NaN stays NaN, and does not count as a test."""
    return _adjust(p, lambda rising, rank: np.minimum.accumulate((rising * len(rank) / rank)[::-1])[::-1])


def adjust_holm(p: Floats) -> Floats:
    """Holm's adjusted p-values. NaN stays NaN, and does not count as a test."""
    return _adjust(p, lambda rising, rank: np.maximum.accumulate(rising * rank[::-1]))


def _adjust(p: Floats, rule: Callable[[Floats, Ints], Floats]) -> Floats:
    order = np.argsort(p)[: _n_tests(p)]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(rule(p[order], np.arange(1, len(order) + 1)), 1)
    return adjusted


def _n_tests(p: Floats) -> int:
    return int(np.count_nonzero(~np.isnan(p)))


def _adjust_by(p: Floats) -> Floats:
    ranks = np.arange(1, _n_tests(p) + 1)
    harmonic = float((1 / ranks).sum())
    inflated = adjust_bh(p) * harmonic
    return np.minimum(inflated, 1)


#: The choices of R's p.adjust.
ADJUSTMENTS: dict[str, Callable[[Floats], Floats]] = {
    "BH": adjust_bh,
    "fdr": adjust_bh,
    "BY": _adjust_by,
    "holm": adjust_holm,
    "bonferroni": lambda p: np.minimum(p * _n_tests(p), 1),
    "none": np.copy,
}
