"""How much of each principal component a sample column explains."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from expr_pca.core.batch.anova import Anova, Term, check_width, positive
from expr_pca.core.batch.layout import Units
from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.core.groups import Groups
from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.types import Floats


@dataclass(frozen=True, eq=False)
class Association:
    """Per component: the share explained, the same less what chance explains, and the F test. NaN if untestable."""

    r2: Floats
    adj_r2: Floats
    p_value: Floats
    #: The samples that have all the values needed, and the column's degrees of freedom.
    n: int
    df: int


def associate(scores: Floats, covariate: Covariate, given: Sequence[Covariate] = ()) -> Association:
    """Regress each column of samples × k scores on a covariate: its share of what the `given` columns leave."""
    known = np.logical_and.reduce([column.known for column in (covariate, *given)])
    n, untestable = int(known.sum()), np.full(scores.shape[1], np.nan)
    if n < 3:
        return Association(untestable, untestable, untestable, n, 0)
    check_width(given, n)
    scores, covariate = scores[known], covariate.take(known)
    design = additive_design([column.take(known) for column in given], n)
    before, rank_before = _left(scores, design)
    if covariate.is_factor:  # centring within its levels spares a column for each of thousands
        within = Units("within", Groups(covariate.values))
        after, rank = _left(within.of(scores), within.of(design))
        rank += covariate.n_levels
    else:
        after, rank = _left(scores, np.hstack([design, covariate.values[:, None] - np.median(covariate.values)]))
    df, error_df = rank - rank_before, n - rank
    if df < 1 or error_df < 1:
        return Association(untestable, untestable, untestable, n, df)
    before[before < 1e-20 * np.sum(scores**2, axis=0)] = 0
    ones = np.ones(len(before))
    term = Term(np.maximum(before - after, 0), df * ones, after, error_df * ones, before)
    return Association(term.ss / positive(before), term.gene_shares, term.f_test()[1], n, df)


def split_components(
    scores: Floats, batch: Covariate, given: Sequence[Covariate], phenotypes: Sequence[Covariate]
) -> tuple[Floats, Floats, Floats]:
    """Each component's shares that only batch, only phenotype, and either of them explains, given the other columns."""
    anova = Anova(scores, [*given, batch])
    rest = [column for column in given if column not in phenotypes]
    neither, no_batch, no_phenotype, both = (
        anova.left_by(model)[0] / positive(anova.total) for model in (rest, given, [*rest, batch], [*given, batch])
    )
    shared = neither - no_batch - no_phenotype + both  # below 0 where one effect masks the other
    return np.maximum(no_batch - both, 0), np.maximum(no_phenotype - both, 0), np.maximum(shared, 0)


def _left(scores: Floats, design: Floats) -> tuple[Floats, int]:
    q = orthonormal(design)
    return np.sum((scores - q @ (q.T @ scores)) ** 2, axis=0), q.shape[1]
