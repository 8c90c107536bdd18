"""Tail probabilities, and their adjustment for many tests."""

import numpy as np
from scipy import special

from expr_pca.core.types import Floats


def t_two_sided(t: Floats, df: Floats | float) -> Floats:
    """P(|T| > |t|)."""
    return 2 * special.stdtr(df, -np.abs(t))


def f_upper(f: Floats, df1: Floats | float, df2: Floats | float) -> Floats:
    """P(F > f); `df2` may be infinite."""
    return special.fdtrc(df1, np.minimum(df2, 1e12), f)


def adjust_bh(p: Floats) -> Floats:
    """Benjamini and Hochberg's adjusted p-values. NaN stays NaN, and does not count as a test."""
    n = int(np.count_nonzero(~np.isnan(p)))
    falling = np.argsort(p)[:n][::-1]
    adjusted = np.full(len(p), np.nan)
    adjusted[falling] = np.minimum.accumulate(p[falling] * n / np.arange(n, 0, -1))
    return adjusted
