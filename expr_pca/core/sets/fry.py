"""The self-contained test: do a set's genes change at all? It is the limit of roast (Wu and others 2010)."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import special

from expr_pca.core import blocks
from expr_pca.core.linear.fit import LinearFit
from expr_pca.core.linear.moderation import Moderation
from expr_pca.core.linear.pvalues import t_two_sided
from expr_pca.core.linear.weighting import Weighted
from expr_pca.core.mixed.inference import contrast
from expr_pca.core.mixed.terms import RandomTerm
from expr_pca.core.sets.effects import Effects
from expr_pca.core.sets.membership import Membership
from expr_pca.core.types import Floats, Ints

#: A variance made without the largest effect is worth this share of the residual df; it is limma's figure.
_TRIMMED_DF = 0.92
_NODES = 128


def self_contained(effects: Effects, sets: Membership, prior: Moderation) -> tuple[Floats, Floats]:
    """The t of each set's mean standardised gene, and its p-value.

    A gene's scale leaves out its largest effect, whichever that is. So it treats the contrast like any residual, which
    keeps the test valid, and a true change does not inflate it.
    """
    df = effects.df

    def standardise(found: Floats, genes: Ints) -> Floats:
        squares = found**2
        trimmed = (squares.sum(axis=1) - squares.max(axis=1)) / (df + 1 - _expected_largest(df + 1))
        own_df = np.full(len(genes), _TRIMMED_DF * df)
        variance = Moderation.of(trimmed, own_df, prior.prior_variance[genes], prior.prior_df[genes]).variance
        return found / np.sqrt(np.nan_to_num(variance, nan=np.inf))[:, None]

    means = effects.set_means(sets, standardise)
    noise = np.sqrt(np.mean(means[:, 1:] ** 2, axis=1))
    t = means[:, 0] / np.where(noise > 0, noise, np.nan)
    return t, t_two_sided(t, df)


@cache
def _expected_largest(n: int) -> float:
    """The mean of the largest of n χ²₁, by Gaussian quadrature over its quantiles."""
    nodes, weights = special.roots_sh_legendre(_NODES)
    return float(np.sum(weights * n * nodes ** (n - 1) * special.chdtri(1, 1 - nodes)))


def self_contained_mixed(
    data: Weighted,
    linear: LinearFit,
    design: Floats,
    terms: Sequence[RandomTerm],
    weights: Floats,
    sets: Membership,
    variance: Floats,
) -> tuple[Floats, Floats]:
    """The same for a mixed model: each set's mean standardised gene is fitted with variances of its own."""
    scale = 1 / np.sqrt(np.nan_to_num(variance, nan=np.inf))
    by_gene = sets.matrix.tocsc()

    def sums(tile: blocks.Tile, precision: Floats | None = None) -> tuple[Floats, Floats]:
        values = np.where(np.isfinite(tile.values), tile.values, linear.fitted(tile.rows, tile.cols))
        members = by_gene[:, tile.cols]
        # The variance of a sum is the sum of the variances, which gives the set weights of its own.
        noise = np.ones_like(values) if precision is None else 1 / np.where(precision > 0, precision, np.inf)
        return members @ (values * scale[tile.cols]).T, members @ (noise * scale[tile.cols] ** 2).T

    matrices = [x for x in (data.y, data.weights) if x is not None]
    totals, noise = blocks.total(sums, *matrices, split="genes", whole=True)
    precision = None if data.weights is None else (1 / np.where(noise > 0, noise, np.inf)).T
    fit = Weighted(np.ascontiguousarray(totals.T), precision, data.sample_weights).fit_mixed(design, terms)
    found = contrast(fit, weights)
    t = found.value / found.standard_error
    return t, t_two_sided(t, found.df)
