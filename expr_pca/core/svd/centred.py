"""Products with a centred, scaled and gap-filled matrix that is never formed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.blocks import Axis, Tile
from expr_pca.core.types import Floats, Matrix

_OTHER: dict[Axis, Axis] = {"samples": "genes", "genes": "samples"}
#: Below this density, sparse products beat BLAS on dense tiles.
_THIN = 0.05


@dataclass(frozen=True, eq=False)
class Centred:
    """Y − 1 · offsetᵀ, where Y is `x` after the optional steps below and `offset` holds the gene means of Y.

    A solver works on one `side`: it looks for vectors over the samples (U) or over the genes (V).
    """

    x: Matrix
    offset: Floats
    #: The sum of squares of the centred matrix.
    squares: float
    #: Taken from each tile. Without it the data is read as it is, which is faster and rounds a little more.
    shift: Floats | None = None
    #: Multiplies each shifted gene.
    weight: Floats | None = None
    #: Samples × r and genes × r, whose product stands in for the missing values of Y.
    fill: tuple[Floats, Floats] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.x.shape

    @property
    def short_side(self) -> Axis:
        return "samples" if self.shape[0] <= self.shape[1] else "genes"

    @cached_property
    def rounding(self) -> float:
        """About how far rounding moves an eigenvalue of the Gram matrix."""
        return float(np.finfo(float).eps * (self.squares + self.shape[0] * self.offset @ self.offset))

    def length(self, side: Axis) -> int:
        return self.shape[side == "genes"]

    def is_whole(self, side: Axis) -> bool:
        """Whether tiles that span this side come without gathering them across Dask chunks."""
        return not blocks.is_lazy(self.x) or self.x.numblocks[side == "genes"] == 1

    def values(self, tile: Tile) -> Floats:
        """A tile of Y."""
        if self.shift is None:
            return tile.values
        values = tile.values - self.shift[tile.cols]
        if self.weight is not None:
            values *= self.weight[tile.cols]
        if self.fill is not None:
            left, right = self.fill[0][tile.rows], self.fill[1][tile.cols]
            guess = left @ right.T if values.flags.c_contiguous else (right @ left.T).T
            np.copyto(values, guess, where=np.isnan(values))
        return values

    def across(self, side: Axis, vectors: Floats) -> Floats:
        """Multiply vectors on one side into vectors on the other: X V, or Xᵀ U."""
        if side == "genes":
            return self.uncentred_across(side, vectors) - self.offset @ vectors
        return self.uncentred_across(side, vectors - vectors.mean(axis=0))

    def uncentred_across(self, side: Axis, vectors: Floats) -> Floats:
        """Y V, or Yᵀ U."""
        if self._is_plain:
            return (vectors.T @ (self.x.T if side == "genes" else self.x)).T
        read, cells = self._reader(), self._cells(side, vectors.shape[1])
        if side == "genes":
            return blocks.per_sample(lambda tile: read(tile) @ vectors[tile.cols], self.x, cells=cells)
        return blocks.per_gene(lambda tile: (vectors[tile.rows].T @ read(tile)).T, self.x, cells=cells)

    def gram_times(self, side: Axis, vectors: Floats) -> Floats:
        """The Gram matrix of this side times some vectors, in one reading of the data where its chunks allow."""
        if self._is_plain or not self.is_whole(side):
            return self.across(_OTHER[side], self.across(side, vectors))
        read, cells = self._reader(side), self._cells(side, vectors.shape[1])
        centred = vectors - vectors.mean(axis=0) if side == "samples" else vectors

        def kernel(tile: Tile) -> Floats:
            values = read(tile)
            return (values @ centred).T @ values

        product = blocks.total(kernel, self.x, split=_OTHER[side], cells=cells).T
        if side == "samples":
            return product - product.mean(axis=0)
        return product - np.outer(self.shape[0] * self.offset, self.offset @ vectors)

    def gram(self, side: Axis) -> Floats:
        """X Xᵀ over the samples, or Xᵀ X over the genes."""
        if self._is_plain and not blocks.is_sparse(self.x):
            gram = self.x @ self.x.T if side == "samples" else self.x.T @ self.x
        else:
            read, cells = self._reader(side), self._cells(side, self.length(side))
            gram = blocks.total(lambda tile: _square(read(tile)), self.x, split=_OTHER[side], whole=True, cells=cells)
        if side == "genes":
            gram -= np.outer(self.shape[0] * self.offset, self.offset)
            return gram
        margin = gram.mean(axis=1)
        margin -= margin.mean() / 2
        gram -= margin
        gram -= margin[:, None]
        return gram

    def triangle(self, side: Axis) -> Floats:
        """A square R with Rᵀ R = `gram(side)`, by QR of each tile and then of their triangles: nothing is squared."""
        read, offset = self._reader(), self.offset

        def kernel(tile: Tile) -> Floats:
            values = read(tile) - offset[tile.cols]
            return np.asarray(np.linalg.qr(values.T if side == "samples" else values, mode="r"))

        collect = blocks.per_gene if side == "samples" else blocks.per_sample
        cells = max(4 * self.length(side) ** 2, blocks.TILE_CELLS)
        return np.asarray(np.linalg.qr(collect(kernel, self.x, whole=True, cells=cells), mode="r"))

    @cached_property
    def _is_plain(self) -> bool:
        """Whether one library call on `x` itself gives a product."""
        if self.shift is not None or blocks.is_lazy(self.x):
            return False
        if blocks.is_sparse(self.x):
            return self.x.nnz < _THIN * self.shape[0] * self.shape[1]
        return blocks.is_plain(self.x)

    def _reader(self, side: Axis = "genes") -> blocks.Kernel:
        """Tiles of Y with `side` as their columns. It does not hold `x`, which a cluster would be sent."""
        values = Centred(None, self.offset, self.squares, self.shift, self.weight, self.fill).values
        return values if side == "genes" else lambda tile: values(tile).T

    def _cells(self, side: Axis, width: int) -> int:
        """Tiles thick enough that the product, not the handling of its `width` vectors, takes the time."""
        result = width * self.length(side)
        wanted = min(4 * result, max(2 * result, 2**21), self.shape[0] * self.shape[1] // 10)
        return max(wanted, blocks.TILE_CELLS)


def _square(values: Floats) -> Floats:
    return values.T @ values
