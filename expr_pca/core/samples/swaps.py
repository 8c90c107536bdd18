"""Samples that, left out, clearly belong to another group or subject."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from expr_pca.core import blocks
from expr_pca.core.linear.basis import Basis, orthonormal
from expr_pca.core.linear.fit import least_squares
from expr_pca.core.linear.moderation import moderated_f
from expr_pca.core.samples.neighbours import Neighbours
from expr_pca.core.samples.outliers import MAD_TO_SD
from expr_pca.core.types import Floats, Ints, Mask, Matrix

#: Two groups are distinct if their left-out members lie this far apart: as a share of the distance between their
#: fitted centres, and in standard deviations.
_LEAST_GAP, _LEAST_SEPARATION = 0.3, 3.5
#: A swapped sample lies at least this far along the way from its own group to the other.
_LEAST_POSITION = 0.65
#: The chance, in a whole study, that a rightly labelled sample strays as far from its group.
_FALSE_ALARMS = 0.05
#: Up to this many samples, one wrong label distorts the fit enough for the search to go in small steps.
_SMALL_STUDY = 100
_MARKERS = 25


@dataclass(frozen=True)
class Swap:
    sample: int
    #: The level that it resembles.
    level: int
    #: 0 is the middle of its own group and 1 that of the other.
    position: float
    #: How far it lies from its own group, in that group's standard deviations.
    deviations: float


@dataclass(frozen=True, eq=False)
class Grouping:
    """The labels to be checked (−1: takes no part), and design columns for the other effects."""

    labels: Ints
    nuisance: Floats

    def design(self) -> Floats:
        """An indicator for each level, then the other effects; zero for samples that take no part."""
        indicators = self.labels[:, None] == np.arange(self.labels.max() + 1)
        return np.hstack([indicators, self.nuisance]) * (self.labels >= 0)[:, None]

    def plain(self) -> "Grouping":
        return Grouping(self.labels, self.nuisance[:, :0])

    def estimable(self) -> "Grouping":
        """Without the other effects if they hide a comparison of groups."""
        design, used = self.design(), np.unique(self.labels[self.labels >= 0])
        axes = np.eye(design.shape[1])
        return self if Basis.of(design).estimable(axes[:, used[1:]] - axes[:, used[:1]]).all() else self.plain()


def component_views(scores: Floats, grouping: Grouping) -> Iterator[Floats]:
    """The leading components; then the same without those ahead of the groups', which may be an unrecorded batch."""
    yield scores
    used = grouping.labels >= 0
    rest = orthonormal(np.hstack([np.ones((len(used), 1)), grouping.nuisance])[used])
    leading = scores[used, :10] - rest @ (rest.T @ scores[used, :10])
    explained = np.sum((orthonormal(grouping.design()[used]).T @ leading) ** 2, axis=0)
    if first := int(np.argmax(explained > 0.3 * np.sum(leading**2, axis=0))):
        yield scores[:, first:]


def marker_view(x: Matrix, grouping: Grouping) -> Floats | None:
    """The few genes that tell the groups apart best, for groups that differ in little else.

    They are chosen with every label taken as right, which can only make a sample look more like its own group.
    """
    design = np.hstack([grouping.design(), np.flatnonzero(grouping.labels < 0)[:50] == np.arange(x.shape[0])[:, None]])
    if len(design) - design.shape[1] < 6:
        return None
    design = np.hstack([design, np.ones((len(design), 1))])
    _, p = moderated_f(least_squares(x, design), slice(0, grouping.labels.max() + 1))
    best = np.argsort(p, kind="stable")[:_MARKERS]
    best = best[p[best] < 1 / len(p)]
    if len(best) < 3:
        return None
    values = np.ma.masked_invalid(blocks.dense((x.tocsc() if blocks.is_sparse(x) else x)[:, best]))
    return (values - values.mean(axis=0)).filled(0)


def find_swaps(views: list[Floats], grouping: Grouping) -> list[Swap]:
    """The samples that belong to another group in any view (samples × features)."""
    # In a small study a wrong label leaks into the batch effects, so suspects are also sought without them.
    small = len(grouping.labels) <= _SMALL_STUDY and grouping.nuisance.size > 0
    found: dict[int, Swap] = {}
    for points in views:
        tried = [grouping.labels]
        for start in [grouping, grouping.plain()] if small else [grouping]:
            labels = _relabel(points, start)
            if not any(np.array_equal(labels, other) for other in tried):
                found = {swap.sample: swap for swap in _confirm(points, grouping, labels)} | found
                tried.append(labels)
    return [found[sample] for sample in sorted(found)]


def _positions(points: Floats, grouping: Grouping) -> tuple[Floats, Floats]:
    """Samples × levels: where each sample falls on the line from its group's centre (0) to each other centre (1).

    The centres and other effects are fitted without the sample. Also gives each line's squared length.
    """
    labels, design = grouping.labels, grouping.design()
    basis, rows = Basis.of(design), np.arange(len(labels))
    effects, free = basis.q.T @ points, 1 - np.einsum("ij,ij->i", basis.q, basis.q)
    errors = (points - basis.q @ effects) / np.where((free > 1e-6) & (labels >= 0), free, np.nan)[:, None]
    to_centres = basis.to_coefficients[: labels.max() + 1]
    centres, pull = to_centres @ effects, basis.q @ to_centres.T
    # Without sample i, the line from its centre a to centre b is (b − a) − pull × errors[i].
    pull -= pull[rows, labels, None]
    along = errors @ centres.T
    along -= along[rows, labels, None]
    products, own = centres @ centres.T, np.einsum("ij,ij->i", errors, errors)[:, None]
    between = np.diagonal(products)[:, None] + np.diagonal(products) - 2 * products
    lengths = between[labels] - 2 * pull * along + pull**2 * own
    lengths[~(lengths > 1e-12 * between.max())] = np.nan
    return (along - pull * own) / lengths, lengths


def _relabel(points: Floats, grouping: Grouping) -> Ints:
    """Move the samples that are nearer another centre, the clearest first: at most a quarter of any group."""
    given, n = grouping.labels, len(grouping.labels)
    labels, sizes = given.copy(), np.bincount(given[given >= 0])
    allowed = np.where(sizes >= 3, np.maximum(sizes // 4, 1), 0)
    for _ in range(6 if n <= _SMALL_STUDY else 2):
        position, lengths = _positions(points, Grouping(labels, grouping.nuisance))
        gains = np.nan_to_num((2 * position - 1) * lengths) * (sizes >= 2)
        gain = gains.max(axis=1) * (labels == given) * (allowed[given] > 0)
        movers = np.argsort(-gain, kind="stable")[: min(max(n // 12, 1), np.count_nonzero(gain > 0))]
        if not len(movers):
            break
        for i in movers:
            if allowed[given[i]]:
                allowed[given[i]] -= 1
                labels[i] = np.argmax(gains[i])
    return labels


def _confirm(points: Floats, grouping: Grouping, labels: Ints) -> list[Swap]:
    """Put back the moved samples whose case is not clear, until all that remain are."""
    given = grouping.labels
    while len(moved := np.flatnonzero(labels != given)):
        position, _ = _positions(points, Grouping(labels, grouping.nuisance))
        stayed = np.where(labels == given, given, -1)
        swaps = []
        for own, other in sorted(set(zip(given[moved].tolist(), labels[moved].tolist(), strict=True))):
            suspects = moved[(given[moved] == own) & (labels[moved] == other)]
            home, away = position[stayed == own, other], 1 - position[stayed == other, own]
            swaps += _judge(suspects, other, 1 - position[suspects, own], home, away, len(given))
        if len(swaps) == len(moved):
            return swaps
        labels = given.copy()
        labels[[swap.sample for swap in swaps]] = [swap.level for swap in swaps]
    return []


def _judge(suspects: Ints, level: int, at: Floats, home: Floats, away: Floats, n: int) -> list[Swap]:
    """Compare the suspects' places on the line with those of their own group (`home`) and the other (`away`)."""
    home, away = home[~np.isnan(home)], away[~np.isnan(away)]
    df = len(home) + len(away) - 2
    if df < 2 or not len(home) or not len(away):
        return []
    start, gap = np.median(home), np.median(away) - np.median(home)
    pooled = ((len(home) - 1) * _variance(home) + (len(away) - 1) * _variance(away)) / df
    misplaced = np.sum(home > start + gap / 2) + np.sum(away < start + gap / 2)
    if gap < max(_LEAST_GAP, _LEAST_SEPARATION * np.sqrt(pooled)) or misplaced > 0.1 * (df + 2):
        return []
    # A group's own spread counts for more as it has more members.
    spread = np.sqrt(((len(home) - 1) * _variance(home) + 2 * pooled) / (len(home) + 1))
    position, deviations = (at - start) / gap, (at - start) / max(spread, 1e-6)
    clear = (position >= _LEAST_POSITION) & (deviations >= -special.stdtrit(df, _FALSE_ALARMS / n))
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
    matched = repeated & (1.5 * own < other)
    if matched.sum() < max(4, 0.5 * repeated.sum()):
        return []
    # A relative that is not listed is farther than the last that is.
    own = np.minimum(own, near.distance[:, -1])
    stray = repeated & (1.5 * other < own) & (other < 1.5 * np.median(own[matched])) & eligible[near.index[:, 0]]
    return [(int(i), int(near.index[i, 0])) for i in np.flatnonzero(stray)]
