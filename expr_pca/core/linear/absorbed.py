"""Least squares with missing values and a factor of many levels, which is fitted by each gene's own level means.

Only the other columns then need normal equations, whose cost grows with the cube of their number.
"""

from functools import partial

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.groups import Groups
from expr_pca.core.linear.basis import Basis
from expr_pca.core.linear.normal import cross_products
from expr_pca.core.linear.stacks import Factors
from expr_pca.core.types import Floats, Matrix


def absorbed_fit(x: Matrix, groups: Groups, design: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Columns (samples × k) that span the groups and the design, and each gene's coefficients on them, RSS and df."""
    indicators = groups.indicator.T.toarray()
    basis = Basis.of(np.hstack([indicators, design]))
    rest = basis.q @ basis.added_by(slice(groups.size, None))
    coefficients, rss, df = blocks.per_gene(partial(_fit, groups, rest), x, whole=True)
    return np.hstack([indicators, rest]), coefficients, rss, df


def _fit(groups: Groups, rest: Floats, tile: blocks.Tile) -> tuple[Floats, Floats, Floats]:
    known = np.isfinite(tile.values)
    y, w, size = np.where(known, tile.values, 0.0), known.astype(np.float64), rest.shape[1]
    counts = groups.sums(w)  # groups × genes
    share = 1 / np.maximum(counts, 1)
    means = groups.sums(y) * share
    y -= means[groups.codes] * w
    rss, df = np.einsum("ig,ig->g", y, y), counts.sum(axis=0) - np.count_nonzero(counts, axis=0)
    if not size:
        return means.T, rss, df
    sums = groups.weighted_sums(w, rest)  # genes × groups × size
    centres = sums * share.T[:, :, None]
    # A last row of scale 1 keeps a matrix that is all rounding error from passing for one of full rank.
    matrices, scores = np.zeros((size + 1, size + 1, len(rss))), np.zeros((size + 1, len(rss)))
    matrices[:-1, :-1] = cross_products(rest, w) - (centres.transpose(0, 2, 1) @ sums).transpose(1, 2, 0)
    matrices[-1, -1], scores[:-1] = 1, rest.T @ y
    factors = Factors.of(matrices)
    slopes, df = factors.solve(scores)[:-1].T, df - factors.rank + 1
    rss = np.where(df > 0, np.maximum(rss - np.vecdot(slopes, scores[:-1].T), 0), 0)
    return np.hstack([means.T - (centres @ slopes[:, :, None])[:, :, 0], slopes]), rss, df
