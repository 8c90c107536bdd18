"""Solve many small normal equations at once. Genes lie on the last axis, so that each step is one long operation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from expr_pca.core.types import Floats, Ints, Mask

#: A Cholesky pivot this far under the mean diagonal sends a gene to the slower eigendecomposition.
_DOUBTFUL = 1e-5
_SINGULAR = 1e-11


@dataclass(frozen=True, eq=False)
class Factors:
    """For each gene's positive semidefinite matrix A, a map R with RᵀR = A⁺."""

    #: Size × size × genes Cholesky factors; only the lower triangle is meant.
    lower: Floats
    #: The genes whose matrix may be singular, their R, and the rows that span their null space (both genes first).
    doubtful: Ints
    root: Floats
    null: Floats
    rank: Ints

    @classmethod
    def of(cls, matrices: Floats) -> Self:
        """Factor size × size × genes symmetric matrices."""
        size, _, n_genes = matrices.shape
        floor = _DOUBTFUL * np.einsum("iig->g", matrices) / max(size, 1)
        lower = np.empty_like(matrices)
        regular = np.ones(n_genes, dtype=bool)
        for j in range(size):
            column = matrices[j:, j] - np.einsum("ikg,kg->ig", lower[j:, :j], lower[j, :j])
            regular &= column[0] > floor
            lower[j:, j] = column * (regular / np.sqrt(np.where(regular, column[0], 1)))
            lower[j, j, ~regular] = 1
        doubtful = np.flatnonzero(~regular)
        if not len(doubtful):
            return cls(lower, doubtful, np.empty((0, size, size)), np.empty((0, size, size)), np.full(n_genes, size))
        values, vectors = np.linalg.eigh(matrices[:, :, doubtful].transpose(2, 0, 1))
        kept = values > _SINGULAR * values[:, -1:]
        rows = vectors.transpose(0, 2, 1)
        rank = np.full(n_genes, size)
        rank[doubtful] = kept.sum(axis=1)
        root = rows * (kept / np.sqrt(np.where(kept, values, 1)))[:, :, None]
        return cls(lower, doubtful, root, rows * ~kept[:, :, None], rank)

    def whiten(self, b: Floats) -> Floats:
        """R b, for b of size × k × genes (or × 1, if shared). Its squared length is bᵀA⁺b."""
        b = np.broadcast_to(b, (*b.shape[:2], len(self.rank)))
        z = np.empty(b.shape)
        for j in range(len(b)):
            z[j] = (b[j] - np.einsum("ig,ikg->kg", self.lower[j, :j], z[:j])) / self.lower[j, j]
        z[:, :, self.doubtful] = (self.root @ b[:, :, self.doubtful].transpose(2, 0, 1)).transpose(1, 2, 0)
        return z

    def solve(self, b: Floats) -> Floats:
        """A⁺ b, for b of size × genes."""
        z = self.whiten(b[:, None])[:, 0]
        x = np.empty_like(z)
        for j in reversed(range(len(z))):
            x[j] = (z[j] - np.einsum("ig,ig->g", self.lower[j + 1 :, j], x[j + 1 :])) / self.lower[j, j]
        x[:, self.doubtful] = np.einsum("gij,ig->jg", self.root, z[:, self.doubtful])
        return x

    def log_determinant(self) -> Floats:
        """The sum of the logs of each matrix's positive eigenvalues."""
        result = 2 * np.log(np.einsum("iig->ig", self.lower)).sum(axis=0)
        inverse = np.einsum("gij,gij->gi", self.root, self.root)
        result[self.doubtful] = -np.log(np.where(inverse > 0, inverse, 1)).sum(axis=1)
        return result

    def estimable(self, directions: Floats) -> Mask:
        """Genes × k: whether each direction (size × k) lies in the range of each gene's matrix."""
        inside = np.ones((len(self.rank), directions.shape[1]), dtype=bool)
        lost = np.linalg.norm(self.null @ directions, axis=1)
        inside[self.doubtful] = lost <= 1e-6 * np.linalg.norm(directions, axis=0)
        return inside
