"""A model's random terms, and the parameters of their covariance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from expr_pca.core.groups import Groups
from expr_pca.core.types import Floats


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """Each group has its own coefficients on some columns, drawn from one normal distribution."""

    groups: Groups
    #: Samples × width, of full rank: ones for an intercept.
    columns: Floats

    @property
    def width(self) -> int:
        return self.columns.shape[1]

    @cached_property
    def to_standard(self) -> Floats:
        """Width × width: makes the columns uncorrelated and of mean square 1, so that their units do not matter."""
        return np.linalg.inv(np.linalg.qr(self.columns / np.sqrt(len(self.columns)), mode="r"))

    @cached_property
    def standard(self) -> Floats:
        return self.columns @ self.to_standard

    def design(self) -> Any:
        """Z: a sparse matrix of samples × (groups × width), from the standard columns."""
        from scipy.sparse import csr_array

        n, width = self.columns.shape
        places = self.groups.codes[:, None] * width + np.arange(width)
        return csr_array((self.standard.ravel(), places.ravel(), np.arange(n + 1) * width))


class Parameters:
    """The terms' covariance matrices, relative to the residual variance, as one vector for each gene.

    The *ratios* γ are the matrices' distinct entries; the covariance of the samples is linear in them. The *roots* θ
    are the same entries of the matrices' symmetric square roots. Any roots give valid matrices, so a search over
    them needs no bounds, and a variance of 0 is an ordinary minimum.
    """

    def __init__(self, terms: Sequence[RandomTerm]) -> None:
        places = [(t, *entry) for t, term in enumerate(terms) for entry in np.transpose(np.triu_indices(term.width))]
        self.size = len(places)
        #: The term that each parameter belongs to.
        self.owners = np.array([t for t, _, _ in places])
        #: For each term, size × width × width: the matrix that each parameter multiplies.
        self.patterns = [np.zeros((self.size, term.width, term.width)) for term in terms]
        for j, (t, row, column) in enumerate(places):
            self.patterns[t][j, row, column] = self.patterns[t][j, column, row] = 1
        #: The parameters of identity matrices.
        self.identity = np.array([float(row == column) for _, row, column in places])
        self._entries = 2 - self.identity  # how often each stands in its matrix
        products = np.sum([np.einsum("jac,kab,lbc->jkl", p, p, p) for p in self.patterns], axis=0)
        #: γⱼ = θᵀ squaring[j] θ.
        self.squaring = products / self._entries[:, None, None]

    def ratios(self, roots: Floats) -> Floats:
        return np.einsum("jkl,gk,gl->gj", self.squaring, roots, roots)

    def roots(self, ratios: Floats, least: float) -> Floats:
        """The roots of the nearest matrices that have no variance under `least`."""
        roots = np.zeros_like(ratios)
        for pattern, matrices in zip(self.patterns, self.matrices(ratios), strict=True):
            values, vectors = np.linalg.eigh(matrices)
            root = (vectors * np.sqrt(np.maximum(values, least))[:, None]) @ vectors.mT
            roots += np.einsum("gab,jab->gj", root, pattern) / self._entries
        return roots

    def matrices(self, values: Floats) -> list[Floats]:
        """Each term's genes × width × width matrices, from genes × size ratios or roots."""
        return [np.tensordot(values, pattern, axes=1) for pattern in self.patterns]
