"""Samples that resemble no other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from expr_pca.core.samples.neighbours import Neighbours
from expr_pca.core.types import Floats, Ints, Mask

#: The ratio that makes an outlier, in a study of very even samples and in a very uneven one.
LEAST_RATIO, _SURE_RATIO = 1.5, 1.65
#: Between those, it lies this many robust standard deviations out, on a log scale.
_DEVIATIONS = 4.0
#: Outliers are few: each exceeds by this factor the ratio that four samples in five stay under.
_CLEAR_OF_THE_REST = 1.25
#: Among n samples the ratio is also at least 1 + this / n: a few sound ones are often twice as close as another.
_SMALL_STUDY = 8.0
MAD_TO_SD = 1.4826


@dataclass(frozen=True, eq=False)
class Outliers:
    """Per sample: the distance to its near neighbours, its ratio to that of its peers (NaN if untested), the flag."""

    distance: Floats
    ratio: Floats
    flagged: Mask
    threshold: float


def find_outliers(
    views: Sequence[Neighbours], squares: Floats, groups: Ints, strata: Sequence[Ints], subjects: Ints
) -> Outliers:
    """Flag the samples that are far from their neighbours in every view, the first of which has no batch effects.

    `groups` are the cells of the phenotypes (−1 if unknown), `strata` other sets of samples that may be noisier than
    the rest, and `squares` the squared distances from the centre. Neighbours come from other `subjects`.
    """
    n = len(groups)
    peers = _others_in_group(groups, subjects)
    # The 2nd or 3rd neighbour where a group is large enough, so that outliers of one kind do not vouch for each other.
    rank = np.where(groups < 0, int(n >= 30), np.clip(peers // 2, 1, 3) - 1)
    distance = np.min([view.distance[np.arange(n), rank] for view in views], axis=0)
    distance[~np.isfinite(distance) | (peers == 0)] = np.nan
    if not np.nansum(distance) > 0:
        return Outliers(distance, np.full(n, np.nan), np.zeros(n, bool), _SURE_RATIO)

    typical = [median_of_others(distance, codes) for codes in (np.zeros(n, np.intp), groups, *strata)]
    around = np.where(np.isfinite(views[0].distance), distance[views[0].index], np.nan)[:, :3]
    typical.append(np.fmin.reduce(around, axis=1))
    reference = np.fmax.reduce(typical)
    ratio = distance / np.where(reference > 0, reference, np.nan)

    judged = np.where(_nearer_of_two(groups, peers, squares, distance), np.minimum(ratio, 1), ratio)
    tested = np.sort(judged[judged > 0])
    if len(tested) < 3:
        return Outliers(distance, ratio, np.zeros(n, bool), _SURE_RATIO)
    # The usual ratio is a little under 1, and its lower tail is long: only the upper side tells the spread.
    middle, upper = np.quantile(np.log(tested), [0.5, 0.75], method="lower")
    limit = np.exp(middle + _DEVIATIONS * MAD_TO_SD * (upper - middle))
    most = 1 if n <= 5 else max(2, -(-n // 5))
    rest = tested[max(len(tested) - most - 1, 0)]
    threshold = max(float(np.clip(limit, LEAST_RATIO, _SURE_RATIO)), _CLEAR_OF_THE_REST * rest, 1 + _SMALL_STUDY / n)
    return Outliers(distance, ratio, judged >= threshold, float(threshold))


def _others_in_group(groups: Ints, subjects: Ints) -> Ints:
    """How many samples of other subjects each sample's group holds; those of unknown group count everyone."""
    _, cell, own = np.unique((groups + 1) * len(groups) + subjects, return_inverse=True, return_counts=True)
    return np.where(groups < 0, len(groups), np.bincount(groups + 1)[groups + 1]) - own[cell]


def median_of_others(values: Floats, codes: Ints) -> Floats:
    """For each sample, the (lower) median of the others with its code; NaN with fewer than two of them."""
    medians = np.full(len(values), np.nan)
    usable = np.flatnonzero((codes >= 0) & ~np.isnan(values))
    order = usable[np.lexsort((values[usable], codes[usable]))]
    for members in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        if len(members) > 2:
            middle = (len(members) - 2) // 2
            medians[members] = values[members[middle + (np.arange(len(members)) <= middle)]]
    return medians


def _nearer_of_two(groups: Ints, peers: Ints, squares: Floats, distance: Floats) -> Mask:
    """In a group of two, both are far from each other: only one that is also farther from the rest can be blamed."""
    excused = np.zeros(len(groups), bool)
    for group in np.unique(groups[(peers == 1) & (groups >= 0)]):
        members = np.flatnonzero(groups == group)
        excused[members] = squares[members] - squares[members].min() < distance[members] ** 2 / 4
    return excused
