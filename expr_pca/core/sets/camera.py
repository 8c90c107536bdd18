"""The competitive test of Wu and Smyth (2012): do a set's genes change more than the others?"""

import numpy as np

from expr_pca.core.linear.pvalues import t_two_sided
from expr_pca.core.sets.effects import Effects
from expr_pca.core.sets.membership import Membership
from expr_pca.core.types import Floats, Ints

#: limma's default for the correlation between the genes of a set.
USUAL_CORRELATION = 0.01
#: The least residual variance that a gene is standardised by, as a constant gene has none.
_LEAST_VARIANCE = 1e-8


def normal_scores(t: Floats, df: Floats) -> Floats:
    """The normal deviates with the tail areas of these t, by Hill's (1970) series, which limma's camera uses too."""
    a = np.minimum(df, 1e12) - 0.5
    b = 48 * a**2
    y = a * np.log1p(t**2 / (a + 0.5))
    series = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y**2 + 100 + b)
    return np.sign(t) * np.sqrt(y) * ((series + y + 3) / b + 1)


def competitive(z: Floats, sets: Membership, correlation: Floats | float, df: float) -> tuple[Floats, Floats]:
    """Each set's two-sample t against the other genes, allowing for its genes' mean correlation, and its p-value."""
    n, inside = len(z), sets.sizes
    outside = np.where(inside < n, n - inside, np.nan)
    difference = (sets.means(z) - z.mean()) * n / outside
    pooled = (np.sum((z - z.mean()) ** 2) - difference**2 * inside * outside / n) / (n - 2)
    inflation = 1 + (inside - 1) * np.maximum(correlation, 0)
    t = difference / np.sqrt(pooled * (inflation / inside + 1 / outside))
    return t, t_two_sided(t, min(df, n - 2))


def mean_correlations(effects: Effects, sets: Membership) -> Floats:
    """The mean correlation between the residuals of each set's genes; NaN for a set of one."""

    def unit_variance(found: Floats, genes: Ints) -> Floats:
        return found / np.sqrt(np.maximum(np.mean(found[:, 1:] ** 2, axis=1), _LEAST_VARIANCE))[:, None]

    inflation = sets.sizes * np.mean(effects.set_means(sets, unit_variance)[:, 1:] ** 2, axis=1)
    return (inflation - 1) / np.where(sets.sizes > 1, sets.sizes - 1, np.nan)
