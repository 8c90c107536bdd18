"""Samples as points: exactly through their Gram matrix, or nearly through a sketch when they are many."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.types import Floats, Ints, Matrix

#: Columns that stand for all that the leading components leave. Distances are then right to about 5%.
_SKETCH_COLUMNS = 192
#: Up to this many samples every pair is compared; past it, only those that share a leaf of one of the trees.
_ALL_PAIRS, _LEAF, _TREES = 4096, 512, 6


@dataclass(frozen=True, eq=False)
class GramSpace:
    """Inner products per gene: (gram + L Rᵀ) / n_genes, never built as a second samples × samples matrix."""

    gram: Floats
    n_genes: int
    change: tuple[Floats, Floats] | None = None

    def squares(self) -> Floats:
        change = np.einsum("ij,ij->i", *self.change) if self.change else 0
        return (np.diagonal(self.gram) + change) / self.n_genes

    def inner(self, rows: Ints, cols: Ints | slice) -> Floats:
        products = self.gram[rows][:, cols]
        if self.change:
            products += self.change[0][rows] @ self.change[1][cols].T
        products /= self.n_genes
        return products

    def minus(self, columns: Floats, estimator: Floats) -> Self:
        """The space of y − columns @ estimator @ y, for the samples y as they first were."""
        return replace(self, change=low_rank_change(columns, estimator, self.gram @ estimator.T))

    def partitions(self) -> Iterator[list[Ints]]:
        yield [np.arange(len(self.gram))]


@dataclass(frozen=True, eq=False)
class SketchSpace:
    #: Samples × a few hundred columns, whose inner products are nearly those of the samples, per gene.
    #: Single precision is ample for that, and twice as fast.
    points: np.ndarray

    def squares(self) -> Floats:
        return np.einsum("ij,ij->i", self.points, self.points)

    def inner(self, rows: Ints, cols: Ints | slice) -> Floats:
        return self.points[rows] @ self.points[cols].T

    def minus(self, columns: Floats, estimator: Floats) -> Self:
        """The space of y − columns @ estimator @ y."""
        return type(self)((self.points - columns @ (estimator @ self.points)).astype(self.points.dtype))

    def partitions(self) -> Iterator[list[Ints]]:
        """Ways to cut the samples into sets such that near neighbours mostly share a set (random projection trees)."""
        n, rng = len(self.points), np.random.default_rng(0)
        if n <= _ALL_PAIRS:
            yield [np.arange(n)]
            return
        for _ in range(_TREES):
            leaves = [np.arange(n)]
            while len(leaves[0]) > _LEAF:
                leaves = [half for leaf in leaves for half in self._halves(leaf, rng)]
            yield leaves

    def _halves(self, leaf: Ints, rng: np.random.Generator) -> list[Ints]:
        a, b = self.points[rng.choice(leaf, 2, replace=False)]
        return np.array_split(leaf[np.argsort(self.points[leaf] @ (a - b))], 2)


type Space = GramSpace | SketchSpace


def low_rank_change(columns: Floats, estimator: Floats, product: Floats) -> tuple[Floats, Floats]:
    """L and R with A G Aᵀ = G + L Rᵀ, where A = I − columns @ estimator and `product` is G @ estimator.T."""
    half = columns @ (estimator @ product) / 2 - product
    return np.hstack([columns, half]), np.hstack([half, columns])


def sketch(x: Matrix, mean: Floats, axes: Floats, wanted: Ints) -> tuple[SketchSpace, Floats, Floats]:
    """In one pass: the sketch of x, the share of each sample that is known, and the columns `wanted`.

    Coordinates on the orthonormal `axes` (genes × k) are kept exactly. The rest of each sample is folded into a few
    columns with random signs (a CountSketch), and given back its exact length.
    """
    n_genes = x.shape[1]
    signs, single = np.random.default_rng(0).choice([-1, 1], n_genes).astype(np.float32), axes.astype(np.float32)

    def sums(tile: blocks.Tile) -> tuple[np.ndarray, ...]:
        y = np.subtract(tile.values, mean[tile.cols], out=np.empty(tile.values.shape, np.float32), casting="same_kind")
        missing, squares = np.zeros(len(y), np.intp), np.vecdot(y, y)
        if not np.isfinite(squares).all():
            unknown = ~np.isfinite(y)
            y[unknown] = 0
            missing, squares = np.count_nonzero(unknown, axis=1), np.vecdot(y, y)
        here = (wanted >= tile.cols.start) & (wanted < tile.cols.stop)
        taken = np.zeros((len(y), len(wanted)))
        taken[:, here] = tile.values[:, wanted[here] - tile.cols.start]
        leading = y @ single[tile.cols]
        y *= signs[tile.cols]
        return leading, _fold(y, tile.cols.start), squares, missing, taken

    leading, folded, squares, missing, taken = blocks.per_sample(sums, x, cells=8 * blocks.TILE_CELLS)
    folded -= leading @ _fold(single.T * signs, 0)
    rest = np.maximum(squares - np.vecdot(leading, leading), 0)
    folded *= np.sqrt(rest / np.maximum(np.vecdot(folded, folded), 1e-20))[:, None]
    points = np.hstack([leading, folded])
    points /= np.sqrt(n_genes)
    return SketchSpace(points), 1 - missing / n_genes, taken


def _fold(y: np.ndarray, first: int) -> np.ndarray:
    """Add the column of gene g to column g mod the sketch's width, where y starts at gene `first`."""
    whole, extra = divmod(y.shape[1], _SKETCH_COLUMNS)
    folded = y[:, : whole * _SKETCH_COLUMNS].reshape(len(y), whole, _SKETCH_COLUMNS).sum(axis=1)
    folded[:, :extra] += y[:, whole * _SKETCH_COLUMNS :]
    return np.roll(folded, first, axis=1)
