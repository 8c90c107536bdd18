"""Split each gene's variance among a model's terms (Hoffman and Schadt 2016)."""

from collections.abc import Sequence

import numpy as np

from expr_pca.core.linear.fit import LinearFit
from expr_pca.core.mixed.fit import MixedFit
from expr_pca.core.mixed.terms import RandomTerm
from expr_pca.core.types import Floats


def spread_contrasts(design: Floats, columns: np.ndarray) -> Floats:
    """Contrasts (columns × k) whose squares add up to the variance, over the samples, of what these columns fit."""
    centred = design[:, columns] - design[:, columns].mean(axis=0)
    lengths = np.maximum(np.linalg.norm(centred, axis=0), np.finfo(float).tiny)
    _, values, axes = np.linalg.svd(centred / lengths, full_matrices=False)
    kept = values > 1e-10 * values[0]
    contrasts = np.zeros((design.shape[1], kept.sum()))
    contrasts[columns] = (axes[kept] * values[kept, None] * lengths).T / np.sqrt(len(design) - 1)
    return contrasts


def mixed_shares(fit: MixedFit, fixed: Sequence[Floats], *, in_sample: bool = False) -> Floats:
    """Genes × (fixed terms, random terms, residual). Each fixed term is given by its `spread_contrasts`.

    A fixed term has the variance of its fitted values, and a random one its variance in the population. With
    `in_sample`, both estimate the variance that the term really makes in these samples: the first loses what chance
    adds, and the second what a few groups cannot show.
    """
    found, parts = fit.variances, []
    for contrasts in fixed:
        variance = _fitted_variance(fit.linear, fit.effects, contrasts)
        if in_sample:
            unscaled = fit.covariances(slice(None), fit.linear.basis.directions(contrasts))[:, 0]
            variance = np.maximum(variance - found.residual * np.einsum("gkk->g", unscaled), 0)
        parts.append(variance)
    for term, covariances in zip(fit.terms, fit.term_covariances(), strict=True):
        parts.append(np.einsum("gab,ab->g", covariances, _second_moments(term, about_mean=in_sample)))
    return _shares([*parts, found.residual / found.mean_weight])


def linear_shares(fit: LinearFit, fixed: Sequence[Floats], mean_weight: Floats | float) -> Floats:
    """The same for a model of fixed terms alone."""
    residual = np.where(fit.rss > 0, fit.variance / mean_weight, np.nan)
    return _shares([*(_fitted_variance(fit, fit.effects, contrasts) for contrasts in fixed), residual])


def _fitted_variance(linear: LinearFit, effects: Floats, contrasts: Floats) -> Floats:
    estimable = ~np.isnan(linear.contrasts(contrasts)[1]).any(axis=1)
    return np.where(estimable, np.sum((effects @ linear.basis.directions(contrasts)) ** 2, axis=1), np.nan)


def _second_moments(term: RandomTerm, *, about_mean: bool) -> Floats:
    n, products = len(term.columns), term.columns.T @ term.columns
    if not about_mean:
        return products / n
    sums = term.groups.sums(term.columns)
    return (products - sums.T @ sums / n) / (n - 1)


def _shares(parts: list[Floats]) -> Floats:
    variances = np.column_stack(parts)
    return variances / variances.sum(axis=1, keepdims=True)
