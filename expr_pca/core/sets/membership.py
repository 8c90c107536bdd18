"""Which genes belong to which sets."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from expr_pca.core.types import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Membership:
    #: A sparse (CSR) sets × genes matrix of ones.
    matrix: Any

    @classmethod
    def of(cls, sets: Ints, genes: Ints, shape: tuple[int, int]) -> Self:
        """From pairs of a set and a gene, which may repeat."""
        from scipy.sparse import csr_array

        matrix = csr_array((np.ones(len(sets)), (sets, genes)), shape=shape)
        matrix.data[:] = 1
        return cls(matrix)

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.matrix.indptr)

    def members(self, position: int) -> Ints:
        return self.matrix.indices[self.matrix.indptr[position] : self.matrix.indptr[position + 1]]

    def in_any(self) -> Ints:
        return np.flatnonzero(np.bincount(self.matrix.indices, minlength=self.matrix.shape[1]))

    def means(self, values: Floats) -> Floats:
        """Sets (× k) means of genes (× k) values."""
        return ((self.matrix @ values).T / self.sizes).T

    def take_genes(self, genes: Ints | Mask) -> Self:
        return self if genes.dtype == bool and genes.all() else type(self)(self.matrix[:, genes])

    def take_sets(self, sets: Ints | Mask) -> Self:
        return self if sets.dtype == bool and sets.all() else type(self)(self.matrix[sets])

    def only(self, genes: Mask) -> Self:
        """With the other genes in no set."""
        matrix = self.matrix.copy()
        matrix.data *= genes[matrix.indices]
        matrix.eliminate_zeros()
        return type(self)(matrix)

    def unions(self, sets: Ints, lengths: Ints) -> Self:
        """The union of each run of `sets`, which have these lengths."""
        from scipy.sparse import csr_array

        starts = np.concatenate([[0], np.cumsum(lengths)])
        matrix = csr_array((np.ones(len(sets)), sets, starts), (len(lengths), self.matrix.shape[0])) @ self.matrix
        matrix.data[:] = 1
        return type(self)(matrix)
