"""Samples that are too alike to be different specimens."""

from dataclasses import dataclass

import numpy as np

from expr_pca.core.samples.neighbours import Neighbours
from expr_pca.core.types import Floats, Ints, Mask

#: As shares of the usual distance to a nearest neighbour: close enough for a pair and for three that stand apart from
#: all others, and close enough whatever lies around.
_PAIR, _TRIPLE, _ALWAYS = 0.5, 0.3, 0.15
#: To stand apart, the distance is at most this share of that to the next sample, and the two shares multiply to less
#: than the second figure.
_APART, _BOTH = 0.7, 0.2
#: Two samples of one subject, as a share of the usual distance between such.
_SAME_SUBJECT = 0.3
#: Equal but for rounding, as a share of the spread of all samples.
_IDENTICAL = 0.005


@dataclass(frozen=True)
class Duplicate:
    first: int
    second: int
    distance: float
    #: The usual distance from a sample to its nearest neighbour.
    usual: float
    identical: bool


def find_duplicates(near: Neighbours, spread: float, groups: Ints, subjects: Ints, eligible: Mask) -> list[Duplicate]:
    """Pairs far closer than nearest neighbours usually are. Samples that are not `eligible` must be identical.

    `groups` (−1 if unknown) guards against a small group that is just quieter than the rest.
    """
    n = len(groups)
    identical = near.distance <= _IDENTICAL * spread
    distinct = np.where(identical, np.inf, near.distance)
    together = subjects[near.index] == subjects[:, None]
    nearest, nearest_own = distinct.min(axis=1), np.where(together, distinct, np.inf).min(axis=1)
    sizes = np.bincount(groups + 1)[groups + 1]
    # The median of the other samples lies at most two ranks above that of all.
    ranked = np.sort(nearest[np.isfinite(nearest)])
    ceiling = ranked[min(len(ranked) // 2 + 2, len(ranked) - 1)] if len(ranked) else 0.0
    found = {}
    for i, rank in np.argwhere(identical | (near.distance <= _PAIR * ceiling)).tolist():
        j, distance = int(near.index[i, rank]), float(near.distance[i, rank])
        usual = _median_without(nearest, ranked, [i, j])
        if identical[i, rank]:
            alike = True
        elif not (eligible[i] and eligible[j]):
            alike = False
        elif together[i, rank]:
            own = _median_without(nearest_own, np.sort(nearest_own[np.isfinite(nearest_own)]), [i, j])
            alike = distance <= (_SAME_SUBJECT * own if own else _ALWAYS * usual)
        else:
            group_size = sizes[i] if groups[i] == groups[j] >= 0 else n
            alike = distance <= _ALWAYS * usual or (n > 4 and _stand_apart(near, i, j, distance, usual, group_size))
        if alike:
            pair = min(i, j), max(i, j)
            found[pair] = Duplicate(*pair, distance, usual, bool(identical[i, rank]))
    return [found[pair] for pair in sorted(found)]


def _stand_apart(near: Neighbours, i: int, j: int, distance: float, usual: float, group_size: int) -> bool:
    for size, limit in ((2, _PAIR), (3, _TRIPLE)):
        beyond = near.distance[[i, j], size - 1].min()
        if size < group_size and distance <= min(limit * usual, _APART * beyond, np.sqrt(_BOTH * usual * beyond)):
            return True
    return False


def _median_without(values: Floats, ranked: Floats, left_out: list[int]) -> float:
    """The median of the finite values (`ranked`) but two, which in a small study would drag it down; 0 if none."""
    if len(ranked) > 200:
        return float(ranked[len(ranked) // 2])
    rest = np.delete(values, left_out)
    return float(np.median(rest[np.isfinite(rest)])) if np.isfinite(rest).any() else 0.0


def linked(sets: Ints, pairs: Ints | list[tuple[int, int]]) -> Ints:
    """For each sample the lowest code in its set, once the sets that a pair of samples connects are merged."""
    ends = sets[np.asarray(pairs, np.intp).reshape(-1, 2)]
    lowest = np.arange(sets.max() + 1)
    # SciPy's connected_components does this too, but takes longer to import than all the sample checks take to run.
    while (lowest[ends[:, 0]] != lowest[ends[:, 1]]).any():
        np.minimum.at(lowest, lowest[ends].max(axis=1), lowest[ends].min(axis=1))
        while (lowest[lowest] != lowest).any():
            lowest = lowest[lowest]
    return lowest[sets]
