"""Where some genes stand among all, in a component's loadings or in fold changes."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from expr_pca.core.sets.camera import USUAL_CORRELATION
from expr_pca.core.sets.membership import Membership
from expr_pca.core.types import Floats

#: Genes are ranked among about this many of like expression, and in at most so many bands.
_BAND_SIZE, _MOST_BANDS = 500, 20
#: The MAD of a normal variable, in SDs.
_MAD = 0.6745


def matched_scores(values: Floats, expression: Floats) -> Floats:
    """Genes × k normal scores: each gene's rank among the genes of like expression.

    So whatever a component is, and however its genes are correlated, the mean score of m genes drawn at random to match
    any set's expression has a mean of 0 and a variance of at most 1 / m.
    """
    scores = np.empty(values.shape)
    n_bands = min(max(len(values) // _BAND_SIZE, 1), _MOST_BANDS)
    for band in np.array_split(np.argsort(expression, kind="stable"), n_bands):
        normal = special.ndtri((np.arange(len(band)) + 0.5) / len(band))
        scores[band[np.argsort(values[band], axis=0)], np.arange(values.shape[1])] = normal[:, None]
    return scores


def less_trends(values: Floats, features: Floats) -> Floats:
    """Genes × k values without their linear trends on features of the genes. A missing feature counts as average."""
    known = np.isfinite(features)
    totals = np.where(known, features, 0).sum(axis=0)
    centred = np.where(known, features - totals / np.maximum(known.sum(axis=0), 1), 0)
    return values - centred @ np.linalg.lstsq(centred.T @ centred, centred.T @ values)[0]


@dataclass(frozen=True, eq=False)
class Standing:
    """Sets × k: the mean normal score of each set's genes, and its two-sided p-value."""

    strength: Floats
    p_value: Floats


def set_standing(scores: Floats, sets: Membership) -> Standing:
    """The genes of a real set vary together a little on any component, which is allowed for as camera does."""
    strength, sizes = sets.means(scores), sets.sizes[:, None]
    z = strength * np.sqrt(sizes / (1 + (sizes - 1) * USUAL_CORRELATION))
    return Standing(strength, 2 * special.ndtr(-np.abs(z)))


def class_shift(values: Floats, members: np.ndarray) -> Floats:
    """How far the members' median lies from that of all genes × k values, in robust SDs of them all."""
    centre = np.median(values, axis=0)
    spread = np.median(np.abs(values - centre), axis=0) / _MAD
    return (np.median(values[members], axis=0) - centre) / np.where(spread > 0, spread, np.inf)


def trend(values: Floats, feature: Floats) -> Floats:
    """The correlation of genes × k values with a feature of the genes. Extreme genes are drawn in first."""
    clipped = np.clip(values, *np.quantile(values, [0.01, 0.99], axis=0))
    clipped, centred = clipped - clipped.mean(axis=0), feature - feature.mean()
    lengths = np.linalg.norm(clipped, axis=0) * np.linalg.norm(centred)
    return centred @ clipped / np.where(lengths > 0, lengths, np.inf)


def trend_p_value(correlation: Floats) -> Floats:
    """Genes that vary together as camera assumes are worth a hundred independent ones, however many there are."""
    return 2 * special.ndtr(-np.abs(np.arctanh(np.clip(correlation, -0.99, 0.99))) / np.sqrt(USUAL_CORRELATION))
