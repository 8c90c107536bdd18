"""The part that each sample column plays in a study, and how columns nest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np

from expr_pca.core.covariate import Covariate
from expr_pca.core.curves import curved
from expr_pca.core.types import Ints, Mask


@dataclass(frozen=True, eq=False)
class TypedRoles:
    """Complete columns, by their part in the model."""

    phenotypes: tuple[Covariate, ...] = ()
    covariates: tuple[Covariate, ...] = ()
    #: Factors, or quantities such as the number of mapped reads.
    batches: tuple[Covariate, ...] = ()
    #: The subject of each sample, in a paired or repeated design.
    block: Covariate | None = None

    @property
    def biology(self) -> tuple[Covariate, ...]:
        return (*self.phenotypes, *self.covariates)

    @property
    def modelled_batches(self) -> tuple[Covariate, ...]:
        return tuple(batch for batch in self.batches if self.why_not_modelled(batch) is None)

    def curved(self) -> Self:
        """With each numeric phenotype and covariate free to take any smooth shape, as a test of batch needs.

        Batches that differ in age would otherwise be blamed for all of age's effect that is not a straight line.
        """
        parts, n = curved(self.biology), len(self.phenotypes)
        return replace(self, phenotypes=tuple(chain(*parts[:n])), covariates=tuple(chain(*parts[n:])))

    def take(self, samples: Mask | Ints) -> Self:
        """The columns for some samples, without the phenotypes that no longer vary."""
        phenotypes, covariates, batches = (
            tuple(column.take(samples) for column in group)
            for group in (self.phenotypes, self.covariates, self.batches)
        )
        varying = tuple(column for column in phenotypes if np.ptp(column.values) > 0)
        return type(self)(varying, covariates, batches, self.block and self.block.take(samples))

    def why_not_modelled(self, batch: Covariate) -> str | None:
        """A column that groups nothing, or only what the block groups already, has no place in the model."""
        if batch.n_levels == 1:
            return "every sample is in the same batch"
        if batch.n_levels == len(batch.values):
            return "every sample is in a batch of its own"
        if self.block is None or not same_groups(batch, self.block):
            return None
        groups = (phenotype for phenotype in self.phenotypes if phenotype.is_factor)
        if all(np.count_nonzero(cross_table(group, batch), axis=1).min() > 1 for group in groups):
            return f"each batch is one subject of {self.block.name!r}, so the model allows for both at once"
        return None

    def given(self, tested: Sequence[Covariate]) -> tuple[Covariate, ...]:
        """What some batch columns are tested given: all else, but for the columns nested in them.

        Of two columns with the same groups, the later counts as the inner one.
        """

        def is_inner(other: Covariate, batch: Covariate) -> bool:
            is_later = self.batches.index(other) > self.batches.index(batch)
            return other is batch or (determines(other, batch) and (is_later or not determines(batch, other)))

        others = [other for other in self.modelled_batches if not any(is_inner(other, batch) for batch in tested)]
        return (*self.biology, *others)


def determines(inner: Covariate, outer: Covariate) -> bool:
    """Whether `inner` is a factor within whose levels `outer` never varies."""
    if not inner.is_factor:
        return False
    seen = np.empty(inner.n_levels, dtype=outer.values.dtype)
    seen[inner.values] = outer.values
    return bool((seen[inner.values] == outer.values).all())


def same_groups(a: Covariate, b: Covariate) -> bool:
    return determines(a, b) and determines(b, a)


def cross_table(rows: Covariate, columns: Covariate) -> np.ndarray:
    """Counts of samples, by the levels of two factors."""
    shape = rows.n_levels, columns.n_levels
    return np.bincount(rows.values * shape[1] + columns.values, minlength=shape[0] * shape[1]).reshape(shape)
