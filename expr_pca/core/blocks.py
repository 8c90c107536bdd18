"""Walk a dense, sparse or Dask matrix a tile at a time, so that each kernel is written once.

A kernel takes a `Tile` of the first matrix, then the same cells of any further matrices, all dense and float64.
Tiles may be views of the user's data and run on several threads: a kernel writes neither to them nor to shared
state. The tiling does not depend on the number of threads, so neither do the results.

In memory, the tiles of `per_gene` hold every sample and those of `per_sample` every gene. A Dask matrix is read as
it is chunked, and results are summed across its chunks; a kernel that does not return sums passes `whole=True`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np

from expr_pca.core import parallel
from expr_pca.core.types import Floats, Ints, Matrix

#: The most cells in a usual tile: a few temporaries of this size stay in the processor's cache.
TILE_CELLS = 2**17
#: Cells in a slab that has to be gathered across the chunks of a Dask matrix.
_SLAB_CELLS = 2**24

type Axis = Literal["samples", "genes"]
type Kernel = Callable[..., Any]
type _Parts = tuple[np.ndarray, ...]
_AXES = {"samples": 0, "genes": 1}


class Tile(NamedTuple):
    """A piece of a matrix (samples × genes), and where it lies in it."""

    values: Floats
    rows: slice
    cols: slice


def tile_cells(shape: tuple[int, int], n_arrays: int = 4) -> int:
    """The size of a tile for a kernel that holds this many arrays of it: together, a small part of the matrix."""
    size = shape[0] * shape[1]
    if size <= 2 * TILE_CELLS:  # so small that tiles and threads would cost more than they save
        return 8 * TILE_CELLS // n_arrays
    return min(max(size // 6, TILE_CELLS), 4 * TILE_CELLS) // n_arrays


def is_lazy(x: Matrix) -> bool:
    return hasattr(x, "dask")


def is_sparse(x: Matrix) -> bool:
    return hasattr(x, "tocsr")


def is_plain(x: Matrix) -> bool:
    """Whether BLAS takes it as it is. One call on all of it is then quicker than a call for each tile."""
    return isinstance(x, np.ndarray) and x.dtype == np.float64 and x.flags.forc


def dense(x: Matrix) -> Floats:
    """A small matrix as a float64 array, without a copy if it is one."""
    x = x.compute() if is_lazy(x) else x
    return np.asarray(x.toarray() if is_sparse(x) else x, dtype=np.float64)


def long_side(x: Matrix) -> Axis:
    return "genes" if x.shape[0] <= x.shape[1] else "samples"


def sliceable(x: Matrix, split: Axis = "genes") -> Matrix:
    """The matrix in a form that is quick to cut along `split`, for a step that makes several passes.

    Bulk data has few zeros, so a sparse matrix is made dense where that takes no more memory than converting it.
    """
    if not is_sparse(x):
        return x
    if x.nnz * (x.dtype.itemsize + 4) >= x.shape[0] * x.shape[1] * x.dtype.itemsize:
        return x.toarray()
    return x.asformat("csc" if split == "genes" else "csr")


def take_genes(x: Matrix, genes: Ints) -> Matrix:
    """x[:, genes], by the way that is quick for its memory order."""
    return x.take(genes, axis=1) if isinstance(x, np.ndarray) and x.flags.c_contiguous else x[:, genes]


def per_gene(kernel: Kernel, *matrices: Matrix, whole: bool = False, cells: int | None = None) -> Any:
    """Collect an array, or a tuple of arrays, with genes on the first axis."""
    return _unwrap(_reduce(kernel, matrices, axis=1, whole=whole, cells=cells, join=True))


def per_sample(kernel: Kernel, *matrices: Matrix, whole: bool = False, cells: int | None = None) -> Any:
    """Collect an array, or a tuple of arrays, with samples on the first axis."""
    return _unwrap(_reduce(kernel, matrices, axis=0, whole=whole, cells=cells, join=True))


def total(kernel: Kernel, *matrices: Matrix, split: Axis, whole: bool = False, cells: int | None = None) -> Any:
    """Sum an array, or a tuple of arrays, over tiles that each hold some of the `split` axis."""
    return _unwrap(_reduce(kernel, matrices, axis=_AXES[split], whole=whole, cells=cells, join=False))


def transform(kernel: Kernel, *matrices: Matrix, split: Axis | None = None, cells: int | None = None) -> Matrix:
    """A new float64 matrix of the same shape, from the kernel's tiles; lazy if the input is.

    Give `split` if the kernel needs whole samples or whole genes: only that axis is then cut.
    """
    first = matrices[0]
    if not is_lazy(first):
        return _transform(kernel, matrices, (0, 0), split, cells, threads=True)
    import dask.array

    def chunk(*blocks: Matrix, block_info: Any) -> Floats:
        (row, _), (col, _) = block_info[0]["array-location"]
        return _transform(kernel, blocks, (row, col), split, cells, threads=False)

    aligned = _aligned(matrices, _AXES[split] if split else None)
    return dask.array.map_blocks(chunk, *aligned, dtype=np.float64, meta=np.empty((0, 0)))


def _transform(
    kernel: Kernel,
    matrices: Sequence[Matrix],
    origin: tuple[int, int],
    split: Axis | None,
    cells: int | None,
    threads: bool,
) -> Floats:
    first = matrices[0]
    by_column = first.format == "csc" if is_sparse(first) else first.strides[0] < first.strides[1]
    axis = _AXES[split] if split else int(by_column)
    out = np.empty(first.shape, order="F" if by_column else "C")

    def fill(tile: Tile, *more: Floats) -> tuple[()]:
        rows, cols = (slice(s.start - o, s.stop - o) for s, o in zip((tile.rows, tile.cols), origin, strict=True))
        out[rows, cols] = kernel(tile, *more)
        return ()

    _reduce_in_memory(fill, matrices, origin, axis=axis, cells=cells, join=False, threads=threads)
    return out


def _reduce(
    kernel: Kernel, matrices: Sequence[Matrix], *, axis: int, whole: bool, cells: int | None, join: bool
) -> _Parts:
    local = partial(_reduce_in_memory, kernel, axis=axis, cells=cells, join=join)
    if not is_lazy(matrices[0]):
        return local(matrices, (0, 0), threads=True)
    aligned = _aligned(matrices, axis if whole else None)
    starts = [np.cumsum([0, *sizes[:-1]]).tolist() for sizes in aligned[0].chunks]
    chunks = [x.to_delayed() for x in aligned]
    places = list(np.ndindex(*aligned[0].numblocks))
    tasks = [([grid[i, j] for grid in chunks], (starts[0][i], starts[1][j])) for i, j in places]
    sums: dict[int, _Parts] = {}
    for place, parts in zip(places, parallel.on_dask(partial(local, threads=False), tasks), strict=True):
        key = place[axis] if join else 0
        sums[key] = _add(sums[key], parts) if key in sums else parts
    return _combine(iter(sums.values()), matrices[0].shape[axis] if join else None)


def _reduce_in_memory(
    kernel: Kernel,
    matrices: Sequence[Matrix],
    origin: tuple[int, int],
    *,
    axis: int,
    cells: int | None,
    join: bool,
    threads: bool,
) -> _Parts:
    shape = matrices[0].shape
    wanted = "csc" if axis else "csr"  # for one pass, a matrix that is already so is not worth a dense copy
    matrices = [
        x if getattr(x, "format", "") == wanted else sliceable(x, "genes" if axis else "samples") for x in matrices
    ]
    # Thin tiles across the memory order waste cache lines, so columns come 32 or more at a time.
    step = max((cells or tile_cells(shape)) // max(shape[1 - axis], 1), 32 if axis else 1)

    def run(start: int) -> _Parts:
        index = [slice(0, shape[0]), slice(0, shape[1])]
        index[axis] = slice(start, min(start + step, shape[axis]))
        first, *more = (dense(x[index[0], index[1]]) for x in matrices)
        rows, cols = (slice(s.start + o, s.stop + o) for s, o in zip(index, origin, strict=True))
        result = kernel(Tile(first, rows, cols), *more)
        return tuple(result) if isinstance(result, tuple) else (result,)

    starts = range(0, max(shape[axis], 1), step)
    with parallel.threads(len(starts) if threads else 1) as ordered_map:
        return _combine(ordered_map(run, starts), shape[axis] if join else None)


def _aligned(matrices: Sequence[Matrix], only_axis: int | None) -> list[Matrix]:
    """Dask arrays with the same chunks, cut along `only_axis` alone if it is given."""
    import dask.array

    first = matrices[0]
    if only_axis is not None and first.numblocks[1 - only_axis] > 1:
        across = 1 - only_axis
        width = max(_SLAB_CELLS // first.shape[across], 1)
        slabs = [slice(start, start + width) for start in range(0, first.shape[only_axis], width)]
        pieces = [(first[:, slab] if only_axis else first[slab]).rechunk(-1) for slab in slabs]
        first = dask.array.concatenate(pieces, axis=only_axis)
    return [first, *(dask.array.asarray(x).rechunk(first.chunks) for x in matrices[1:])]


def _add(a: _Parts, b: _Parts) -> _Parts:
    return tuple(x + y for x, y in zip(a, b, strict=True))


def _combine(results: Iterator[_Parts], length: int | None) -> _Parts:
    """Sum the results, or join them into arrays of at most this length, filled as they come and not held twice."""
    if length is None:
        return reduce(_add, results)
    first = next(results)
    joined, start = tuple(np.empty_like(part, shape=(length, *part.shape[1:])) for part in first), 0
    for parts in chain([first], results):
        for whole, part in zip(joined, parts, strict=True):
            np.copyto(whole[start : start + len(parts[0])], part, casting="safe")
        start += len(parts[0])
    return joined if start == length else tuple(whole[:start] for whole in joined)


def _unwrap(parts: _Parts) -> Any:
    return parts[0] if len(parts) == 1 else parts
