"""Mixed models of one variance, for genes that share their weights: one rotation makes every gene's model diagonal."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from expr_pca.core.mixed.likelihood import Point
from expr_pca.core.mixed.terms import RandomTerm
from expr_pca.core.types import Floats, Ints

#: An eigenvalue under this share of the largest group's weight is 0: the design spans that direction.
_SPANNED = 1e-10


@dataclass(frozen=True, eq=False, repr=False)
class Rotation:
    """The eigenvectors E of ZᵀZ, once the design's fit is taken out of the random columns Z."""

    #: Groups × samples, sparse: ZᵀW.
    summing: Any
    values: Floats
    vectors: Floats
    #: Groups × rank: EᵀZᵀWq.
    overlap: Floats

    @classmethod
    def of(cls, term: RandomTerm, q: Floats, w: Floats) -> Self:
        """For sample weights w, under which q is orthonormal. The ratio is for weights of mean 1."""
        z = term.design() / np.sqrt(w.mean())
        summing = (z.T * w).tocsr()
        totals, fitted = (summing @ z).diagonal(), summing @ q
        values, vectors = np.linalg.eigh(np.diag(totals) - fitted @ fitted.T)
        return cls(summing, np.where(values > _SPANNED * totals.max(), values, 0), vectors, vectors.T @ fitted)

    def covariances(self, roots: Floats, directions: Floats) -> Floats:
        """Genes × 2 × k × k: the unscaled covariance along rank × k directions, and its derivative in the ratio."""
        ratio, loadings = roots**2, self.overlap @ directions
        shrunk = 1 / (1 + ratio * self.values)
        outer = loadings[:, :, None] * loadings[:, None, :]
        covariances = np.tensordot(np.stack([ratio * shrunk, shrunk**2], axis=1), outer, axes=1)
        covariances[:, 0] += directions.T @ directions
        return covariances


class RotatedModels:
    """Some genes' models, from their least-squares residuals (samples × genes), sums of squares and df."""

    def __init__(self, rotation: Rotation, residuals: Floats, rss: Floats, df: Floats) -> None:
        self._rotation, self.rss, self.df = rotation, rss, df
        seen = rotation.values > 0
        self._values = rotation.values[seen]
        self._sums = (rotation.summing @ residuals).T @ (rotation.vectors * seen)
        self._squares = self._sums[:, seen] ** 2

    def at(self, roots: Floats, genes: Ints) -> Point:
        ratio = roots**2
        inflation = 1 + ratio * self._values
        eigenvalues, squares = self._values / inflation, self._squares[genes] / inflation
        twice = squares / inflation
        return Point(
            df=self.df[genes],
            log_determinant=np.log(inflation).sum(axis=1),
            rss=self.rss[genes] - ratio[:, 0] * squares.sum(axis=1),
            traces=eigenvalues.sum(axis=1, keepdims=True),
            squares=twice.sum(axis=1, keepdims=True),
            cross_traces=np.vecdot(eigenvalues, eigenvalues)[:, None, None],
            cross_squares=np.vecdot(twice, eigenvalues)[:, None, None],
        )

    def effects(self, roots: Floats) -> Floats:
        """Genes × rank: how far the effects lie from those of least squares."""
        ratio = roots**2
        return -(self._sums * ratio / (1 + ratio * self._rotation.values)) @ self._rotation.overlap
