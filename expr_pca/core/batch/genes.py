"""Each gene's sum of squares for batch, judged by the same units as the overall test."""

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.batch.anova import Anova, Term, width
from expr_pca.core.batch.layout import Layout
from expr_pca.core.batch.residuals import can_gather
from expr_pca.core.linear.fit import least_squares
from expr_pca.core.typed_roles import TypedRoles
from expr_pca.core.types import Matrix

#: The widest model to hold a coefficient for each subject. With missing values, its cost grows with the cube.
_WIDEST_WITH_SUBJECTS = 50


def fit_genes(x: Matrix, roles: TypedRoles) -> Anova:
    """Every gene's fit of the whole model, with the subjects if they are few."""
    columns = [*roles.biology, *roles.modelled_batches]
    if roles.block is not None and width([*columns, roles.block]) <= _WIDEST_WITH_SUBJECTS:
        columns.append(roles.block)
    return Anova(x, columns)


def gene_term(x: Matrix, anova: Anova, layout: Layout, roles: TypedRoles) -> Term | None:
    """None if the subjects are many and the matrix is too large to gather by genes."""
    if roles.block is None or layout.units.kind == "samples":
        return anova.term(layout.tested, layout.given)
    if roles.block not in anova.columns:
        return _among_units(x, anova, layout) if can_gather(x) else None
    if layout.units.kind == "within":
        return anova.term(layout.tested, [*layout.given, roles.block])
    return anova.term(layout.tested, layout.given, over=roles.block)


def _among_units(x: Matrix, anova: Anova, layout: Layout) -> Term:
    """Fit subjects' means, or departures from them. For each gene, only subjects with every value count."""
    y = blocks.per_gene(lambda tile: layout.units.of(tile.values).T, x, whole=True).T
    fit = least_squares(y, np.hstack([layout.rest, layout.contrast]))
    ss, df = fit.extra_ss(slice(layout.rest.shape[1], None))
    used, means = blocks.per_gene(lambda tile: _tally(tile, layout), y)
    total = anova.total * used / np.maximum(anova.total_df + 1, 1)  # as much of it as these units stand for
    return Term(ss, df, fit.rss, np.rint(fit.df - means), total)


def _tally(tile: blocks.Tile, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Per gene: the units that have a value, and the df spent on their subjects' means."""
    known = np.isfinite(tile.values)
    return known.sum(axis=0), layout.spent_on_means @ known
