"""Which phenotype comparisons survive the batches, at what cost, and how to rescue the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from expr_pca.core.batch.anova import check_width, width
from expr_pca.core.batch.layout import crossed
from expr_pca.core.batch.roles import TypedRoles, cross_table, determines, n_levels
from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.core.linear.basis import Basis
from expr_pca.core.types import Floats, Ints, Mask

#: Above this variance inflation a design is nearly confounded.
NEARLY_CONFOUNDED = 4.0
#: The samples of each group that a rescue starts with: enough to survive one that fails.
_RERUN = 3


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

    def confounders(self, batches: Sequence[Covariate]) -> list[Covariate]:
        """The batch columns that each confound the worst pair by themselves."""
        pair = self.pairs[[self.worst]]
        return [batch for batch in batches if np.isinf(_variances(self.phenotype, [*self.given, batch], pair)).any()]

    def informing(self, batch: Covariate) -> Mask:
        """Pairs × batches: those that hold both levels; for a pair with none, those that link it to other levels."""
        if not self.phenotype.is_factor:
            values, low = self.phenotype.values, np.full(n_levels(batch), np.inf)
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
    return [_compare(phenotype, roles) for phenotype in roles.phenotypes]


def _compare(phenotype: Covariate, roles: TypedRoles) -> Comparisons:
    pairs = (
        np.column_stack(np.triu_indices(n_levels(phenotype), 1)[::-1]) if phenotype.is_factor else np.array([[0, 0]])
    )
    others, batches = [column for column in roles.biology if column is not phenotype], roles.modelled_batches
    given, plain = others, _variances(phenotype, others, pairs)
    if np.isinf(plain).any():  # batch is not to blame for that, so judge it without the columns that are
        given = []
        for other in others:
            given += [other] if np.isfinite(_variances(phenotype, [*given, other], pairs)).all() else []
        plain = _variances(phenotype, given, pairs)
    inflated = _variances(phenotype, [*given, *batches], pairs)
    aliases = tuple(other for other in others if other not in given)
    estimable = np.isfinite(_variances(phenotype, [*others, *batches], pairs) if aliases else inflated)
    units, by_subject = phenotype.values, False
    if roles.block is not None and n_levels(roles.block) < len(units) and determines(roles.block, phenotype):
        units, by_subject = units[np.unique(roles.block.values, return_index=True)[1]], True
    size = np.bincount(units)[pairs].sum(axis=1) if phenotype.is_factor else np.array([len(units)])
    inflation = np.maximum(inflated / plain, 1)
    return Comparisons(phenotype, pairs, inflation, estimable, size, by_subject, tuple(given), aliases)


def _variances(phenotype: Covariate, given: Sequence[Covariate], pairs: Ints) -> Floats:
    """The unscaled variance of each comparison; infinite if it cannot be estimated."""
    basis = Basis.of(additive_design([phenotype, *given], len(phenotype.values)))
    effects = np.eye(width([phenotype, *given]), width([phenotype]))
    effects[0] = 0  # column i is level i's distance from the first level; column 1 is also the slope
    return basis.unscaled_variance(
        effects[:, pairs[:, 0]] - effects[:, pairs[:, 1]] if phenotype.is_factor else effects[:, 1:]
    )


def rescue(audits: Sequence[Comparisons], roles: TypedRoles) -> Ints:
    """Samples that, run again together as one more batch, make every comparison estimable or strengthen the worst.

    Empty if no comparison is confounded or nearly so.
    """
    harmed = [audit for audit in audits if np.isinf(audit.inflation).any()]
    harmed = harmed or [audit for audit in audits if audit.inflation.max() > NEARLY_CONFOUNDED + 1e-9]
    if not harmed:
        return np.zeros(0, dtype=np.intp)
    groups = [group for audit in harmed for group in _groups_to_join(audit, roles)]
    count, chosen = _RERUN, np.zeros(0, dtype=np.intp)
    while count < 2 * max(_RERUN, *map(len, groups)):
        chosen = np.unique(np.concatenate([group[:count] for group in groups]))
        if all(_is_rescued(audit, roles.modelled_batches, chosen) for audit in harmed):
            return chosen
        count *= 2
    # Several columns confound it only together: then a sample of every kind has to meet the others.
    kinds = crossed(*(np.unique(column.values, return_inverse=True)[1] for column in roles.biology))
    return np.union1d(chosen, np.unique(kinds, return_index=True)[1])


def _groups_to_join(audit: Comparisons, roles: TypedRoles) -> list[Ints]:
    """The groups of samples that have to meet in one batch, each with its best candidates first."""
    values = audit.phenotype.values
    if not audit.phenotype.is_factor:
        rising = np.argsort(values, kind="stable")
        return [rising, rising[::-1]]
    levels = audit.pairs[audit.worst]
    if np.isinf(audit.inflation).any():
        # Levels that can be compared already form an island, which its largest level can stand for.
        island, sizes = np.arange(n_levels(audit.phenotype)), np.bincount(values)
        linked = audit.pairs[np.isfinite(audit.inflation)]
        np.minimum.at(island, linked[:, 0], linked[:, 1])
        levels = np.array([np.argmax(sizes * (island == first)) for first in np.unique(island)])
    return [_spread(np.flatnonzero(values == level), audit, roles) for level in levels]


def _spread(samples: Ints, audit: Comparisons, roles: TypedRoles) -> Ints:
    """Order samples so that the first few differ in subject, and in batch and other factors."""
    factors = [column for column in (*roles.modelled_batches, *audit.given) if column.is_factor]
    subjects = samples if roles.block is None else roles.block.values[samples]
    return samples[np.lexsort([_turn(crossed(*(column.values[samples] for column in factors))), _turn(subjects)])]


def _turn(labels: Ints) -> Ints:
    """How many times each label has occurred before."""
    order = np.argsort(labels, kind="stable")
    return (np.arange(len(labels)) - np.searchsorted(labels[order], labels[order]))[np.argsort(order)]


def _is_rescued(audit: Comparisons, batches: Sequence[Covariate], chosen: Ints) -> bool:
    rows = np.append(np.arange(len(audit.phenotype.values)), chosen)
    with_rerun = [
        replace(b, values=np.append(b.values, [n_levels(b)] * len(chosen)), levels=(*(b.levels or ()), ""))
        for b in batches
    ]
    given = [*(column.take(rows) for column in audit.given), *with_rerun]
    return bool(np.isfinite(_variances(audit.phenotype.take(rows), given, audit.pairs)).all())
