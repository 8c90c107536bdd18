"""Which samples to run again, so that every comparison can be made and none is even nearly confounded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from expr_pca.core.batch.audit import NEARLY_CONFOUNDED, Comparisons, comparisons
from expr_pca.core.covariate import Covariate
from expr_pca.core.groups import crossed
from expr_pca.core.typed_roles import TypedRoles
from expr_pca.core.types import Ints

#: The samples of each group that a rescue starts with: enough to survive one that fails.
_RERUN = 3
#: Comparisons whose inflation is this near the worst one's get more samples in the same round.
_NEAR_THE_WORST = 0.9


@dataclass(frozen=True, eq=False)
class Rescue:
    """Samples to run again together, as one more batch."""

    samples: Ints
    #: Each phenotype's comparisons in the study with that batch added.
    audits: tuple[Comparisons, ...]


def rescue(audits: Sequence[Comparisons], roles: TypedRoles) -> Rescue | None:
    """The re-run that brings every variance inflation under `NEARLY_CONFOUNDED`. None if none is above it.

    A batch column that is a quantity is left out: no re-run sets its value.
    """
    batches = tuple(batch for batch in roles.modelled_batches if batch.is_factor)
    if len(batches) < len(roles.modelled_batches):
        audits = [comparisons(phenotype, roles, batches) for phenotype in roles.phenotypes]
    if not any(audit.is_strained for audit in audits):
        return None
    queues = [_queues(audit, roles, batches) for audit in audits]
    counts = [_first_counts(audit) for audit in audits]
    while True:
        taken = [queue[:count] for i, own in enumerate(queues) for queue, count in zip(own, counts[i], strict=True)]
        chosen = np.unique(np.concatenate(taken))
        after = _with_rerun(roles, batches, chosen)
        grown = [_grown(*each) for each in zip(counts, queues, after, strict=True)]
        if all(map(np.array_equal, grown, counts, strict=True)):
            return Rescue(chosen, after)
        counts = grown


def _sides(audit: Comparisons) -> Ints:
    """Pairs × 2: the queues of each comparison's two sides."""
    return audit.pairs if audit.phenotype.is_factor else np.array([[0, 1]])


def _queues(audit: Comparisons, roles: TypedRoles, batches: Sequence[Covariate]) -> list[Ints]:
    """Each level's samples, or those from each end of a number, with the best candidates first."""
    values = audit.phenotype.values
    if not audit.phenotype.is_factor:
        rising = np.argsort(values, kind="stable")
        return [rising, rising[::-1]]
    # The first few of a level should differ in subject, and in batch and other factors.
    kinds = crossed(values, *(column.values for column in (*batches, *audit.given) if column.is_factor))
    subjects = np.arange(len(values)) if roles.block is None else crossed(values, roles.block.values)
    order = np.lexsort([_turn(kinds), _turn(subjects), values])
    return np.split(order, np.cumsum(np.bincount(values))[:-1])


def _first_counts(audit: Comparisons) -> Ints:
    """How many samples of each queue to start with."""
    counts = np.zeros(audit.phenotype.n_levels or 2, dtype=np.intp)
    if audit.is_confounded and audit.phenotype.is_factor:
        # Levels that can be compared already form an island, which its largest level can stand for.
        island, sizes = np.arange(len(counts)), np.bincount(audit.phenotype.values)
        linked = audit.pairs[np.isfinite(audit.inflation)]
        np.minimum.at(island, linked[:, 0], linked[:, 1])
        counts[[np.argmax(sizes * (island == first)) for first in np.unique(island)]] = _RERUN
    elif audit.is_strained:
        counts[_sides(audit)[audit.worst]] = _RERUN
    return counts


def _grown(counts: Ints, queues: Sequence[Ints], audit: Comparisons) -> Ints:
    """More samples for the worst comparisons, or for all once those have none left; the same if all is well."""
    worst = audit.inflation.max()
    if worst < NEARLY_CONFOUNDED - 1e-9:
        return counts
    has_more = counts < [len(queue) for queue in queues]
    sides = _sides(audit)[audit.inflation >= max(_NEAR_THE_WORST * worst, NEARLY_CONFOUNDED - 1e-9)]
    wanted = np.isin(np.arange(len(counts)), sides) & has_more
    return counts + np.where(wanted if wanted.any() else has_more, np.maximum(counts // 10, 1), 0)


def _with_rerun(roles: TypedRoles, batches: Sequence[Covariate], chosen: Ints) -> tuple[Comparisons, ...]:
    larger = roles.take(np.append(np.arange(len(batches[0].values)), chosen))
    one_more = [
        replace(
            batch, values=np.append(batch.values, [batch.n_levels] * len(chosen)), levels=(*(batch.levels or ()), "")
        )
        for batch in batches
    ]
    return tuple(comparisons(phenotype, larger, one_more) for phenotype in larger.phenotypes)


def _turn(labels: Ints) -> Ints:
    """How many times each label has occurred before."""
    order = np.argsort(labels, kind="stable")
    return (np.arange(len(labels)) - np.searchsorted(labels[order], labels[order]))[np.argsort(order)]
