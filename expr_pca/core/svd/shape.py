"""What the components look like: how evenly they share the variance, and how far from Gaussian each is."""

import numpy as np
from scipy.special import entr

from expr_pca.core.types import Floats


def entropy_range(fractions: Floats, rank: int) -> tuple[float, float]:
    """Bounds on Shannon's entropy of `rank` fractions, scaled to 0–1, from the leading ones. Equal if all are given."""
    if rank < 2:
        return 0.0, 0.0
    seen, rest, unseen = entr(fractions).sum(), 1 - fractions.sum(), rank - len(fractions)
    low = high = seen
    if unseen and rest > 1e-9:
        # At the extremes, the rest is packed into fractions as large as the last one seen, or spread evenly.
        whole, part = divmod(rest, fractions[-1])
        low, high = seen + whole * entr(fractions[-1]) + entr(part), seen + unseen * entr(rest / unseen)
    return float(low / np.log(rank)), float(high / np.log(rank))


def kurtosis(patterns: Floats) -> Floats:
    """The excess kurtosis of each centred column of unit length: 0 if Gaussian, −2 for two equal groups."""
    return len(patterns) * (patterns**4).sum(axis=0) - 3
