"""Tell a sample that holds some foreign tissue from one that is of another tissue."""

import numpy as np

from expr_pca.core.types import Floats, Mask

#: A tissue's markers must be this many log2 units higher. 5% of a tissue raises its markers far more, unless the
#: host has them too.
FOREIGN_EXCESS = 3.0
#: Foreign RNA adds genes and takes none away. A gene counts as lost if it is this many log2 units lower.
_LOST = 1.0
#: A sample may lose this share of a partner's genes, or this many times what the study's closest pairs usually lose.
#: Cell lines of different donors lose up to 2% of each other's; stages of one organ lose over 10%, as a rule.
_MOST_LOST, _TIMES_USUAL = 0.02, 3.0
_MOST_PARTNERS = 200


def marker_levels(markers: Floats) -> Floats:
    """How far the typical one of samples × markers log2 values lies above that marker's lower quartile."""
    return np.median(markers - np.quantile(markers, 0.25, axis=0, method="lower"), axis=1)


def has_foreign(levels: Floats, candidates: Mask, profiles: Floats) -> Mask:
    """Which candidates have a tissue's markers, and otherwise all the genes of some sample that lacks them.

    `profiles` are samples × some well-expressed genes, on a log scale and complete.
    """
    found = np.zeros(len(levels), dtype=bool)
    high = np.flatnonzero(candidates & (levels >= FOREIGN_EXCESS))
    low = np.flatnonzero(levels <= levels.max() - FOREIGN_EXCESS)
    low = low[:: len(low) // _MOST_PARTNERS + 1]
    if len(high) and len(low):
        usual = np.median(_lost(profiles[low], profiles[low], ~np.eye(len(low), dtype=bool))) if len(low) > 1 else 0
        lost = _lost(profiles[high], profiles[low], levels[high, None] - levels[low] >= FOREIGN_EXCESS)
        found[high] = lost <= max(_MOST_LOST, _TIMES_USUAL * usual)
    return found


def _lost(samples: Floats, partners: Floats, allowed: Mask) -> Floats:
    """The share of its closest allowed partner's genes that each sample has lost; infinite if it has no partner."""
    samples, partners = (values - values.mean(axis=1, keepdims=True) for values in (samples, partners))
    distances = np.where(allowed, np.sum(partners**2, axis=1) - 2 * samples @ partners.T, np.inf)
    differences = samples - partners[distances.argmin(axis=1)]
    is_lost = differences < np.median(differences, axis=1, keepdims=True) - _LOST
    return np.where(allowed.any(axis=1), is_lost.mean(axis=1), np.inf)
