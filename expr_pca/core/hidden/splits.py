"""Splits of the samples into two tight clusters, as an unrecorded batch makes.

A batch adds a pattern that takes just two values. Its indicator then lies almost wholly among the large patterns of
the data, however those mix it with others. So the search is for the indicators that do, and each is judged by how many
would do as well if the patterns pointed in random directions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import special

from expr_pca.core.covariate import Covariate
from expr_pca.core.groups import Groups, crossed
from expr_pca.core.hidden.patterns import Overlap, Patterns, gene_sums, robust_lean
from expr_pca.core.hidden.residuals import Residuals
from expr_pca.core.linear.moderation import f_test, moderate
from expr_pca.core.linear.pvalues import adjust_bh
from expr_pca.core.types import Floats, Ints, Mask

#: A split counts if chance is expected to give fewer than this many as tight, among all the possible ones.
FALSE_SPLITS = 0.05
#: The same for a second look, at the residuals alone, which guards the first and so can be lenient.
_FALSE_WITHIN = 0.2
#: The leading components must hold this share of it. Cutting a smooth factor in two gives 0.64 to 0.75.
_HELD = 0.9
#: The search starts from this many patterns, and from their sums and differences.
_STARTS = 6
_MOST_MOVES = 40
#: With fewer residual degrees of freedom, any pattern is close to some split.
_LEAST_DF = 4
#: A split divides a group if it leaves this share of it on each side: one sample in twelve.
_MIXED = 0.08
_FDR = 0.05


@dataclass(frozen=True, eq=False)
class Split:
    #: The smaller cluster.
    members: Mask
    #: The number of splits as tight that chance is expected to give.
    by_chance: float
    overlap: Overlap


def find_splits(others: Residuals, phenotypes: Sequence[Covariate]) -> list[Split]:
    """The splits that are too tight for chance once the columns of `others` are fitted; the tightest first."""
    model, tested = others.given(*phenotypes), others.axes_of(phenotypes)
    if model.df < _LEAST_DF or len((patterns := Patterns.of(model)).sizes) < _LEAST_DF:
        return []
    vectors, sizes = _without_true_effects(model, patterns, tested)
    weights = _weights(sizes)
    large, used = vectors[:, weights > 0] * np.sqrt(weights[weights > 0]), others.free > 1e-6
    indicators, tightness = _climb(_starts(vectors, tested), large, others)
    weights = np.pad(weights, (0, max(others.df - len(weights), 0)))
    found: list[Split] = []
    for k in np.argsort(-tightness):
        members = used & (indicators[:, k] != (2 * indicators[used, k].sum() > used.sum()))
        if members.sum() < 2 or any(_are_alike(members, split.members, others) for split in found):
            continue
        log_chance = _log_chance(tightness[k] - weights) + (used.sum() - 1) * np.log(2)
        if log_chance > np.log(FALSE_SPLITS):
            break
        left = others.of(members[:, None].astype(float))[:, 0]
        overlap = Overlap.of(members.astype(float), others, tested)
        is_held = np.sum((left @ vectors) ** 2) >= _HELD * (left @ left)
        if is_held and overlap.share < 1 - 1e-6 and _shows_within_groups(members, model, patterns, phenotypes):
            found.append(Split(members, float(np.exp(log_chance)), overlap))
    return found


def _weights(sizes: Floats) -> Floats:
    """1 for a pattern far above the median one, and 0 for those under it."""
    return np.maximum(1 - np.median(sizes) / sizes, 0)


def _shows_within_groups(members: Mask, model: Residuals, patterns: Patterns, phenotypes: Sequence[Covariate]) -> bool:
    """Whether the residuals alone show a split, among all those with no more strays.

    Where most genes have an effect, any set of whole groups is tight, and stays nearly so with a few samples moved.
    """
    left, weights = model.of(members[:, None].astype(float))[:, 0], _weights(patterns.sizes)
    tightness = (left @ patterns.vectors) ** 2 @ weights / (left @ left)
    n, strays = len(members), np.arange(1, crossing(members, phenotypes).strays.sum() + 1)
    log_splits = special.logsumexp(-np.log(n + 1) - special.betaln(strays + 1, n - strays + 1))
    terms = tightness - np.pad(weights, (0, max(model.df - len(weights), 0)))
    return bool(_log_chance(terms) + log_splits <= np.log(_FALSE_WITHIN))


def _without_true_effects(model: Residuals, patterns: Patterns, tested: Floats) -> tuple[Floats, Floats]:
    """The patterns and their sizes as they would be among genes with no effect of the phenotypes."""
    if not tested.shape[1]:
        return patterns.vectors, patterns.sizes
    # Where only the leading components are known, all their patterns together would fit any effect exactly.
    k = len(patterns.sizes) if len(patterns.sizes) >= model.df else len(patterns.sizes) // 2
    slopes, scale = robust_lean(patterns.along(model, patterns.vectors[:, :k]), patterns.along(model, tested))
    slopes = np.pad(slopes, ((0, len(patterns.sizes) - k), (0, 0)))
    leaning = (patterns.vectors + tested @ slopes.T) * np.sqrt(patterns.sizes)
    noise = np.minimum(scale**2 * len(patterns.genes), np.median(patterns.sizes))
    vectors, roots, _ = np.linalg.svd(np.hstack([leaning, tested * np.sqrt(noise)]), full_matrices=False)
    return vectors, np.maximum(roots**2, 1e-12 * roots[0] ** 2)


def _starts(vectors: Floats, tested: Floats) -> Floats:
    """Samples × starts: some directions among the leading patterns, each cut where that parts it best."""
    leading = vectors[:, : min(_STARTS, vectors.shape[1] // 2)].T
    directions = [*leading, *(a + sign * b for a, b in combinations(leading, 2) for sign in (1, -1))]
    for k in range(2, len(leading) + 3) if tested.shape[1] else ():
        # The direction among the first k patterns that is closest to what is tested.
        directions.append(vectors[:, :k] @ np.linalg.svd(vectors[:, :k].T @ tested)[0][:, 0])
    scores = np.column_stack(directions)
    ranked, below = np.sort(scores, axis=0), np.arange(1, len(scores))[:, None]
    between = np.cumsum(ranked - ranked.mean(axis=0), axis=0)[:-1] ** 2 / (below * (len(scores) - below))
    return (scores > ranked[between.argmax(axis=0), np.arange(scores.shape[1])]).astype(float)


def _climb(indicators: Floats, large: Floats, others: Residuals) -> tuple[Mask, Floats]:
    """Move samples across each split for as long as that raises its share in the `large` patterns."""
    own, free = np.sum(large**2, axis=1)[:, None], others.free[:, None]

    def shares(indicators: Floats) -> tuple[Floats, Floats]:
        """Of each split, and samples × splits for each with one sample moved."""
        inside, left, step = large.T @ indicators, others.of(indicators), 1 - 2 * indicators
        held, whole = np.sum(inside**2, axis=0), np.sum(left**2, axis=0)
        return _ratio(held, whole), _ratio(held + 2 * step * (large @ inside) + own, whole + 2 * step * left + free)

    now, moved = shares(indicators)
    for _ in range(_MOST_MOVES):
        gains = moved > now + 1e-9
        if not gains.any():
            break
        # Moving all that gain is quick in a large study. Where that does worse, only the best one moves.
        all_at_once = shares(np.abs(indicators - gains))[0] > moved.max(axis=0)
        best = np.arange(len(gains))[:, None] == moved.argmax(axis=0)
        indicators = np.abs(indicators - (gains & (all_at_once | best)))
        now, moved = shares(indicators)
    return indicators > 0, now


def _ratio(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 1e-6, whole, np.inf)


def _are_alike(a: Mask, b: Mask, others: Residuals) -> bool:
    left = others.of(np.column_stack([a, b]).astype(float))
    (aa, ab), (_, bb) = left.T @ left
    return bool(ab**2 >= _HELD * aa * bb)


def _log_chance(terms: Floats) -> float:
    """log P(Σ terms × z² ≤ 0) for standard normal z, by a saddlepoint approximation."""
    if terms.min() >= 0:
        return -np.inf
    if terms.sum() <= 0:
        return 0.0
    distinct, times = np.unique(terms, return_counts=True)
    tilts = (1 - np.geomspace(1, 1e-6, 400)[1:]) / (-2 * terms.min())
    cumulants = -np.log1p(2 * tilts[:, None] * distinct) @ times / 2
    tilt = tilts[cumulants.argmin()]
    curvature = 2 * (distinct / (1 + 2 * tilt * distinct)) ** 2 @ times
    return float(cumulants.min() + np.log(special.erfcx(tilt * np.sqrt(curvature / 2)) / 2))


@dataclass(frozen=True, eq=False)
class Crossing:
    """How a split lies across the groups that the phenotypes make."""

    #: The samples of the groups that it divides, and those groups' share of all.
    in_mixed: Mask
    mixed_share: float
    #: The samples that are in the other cluster than most of their group.
    strays: Mask


def crossing(members: Mask, phenotypes: Sequence[Covariate]) -> Crossing:
    cells: Ints = crossed(np.zeros(len(members), np.intp), *(c.values + 1 for c in phenotypes if c.is_factor))
    inside = Groups(cells).means(members[:, None].astype(float))[:, 0]
    mixed = np.minimum(inside, 1 - inside) >= _MIXED
    return Crossing(mixed[cells], float(mixed.mean()), members != (inside > 0.5)[cells])


def n_following_labels(others: Residuals, phenotypes: Sequence[Covariate], members: Mask) -> int:
    """The genes that differ by phenotype within the clusters, among the groups that the split divides.

    If the strays are mislabelled, the clusters are the true groups and there are none.
    """
    unmixed = np.flatnonzero(~crossing(members, phenotypes).in_mixed).tolist()
    clusters = Covariate("", members.astype(np.intp), ("", ""))
    narrow = replace(others, left_out=tuple({*others.left_out, *unmixed})).given(clusters)
    wide, tested, loadings = narrow.given(*phenotypes), narrow.axes_of(phenotypes), others.spectrum.loadings
    if not tested.shape[1] or wide.df < 1:
        return 0
    explained = np.sum((loadings @ (others.spectrum.scores.T @ tested)) ** 2, axis=1)
    df = np.full(len(loadings), float(wide.df))
    moderation = moderate(gene_sums(wide, loadings) / df, df)
    p = f_test(explained, np.full(len(df), float(tested.shape[1])), df, moderation)[1]
    return int(np.count_nonzero(adjust_bh(p) < _FDR))
