"""Test each component against the sheet's columns, the technical measures and the gene sets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from expr_pca.checks.metrics.measures import BESIDE_BIOLOGY, CLEAR_TREND, Kind, Measure
from expr_pca.core.batch.association import associate
from expr_pca.core.covariate import Covariate
from expr_pca.core.linear.pvalues import adjust_holm
from expr_pca.core.sets.standing import less_trends, matched_scores, set_standing, trend_p_value
from expr_pca.core.types import Floats, Mask
from expr_pca.study.gene_sets import FEW_GENES, MatchedSets

COLUMN, METRIC, GENE_SET = "column", "metric", "gene set"
ALPHA = 0.05
#: A column or measure is named if it explains this share of a component.
LEAST_SHARE = 0.25
#: A set is named if its genes' mean normal score is this far from 0, which puts a typical member beyond nearly three
#: quarters of the genes, and its adjusted p-value is under the second figure.
LEAST_SCORE, _SET_ALPHA = 0.6, 0.01
#: Of each kind, at most this many are named, each with at least this share of the first one's strength.
_MOST, _NEAR_THE_BEST = 3, 0.75


@dataclass(frozen=True, eq=False)
class Components:
    names: list[str]
    #: Samples × components, and genes × components; NaN for a gene that was left out.
    scores: Floats
    loadings: Floats
    #: Each one's share of the variance, and each gene's mean.
    shares: Floats
    means: Floats

    @property
    def genes(self) -> Mask:
        return np.isfinite(self.loadings).all(axis=1)


def with_columns(components: Components, covariates: Sequence[Covariate]) -> pd.DataFrame:
    strength, p_value, direction = _associations(components, covariates)
    names = [column.name for column in covariates]
    return _table(components, COLUMN, names, strength, p_value, direction, strength >= LEAST_SHARE)


def with_measures(components: Components, measures: Sequence[Measure], recorded: Floats) -> pd.DataFrame:
    """Any strong biology moves most measures a little. So one is named only if its own genes lead the component too.

    `recorded` is the share of each component that a column of the sheet was named for, or 0.
    """
    strength, p_value, direction = _associations(components, [found.covariate for found in measures])
    is_clear, needed = strength >= LEAST_SHARE, np.where(recorded > 0, BESIDE_BIOLOGY, 1)
    for i, found in enumerate(measures):
        if found.kind is Kind.LENGTH:
            # The samples' slopes mix all components, so with few samples the loadings are the better witness.
            clearness = found.in_genes(components.loadings)
            direction[i] = np.sign(clearness)
            p_value[i] = np.minimum(2 * np.fmin(p_value[i], trend_p_value(clearness * CLEAR_TREND)), 1)
            is_clear[i] = np.abs(clearness) >= np.where(is_clear[i], needed, BESIDE_BIOLOGY)
        elif found.kind is not Kind.SEX and (tested := np.flatnonzero(is_clear[i])).size:
            clearness = found.in_genes(components.loadings[:, tested]) * direction[i, tested]
            is_clear[i, tested] = (np.abs(clearness) if found.kind is Kind.DEPTH else clearness) >= needed[tested]
        if found.kind is Kind.SPREAD:  # it has no genes of its own, so beside a known cause it says nothing
            is_clear[i] &= recorded == 0
        elif found.kind is Kind.SEX:  # the sheet may have it already
            is_clear[i] &= ~np.isclose(strength[i], recorded)
    return _table(components, METRIC, [found.name for found in measures], strength, p_value, direction, is_clear)


def with_sets(components: Components, collections: Sequence[MatchedSets], lengths: Floats) -> pd.DataFrame:
    """What genes × k `lengths` explain is taken out first, or a length bias would name the sets of short genes."""
    genes = components.genes
    scores = matched_scores(less_trends(components.loadings[genes], lengths[genes]), components.means[genes])
    memberships = [sets.membership.take_genes(genes) for sets in collections]
    standings = [set_standing(scores, members) for members in memberships]
    score, p_value = np.vstack([s.strength for s in standings]), np.vstack([s.p_value for s in standings])
    sizes = np.concatenate([members.sizes for members in memberships])
    is_clear = (np.abs(score) >= LEAST_SCORE) & (sizes[:, None] >= FEW_GENES)
    names = [name for sets in collections for name in sets.names]
    return _table(components, GENE_SET, names, np.abs(score), p_value, np.sign(score), is_clear)


def _associations(components: Components, covariates: Sequence[Covariate]) -> tuple[Floats, Floats, Floats]:
    """Columns × components: the adjusted R², its p-value, and the sign of a number's slope (0 for a factor)."""
    strength, p_value, direction = np.zeros((3, len(covariates), len(components.names)))
    for i, column in enumerate(covariates):
        found = associate(components.scores, column)
        strength[i], p_value[i] = np.maximum(found.adj_r2, 0), found.p_value
        if not column.is_factor and column.known.any():
            direction[i] = np.sign(column.completed().columns()[:, 0] @ components.scores)
    return strength, p_value, direction


def _table(
    components: Components,
    kind: str,
    names: list[str],
    strength: Floats,
    p_value: Floats,
    direction: Floats,
    is_clear: Mask,
) -> pd.DataFrame:
    """From candidates × components arrays, with the strongest first within each component."""
    adjusted = np.column_stack([adjust_holm(p) for p in p_value.T])
    is_named = is_clear & (adjusted < (_SET_ALPHA if kind == GENE_SET else ALPHA))
    eligible = np.where(is_named, strength, -1)
    is_named &= np.argsort(np.argsort(-eligible, axis=0, kind="stable"), axis=0) < _MOST
    if kind != METRIC:  # each measure has shown itself in its own genes
        is_named &= eligible >= _NEAR_THE_BEST * eligible.max(axis=0, initial=0)
    order = np.argsort(-strength, axis=0, kind="stable")
    values = {"strength": strength, "direction": direction, "p_value": p_value, "adj_p_value": adjusted}
    columns = {name: np.take_along_axis(array, order, 0).T.ravel() for name, array in values.items()}
    return pd.DataFrame(
        {
            "pc": np.repeat(components.names, len(names)),
            "kind": kind,
            "name": np.array(names, dtype=object)[order.T.ravel()],
            **columns,
            "named": np.take_along_axis(is_named, order, 0).T.ravel(),
        }
    )
