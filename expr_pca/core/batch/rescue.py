"""Which samples to run again, so that a confounded comparison can be made."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from expr_pca.core.batch.audit import Comparisons, variances
from expr_pca.core.covariate import Covariate
from expr_pca.core.groups import crossed
from expr_pca.core.typed_roles import TypedRoles
from expr_pca.core.types import Ints

#: The samples of each group that a rescue starts with: enough to survive one that fails.
_RERUN = 3


def rescue(audits: Sequence[Comparisons], roles: TypedRoles) -> Ints:
    """Samples that, run again together as one more batch, make every comparison estimable or strengthen the worst.

    Empty if no comparison is confounded or nearly so.
    """
    harmed = [audit for audit in audits if audit.is_confounded]
    harmed = harmed or [audit for audit in audits if audit.is_strained]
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
    if audit.is_confounded:
        # Levels that can be compared already form an island, which its largest level can stand for.
        island, sizes = np.arange(audit.phenotype.n_levels), np.bincount(values)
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
        replace(b, values=np.append(b.values, [b.n_levels] * len(chosen)), levels=(*(b.levels or ()), ""))
        for b in batches
    ]
    given = [*(column.take(rows) for column in audit.given), *with_rerun]
    return bool(np.isfinite(variances(audit.phenotype.take(rows), given, audit.pairs)).all())
