"""Each sample's nearest neighbours, as it is or with the batches taken out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.linear.basis import Basis
from expr_pca.core.samples.space import Space, low_rank_change
from expr_pca.core.types import Floats, Ints, Mask, Matrix

N_NEIGHBOURS = 6
#: Distances held at a time, and how many of the loneliest samples are compared with all after an approximate search.
_CELLS, _RECHECKED = 2**18, 256
#: A pair that keeps less of its noise than this after an adjustment was made alike by it, and is not compared.
_LEAST_NOISE = 0.3
#: Evenly spaced genes enough to measure a distance to a few percent.
_ENOUGH_GENES = 3000


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Samples × N_NEIGHBOURS, the nearest first. The distance is the RMS difference over genes; inf if none is left."""

    index: Ints
    distance: Floats

    @classmethod
    def nearest_of(cls, index: Ints, distance: Floats) -> Self:
        """The nearest few of each row's candidates, each once."""
        by_index = np.lexsort((distance, index))
        index, distance = np.take_along_axis(index, by_index, 1), np.take_along_axis(distance, by_index, 1)
        distance[:, 1:][index[:, 1:] == index[:, :-1]] = np.inf
        order = np.argsort(distance, axis=1, kind="stable")[:, :N_NEIGHBOURS]
        return cls(np.take_along_axis(index, order, 1), np.take_along_axis(distance, order, 1))

    def without(self, dropped: Mask) -> Self:
        """The lists without some entries (samples × N_NEIGHBOURS)."""
        return self.nearest_of(self.index, np.where(dropped, np.inf, self.distance))


@dataclass(frozen=True, eq=False)
class Geometry:
    """Distances between samples, scaled so that plain noise is as far apart for every pair."""

    space: Space
    #: The share of each sample's values that is known. Filled-in values carry no noise.
    known: Floats
    #: After an adjustment, noise of covariance I has covariance I + L Rᵀ.
    noise: tuple[Floats, Floats] | None = None

    def adjusted(self, kept: Floats, removed: Floats, trusted: Mask) -> Geometry:
        """Take out the `removed` design columns, as fitted beside the `kept` ones on the trusted samples."""
        basis = Basis.of(np.hstack([kept, removed]) * trusted[:, None])
        estimator = basis.to_coefficients[kept.shape[1] :] @ basis.q.T
        negligible = np.vecdot(basis.q, basis.q).max() < 0.01  # in batches of hundreds the noise stays as it was
        noise = None if negligible else low_rank_change(removed, estimator, estimator.T)
        return Geometry(self.space.minus(removed, estimator), self.known, noise)

    def neighbours(self, subjects: Ints | None = None) -> Neighbours:
        """The nearest samples to each, leaving out those of its own subject if `subjects` are given."""
        n, squares, known = len(self.known), self.space.squares(), self.known if self.known.min() < 1 else None
        subjects = np.arange(n) if subjects is None else subjects
        found = Neighbours(np.zeros((n, N_NEIGHBOURS), np.intp), np.full((n, N_NEIGHBOURS), np.inf))

        def search(among: Ints, leaf: Ints) -> None:
            for rows in np.array_split(among, min(len(among) * len(leaf) // _CELLS + 1, len(among))):
                squared = self._squared(rows, leaf, squares, known)
                squared[subjects[rows, None] == subjects[leaf]] = np.inf
                k = min(N_NEIGHBOURS, len(leaf))
                near = np.argpartition(squared, k - 1, axis=1)[:, :k]
                distance = np.sqrt(np.maximum(np.take_along_axis(squared, near, 1), 0))
                merged = Neighbours.nearest_of(
                    np.hstack([found.index[rows], leaf[near]]), np.hstack([found.distance[rows], distance])
                )
                found.index[rows], found.distance[rows] = merged.index, merged.distance

        for leaves in self.space.partitions():
            for leaf in leaves:
                search(leaf, leaf)
        if len(leaves) > 1:  # a sample may look lonely only because the trees parted it from its neighbours
            search(np.argsort(found.distance[:, 2])[-_RECHECKED:], np.arange(n))
        return found

    def _squared(self, rows: Ints, cols: Ints, squares: Floats, known: Floats | None) -> Floats:
        squared = self.space.inner(rows, cols if len(cols) < len(squares) else slice(None))
        squared *= -2
        squared += squares[rows, None]
        squared += squares[cols]
        if known is not None:
            squared /= np.maximum((known[rows, None] + known[cols]) / 2, 1e-3)
        if self.noise is None:
            return squared
        left, right = self.noise
        own_rows, own_cols = (np.einsum("ij,ij->i", left[some], right[some]) for some in (rows, cols))
        noise = (1 + own_rows[:, None] / 2) + own_cols / 2 - left[rows] @ right[cols].T
        return np.where(noise > _LEAST_NOISE, squared / np.maximum(noise, _LEAST_NOISE), np.inf)


def known_share(x: Matrix) -> Floats:
    """The share of each sample's values that is not missing."""
    return blocks.per_sample(lambda tile: np.count_nonzero(np.isfinite(tile.values), axis=1), x) / x.shape[1]


def on_shared_genes(x: Matrix, near: Neighbours) -> Neighbours:
    """The distances measured again over the genes that both samples have: filled-in values set two copies apart."""
    some = x[:, :: max(x.shape[1] // _ENOUGH_GENES, 1)]
    rows = np.ascontiguousarray(blocks.dense(some))
    distance = near.distance.copy()
    for i, others in enumerate(near.index):
        with np.errstate(invalid="ignore"):
            differences = rows[others] - rows[i]
        shared = np.isfinite(differences)
        differences = np.where(shared, differences, 0)
        count = np.count_nonzero(shared, axis=1)
        measured = np.sqrt(np.einsum("ij,ij->i", differences, differences) / np.maximum(count, 1))
        distance[i] = np.where((count >= min(20, x.shape[1])) & np.isfinite(distance[i]), measured, np.inf)
    return Neighbours.nearest_of(near.index, distance)
