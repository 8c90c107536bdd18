"""Which phenotype comparisons survive the batches, and at what cost."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from expr_pca.core.batch.anova import check_width
from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.core.groups import Groups
from expr_pca.core.linear.basis import Basis
from expr_pca.core.typed_roles import TypedRoles, cross_table, determines
from expr_pca.core.types import Floats, Ints, Mask

#: Above this variance inflation a design is nearly confounded.
NEARLY_CONFOUNDED = 4.0
#: A variance under this, of standardised columns, is rounding error.
_ROUNDING = 1e-11


@dataclass(frozen=True, eq=False)
class Comparisons:
    """Each pair of a phenotype's levels, or its slope if it is a number."""

    phenotype: Covariate
    #: Pairs × 2: the level and its baseline; (0, 0) for a slope.
    pairs: Ints
    #: Per pair: the factor by which the batch columns inflate its variance, infinite if they confound it.
    inflation: Floats
    #: Per pair: whether it can be estimated with every column in the model.
    estimable: Mask
    #: Per pair: its samples, or its subjects if each has one value of the phenotype.
    size: Ints
    by_subject: bool
    #: The covariates and other phenotypes that it is judged given, and those that confound it even without batch.
    given: tuple[Covariate, ...]
    aliases: tuple[Covariate, ...]

    def names(self, pair: int) -> tuple[str, str]:
        levels = self.phenotype.levels or ("",)
        return levels[self.pairs[pair, 0]], levels[self.pairs[pair, 1]]

    @property
    def worst(self) -> int:
        return int(np.argmax(self.inflation.round(9)))

    @property
    def is_confounded(self) -> bool:
        return bool(np.isinf(self.inflation).any())

    @property
    def is_strained(self) -> bool:
        """Whether the worst pair is confounded, or nearly so."""
        return bool(self.inflation.max() > NEARLY_CONFOUNDED + 1e-9)

    def confounders(self, batches: Sequence[Covariate]) -> list[Covariate]:
        """The batch columns that each confound the worst pair by themselves."""
        pair = self.pairs[[self.worst]]
        return [batch for batch in batches if np.isinf(variances(self.phenotype, [*self.given, batch], pair)).any()]

    def informing(self, batch: Covariate) -> Mask:
        """Pairs × batches: those that hold both levels; for a pair with none, those that link it to other levels."""
        if not self.phenotype.is_factor:
            values, low = self.phenotype.values, np.full(batch.n_levels, np.inf)
            np.minimum.at(low, batch.values, values)
            return (np.bincount(batch.values, values > low[batch.values]) > 0)[None] & self.estimable[:, None]
        present = cross_table(self.phenotype, batch) > 0
        level, baseline = present[self.pairs.T]
        direct, links = level & baseline, (level | baseline) & (present.sum(axis=0) > 1)
        return np.where(direct.any(axis=1, keepdims=True), direct, links) & self.estimable[:, None]


def compare(roles: TypedRoles) -> list[Comparisons]:
    """Audit each phenotype against all the batch columns together."""
    if roles.phenotypes:
        check_width([*roles.biology, *roles.modelled_batches], len(roles.phenotypes[0].values))
    return [comparisons(phenotype, roles, roles.modelled_batches) for phenotype in roles.phenotypes]


def comparisons(phenotype: Covariate, roles: TypedRoles, batches: Sequence[Covariate]) -> Comparisons:
    """Audit one phenotype against these batch columns."""
    pairs = np.column_stack(np.triu_indices(phenotype.n_levels, 1)[::-1]) if phenotype.is_factor else np.array([[0, 0]])
    others = [column for column in roles.biology if column is not phenotype]
    given, plain = others, variances(phenotype, others, pairs)
    if np.isinf(plain).any():  # batch is not to blame for that, so judge it without the columns that are
        given = []
        for other in others:
            given += [other] if np.isfinite(variances(phenotype, [*given, other], pairs)).all() else []
        plain = variances(phenotype, given, pairs)
    inflated = variances(phenotype, [*given, *batches], pairs)
    aliases = tuple(other for other in others if other not in given)
    estimable = np.isfinite(variances(phenotype, [*others, *batches], pairs) if aliases else inflated)
    units, by_subject = phenotype.values, False
    if roles.block is not None and roles.block.n_levels < len(units) and determines(roles.block, phenotype):
        units, by_subject = units[np.unique(roles.block.values, return_index=True)[1]], True
    size = np.bincount(units)[pairs].sum(axis=1) if phenotype.is_factor else np.array([len(units)])
    inflation = np.maximum(inflated / plain, 1)
    return Comparisons(phenotype, pairs, inflation, estimable, size, by_subject, tuple(given), aliases)


def variances(phenotype: Covariate, given: Sequence[Covariate], pairs: Ints) -> Floats:
    """The unscaled variance of each comparison; infinite if it cannot be estimated.

    With the levels absorbed, it is that of a difference of two means, plus the squared distance between the two
    levels' means of the other columns, measured against those columns' variation within levels.
    """
    n = len(phenotype.values)
    if not phenotype.is_factor:
        design = additive_design([phenotype, *given], n)
        return Basis.of(design).unscaled_variance(np.eye(design.shape[1], 1, -1))
    others = additive_design(given, n)[:, 1:]
    others = others[:, np.ptp(others, axis=0) > 0]
    others = (others - others.mean(axis=0)) / others.std(axis=0)
    means = Groups(phenotype.values).means(others)
    within = others - means[phenotype.values]
    spreads, axes = np.linalg.eigh(within.T @ within)
    varies = spreads > _ROUNDING * n
    distances = _squared_distances(means @ axes[:, varies] / np.sqrt(spreads[varies]), pairs)
    differ_in_a_constant = _squared_distances(means @ axes[:, ~varies], pairs) > _ROUNDING * n
    return np.where(differ_in_a_constant, np.inf, (1 / np.bincount(phenotype.values))[pairs].sum(axis=1) + distances)


def _squared_distances(points: Floats, pairs: Ints) -> Floats:
    gram = points @ points.T
    return np.maximum(gram.diagonal()[pairs].sum(axis=1) - 2 * gram[pairs[:, 0], pairs[:, 1]], 0)
