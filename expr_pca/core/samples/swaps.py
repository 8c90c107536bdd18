"""Samples that, left out, clearly belong to another group or subject."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from expr_pca.core.samples.neighbours import Neighbours
from expr_pca.core.samples.outliers import MAD_TO_SD
from expr_pca.core.samples.placement import Grouping, place
from expr_pca.core.types import Floats, Ints, Mask

#: Two groups are distinct if their left-out members lie this far apart: as a share of the distance between their
#: fitted centres, and in standard deviations.
_LEAST_GAP, _LEAST_SEPARATION = 0.3, 3.5
#: A swapped sample lies at least this far along the way from its own group to the other.
_LEAST_POSITION = 0.65
#: A sample past this point is tried in the other group.
_WORTH_MOVING = 0.55
#: The chance, in a whole study, that a rightly labelled sample strays as far from its group.
_FALSE_ALARMS = 0.05
#: Groups of three give too few df for that test. Where the gap is this wide, this many deviations are enough.
_WIDE_GAP, _ENOUGH, _ENOUGH_IF_ORDERLY = 0.6, 4.0, 2.5
#: Up to this many samples, a wrong label distorts the fit enough for the search to move one sample at a time, and
#: leaks into the effects of batches and subjects enough for suspects to be sought without them too.
_SMALL_STUDY = 100
#: The share of the line between two groups that must be more than noise, where a move lines them up with the batches.
_FIRM = 0.8
#: A move does so if it multiplies the comparison's variance by this, or by the second if it is of one or two samples.
#: Moving a batch's only samples of one group into the other nearly doubles it.
_RISE, _RISE_OF_FEW = 1.25, 1.5
#: Genes chosen for being tight within the groups understate their spread, so they need more deviations.
_ENOUGH_BY_MARKERS = 6.0
#: A sample matches a subject if any other is this many times as far.
_MATCH = 1.5
#: In a paired study of up to this many samples, every exchange of two tubes is tried against the one that was found.
_FEW_PAIRS = 16


@dataclass(frozen=True)
class Swap:
    sample: int
    #: The level that it resembles.
    level: int
    #: 0 is the middle of its own group and 1 that of the other.
    position: float
    #: How far it lies from its own group, in that group's standard deviations.
    deviations: float


def find_swaps(views: list[Floats], markers: Floats | None, grouping: Grouping) -> list[Swap]:
    """The samples that belong to another group in any view (samples × features), or by the marker genes."""
    found = [swap for points in views for swap in _in_view(points, grouping)]
    if markers is not None:
        found += [swap for swap in _in_view(markers, grouping) if swap.deviations >= _ENOUGH_BY_MARKERS]
    first = {swap.sample: swap for swap in reversed(found)}
    return [first[sample] for sample in sorted(first)]


def _in_view(points: Floats, grouping: Grouping) -> list[Swap]:
    given, proposals = grouping.labels, [_relabel(points, grouping)]
    has_context = grouping.nuisance.size > 0 or len(np.unique(grouping.subjects)) < len(given)
    if len(given) <= _SMALL_STUDY and has_context:
        unadjusted = _relabel(points, replace(grouping.plain(), subjects=np.arange(len(given))))
        if not np.array_equal(unadjusted, proposals[0]):
            proposals.append(unadjusted)
    found = []
    for labels in proposals:
        confirmed, moved = _confirm(points, grouping, labels), np.flatnonzero(labels != given)
        if has_context and len(moved) == 2 and np.array_equal(labels[moved], given[moved[::-1]]):
            confirmed = _as_tubes(points, grouping, moved, confirmed)
        found += confirmed
    return found


def _as_tubes(points: Floats, grouping: Grouping, pair: Ints, as_labels: list[Swap]) -> list[Swap]:
    """The verdict on two exchanged samples, if they fit better with each other's batch and subject too."""
    given = grouping.labels

    def relabelled(pair: Ints) -> Ints:
        labels = given.copy()
        labels[pair] = given[pair[::-1]]
        return labels

    def noise(pair: Ints) -> float:
        return grouping.exchanged(pair).relabelled(relabelled(pair)).noise(points)

    best = pair
    if len(given) <= _FEW_PAIRS and grouping.is_paired():
        # One exchange between subjects can make two groups of the subjects, in which sound samples look swapped.
        best = min(np.argwhere((given[:, None] > given) & (given >= 0)), key=noise)
    if noise(best) >= min(grouping.noise(points), grouping.relabelled(relabelled(pair)).noise(points)) * (1 - 1e-9):
        return as_labels
    both = _confirm(points, grouping.exchanged(best), relabelled(best))
    if len(both) == 2:
        return both
    return as_labels if set(best) == set(pair) else []


def _relabel(points: Floats, grouping: Grouping) -> Ints:
    """Move the samples that are nearer another centre, the clearest first: at most a quarter of any group."""
    given, n = grouping.labels, len(grouping.labels)
    labels, sizes = given.copy(), np.bincount(given[given >= 0])
    allowed = np.where(sizes >= 3, np.maximum(sizes // 4, 1), 0)
    step = 1 if n <= _SMALL_STUDY else n // 12
    for _ in range(12 if step == 1 else 3):
        placed = place(points, grouping.relabelled(labels))
        worth_moving = (placed.position > _WORTH_MOVING) & (sizes >= 2)
        gains = np.where(worth_moving, (2 * placed.position - 1) * placed.squared_length, 0)
        left = allowed - np.bincount(given[labels != given], minlength=len(sizes))
        gain = gains.max(axis=1) * ((labels != given) | (left[given] > 0))
        movers = np.argsort(-gain, kind="stable")[: min(step, np.count_nonzero(gain))]
        if not len(movers):
            break
        for i in movers:
            left[given[i]] -= labels[i] == given[i]
            if left[given[i]] >= 0 or labels[i] != given[i]:
                labels[i] = np.argmax(gains[i])
    return labels


def _confirm(points: Floats, grouping: Grouping, labels: Ints) -> list[Swap]:
    """Put back the moved samples whose case is not clear, until all that remain are."""
    given = grouping.labels
    while len(moved := np.flatnonzero(labels != given)):
        trial = grouping.relabelled(labels)
        # Moves that line the groups up with the batches may be doing nothing else, and need firmer evidence.
        inflation, rise = trial.inflation(), _RISE_OF_FEW if len(moved) <= 2 else _RISE
        least = np.select([np.isinf(inflation), inflation > rise * grouping.inflation()], [np.inf, _FIRM], _LEAST_GAP)
        placed = place(points, trial)
        position, stayed = placed.position, np.where(labels == given, given, -1)
        # Three or more groups hardly ever sort perfectly by chance.
        orderly = len(np.unique(given[given >= 0])) > 2 and not (position[stayed >= 0] > 0.5).any()
        swaps = []
        for own, other in sorted(set(zip(given[moved].tolist(), labels[moved].tolist(), strict=True))):
            suspects = moved[(given[moved] == own) & (labels[moved] == other)]
            suspects = suspects[placed.reliability[suspects, own] > least[own, other]]
            home, away = position[stayed == own, other], 1 - position[stayed == other, own]
            swaps += _judge(suspects, other, 1 - position[suspects, own], home, away, len(given), orderly)
        if len(swaps) == len(moved):
            return [swap for swap in swaps if not _in_subgroup(points, swap, given, labels)]
        labels = given.copy()
        labels[[swap.sample for swap in swaps]] = [swap.level for swap in swaps]
    return []


def _in_subgroup(points: Floats, swap: Swap, given: Ints, labels: Ints) -> bool:
    """Whether a suspect is much closer to two fellow suspects than to the group that it seems to belong to."""
    there = np.flatnonzero(labels == swap.level)
    fellows = there[given[there] == given[swap.sample]]
    if len(fellows) < 3:
        return False
    near, far = (
        np.sort(np.linalg.norm(points[some] - points[swap.sample], axis=1))
        for some in (fellows, there[given[there] == swap.level][:500])
    )
    return bool(near[2] < 0.85 * far[:2].max())


def _judge(suspects: Ints, level: int, at: Floats, home: Floats, away: Floats, n: int, orderly: bool) -> list[Swap]:
    """Compare the suspects' places on the line with those of their own group (`home`) and the other (`away`)."""
    home, away = home[~np.isnan(home)], away[~np.isnan(away)]
    df = len(home) + len(away) - 2
    if df < 2 or not len(home) or not len(away):
        return []
    start, gap = np.median(home), np.median(away) - np.median(home)
    pooled = ((len(home) - 1) * _variance(home) + (len(away) - 1) * _variance(away)) / df
    misplaced = np.sum(home > start + gap / 2) + np.sum(away < start + gap / 2)
    separation, needed = _LEAST_SEPARATION, -special.stdtrit(df, _FALSE_ALARMS / n)
    if gap >= _WIDE_GAP:
        needed = min(needed, _ENOUGH)
        if orderly and df <= 4:
            separation = needed = _ENOUGH_IF_ORDERLY
    if gap < max(_LEAST_GAP, separation * np.sqrt(pooled)) or misplaced > 0.1 * (df + 2):
        return []
    # A group's own spread counts for more as it has more members.
    spread = np.sqrt(((len(home) - 1) * _variance(home) + 2 * pooled) / (len(home) + 1))
    position, deviations = (at - start) / gap, (at - start) / max(spread, 1e-6)
    clear = (position >= _LEAST_POSITION) & (deviations >= needed)
    clear &= position <= 1 + max(0.5, 3 * np.sqrt(_variance(away)) / gap)  # far beyond the other group is unlike it too
    return [Swap(int(suspects[i]), level, float(position[i]), float(deviations[i])) for i in np.flatnonzero(clear)]


def _variance(values: Floats) -> float:
    if len(values) >= 12:
        return float((MAD_TO_SD * np.median(np.abs(values - np.median(values)))) ** 2)
    return float(values.var(ddof=1)) if len(values) > 1 else 0.0


def find_strays(near: Neighbours, subjects: Ints, eligible: Mask) -> list[tuple[int, int]]:
    """Samples that match a sample of another subject and none of their own, each with its match.

    It finds nothing unless, with the phenotype and batches taken out, a subject's samples usually are the closest.
    """
    repeated = eligible & (np.bincount(subjects)[subjects] > 1)
    together = subjects[near.index] == subjects[:, None]
    own, other = (np.where(side, near.distance, np.inf).min(axis=1) for side in (together, ~together))
    matched = repeated & (_MATCH * own < other)
    if matched.sum() < max(4, 0.5 * repeated.sum()):
        return []
    # A relative that is not listed is farther than the last that is.
    own = np.minimum(own, near.distance[:, -1])
    stray = repeated & (_MATCH * other < own) & (other < _MATCH * np.median(own[matched])) & eligible[near.index[:, 0]]
    return [(int(i), int(near.index[i, 0])) for i in np.flatnonzero(stray)]
