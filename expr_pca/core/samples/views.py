"""The features (samples × k) in which a sample's label is checked."""

from collections.abc import Iterator

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.linear.fit import least_squares
from expr_pca.core.linear.moderation import moderated_f
from expr_pca.core.samples.placement import Grouping
from expr_pca.core.types import Floats, Matrix

_MARKERS = 25
#: The groups explain at least this share of a marker's variance. Weaker genes sort a study's own samples by chance,
#: above all where some are related, and would call the rest swapped.
_LEAST_SHARE = 0.5


def component_views(scores: Floats, grouping: Grouping) -> Iterator[Floats]:
    """Three ways to weigh the leading components: groups that differ clearly in one may not in another."""
    yield scores
    used = grouping.labels >= 0
    rest = orthonormal(np.hstack([np.ones((len(used), 1)), grouping.nuisance])[used])
    leading = scores[used, :6] - rest @ (rest.T @ scores[used, :6])
    explained = np.sum((orthonormal(grouping.design()[used]).T @ leading) ** 2, axis=0)
    squares = np.sum(leading**2, axis=0)
    first = int(np.argmax(explained > 0.3 * squares))
    # Those ahead of the groups' own may be an unrecorded batch. One that rests on a single sample is not, and without
    # it that sample would be misplaced.
    if first and (np.max(leading**2, axis=0) < 0.4 * squares)[:first].all():
        yield scores[:, first:]
    if used.sum() >= 20:
        # With the largest at equal weight, as in a discriminant analysis, variety within a group blurs less.
        lengths = np.linalg.norm(scores, axis=0)
        knee = min(int(used.sum()) // 5, len(lengths) - 1)
        even = (scores / np.maximum(lengths, max(lengths[knee], 1e-6 * lengths[0])))[:, : used.sum() // 2]
        # A component that rests on two samples, such as copies, would throw them far along any line.
        shares = np.partition(even**2, -2, axis=0)
        shared = shares[-2:].sum(axis=0) < 0.5 * shares.sum(axis=0)
        if shared.any():
            yield even[:, shared]


def marker_view(x: Matrix, grouping: Grouping) -> Floats | None:
    """The few genes that tell the groups apart, if they differ in too few to show in the components.

    They are chosen with every label taken as right, which can only make a sample look more like its own group.
    """
    used = grouping.labels >= 0
    design = grouping.relabelled(np.maximum(grouping.labels, 0)).design()
    if used.sum() - design.shape[1] < 6:
        return None
    # A weight of nearly nothing leaves a sample out without a copy of the matrix.
    weights = None if used.all() else np.where(used, 1, 1e-9)
    fit = least_squares(x, np.hstack([design, np.ones((len(design), 1))]), sample_weights=weights)
    groups = slice(0, grouping.labels.max() + 1)
    _, p = moderated_f(fit, groups)
    explained = fit.extra_ss(groups)[0]
    n_different = np.count_nonzero(p < 1 / len(p))
    if not 3 <= n_different <= max(_MARKERS, len(p) // 100):
        return None
    best = np.argsort(p, kind="stable")[: min(n_different, _MARKERS)]
    best = best[explained[best] >= _LEAST_SHARE * (explained + fit.rss)[best]]
    if len(best) < 3:
        return None
    values = np.ma.masked_invalid(blocks.dense(x[:, best]))
    return (values - values.mean(axis=0)).filled(0)
