"""An AnnData in memory, or stored as .h5ad or .zarr."""

import copy
import importlib.util
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.blocks import is_lazy, is_sparse
from expr_pca.core.types import Matrix
from expr_pca.io.files import check_fits, damaged
from expr_pca.io.parsed import Parsed, Request, choose
from expr_pca.messages import InputError, option
from expr_pca.study import slots
from expr_pca.study.corrected import origin, set_origin

#: Stored matrices that together take more bytes than this are opened lazily.
LAZY_BYTES = 10**9
CHUNK_CELLS = 2**23
MAPPINGS = ("layers", "obsm", "varm", "obsp", "varp")
#: The record of what `write_h5ad` changed so that the file could hold it.
STORED_AS = "stored_as"


def is_zarr(path: Path) -> bool:
    return (path / "zarr.json").is_file() or (path / ".zgroup").is_file()


def read_anndata(adata: AnnData, request: Request, where: object = "The AnnData") -> Parsed:
    """The parts of an AnnData. They share its matrices, and nothing else."""
    if adata.isbacked:
        raise InputError("This AnnData is backed by a file. Give ep.read the file's path: large files open lazily.")
    parts = {slot: mapping(adata, slot) for slot in MAPPINGS}
    own = AnnData(obs=pd.DataFrame(index=[]), uns=copy.deepcopy(dict(adata.uns)))
    obs, var = pd.DataFrame(adata.obs).copy(), pd.DataFrame(adata.var).copy()
    _restore(own, obs, var, parts)
    x: Matrix = adata.X
    layer = request.layer
    if adata.raw is not None:
        parts["raw"] = {"X": adata.raw.X, "var": adata.raw.var.copy(), "varm": dict(adata.raw.varm)}
    if layer is not None or x is None:
        raw = "raw.X" if "raw" in parts["layers"] else "raw"
        layers = [*parts["layers"], *([raw] if "raw" in parts else [])]
        layer = choose(layers, layer, what="layer", where=where, option="layer")
        if layer in parts["layers"]:
            x = parts["layers"][layer]
            restored = AnnData(x if adata.X is None else adata.X, layers=dict(parts["layers"]), uns=own.uns)
        else:
            x, var, varm = parts.pop("raw").values()
            parts |= {"layers": {}, "varm": varm, "varp": {}}  # raw has genes of its own
            restored = AnnData(x, obs[[]], var[[]], layers={layer: x}, uns=copy.deepcopy(dict(own.uns)))
            set_origin(restored, "X", None)
            own.uns.pop(slots.PCA, None)
        set_origin(own, "X", origin(restored, layer))
        for step in ("normalize", "notes", "read"):  # they describe X
            slots.set_record(own, step, None)
        request.notes.append(f"The values are taken from layer {layer!r}.")
    if request.lazy is False and is_lazy(x):
        check_fits(where, x.nbytes, f"Leave out {option('lazy', False)}")
        x = x.compute()
        parts["layers"] = {name: item.compute() if is_lazy(item) else item for name, item in parts["layers"].items()}
    earlier = slots.record(own, "read")
    values = earlier.get("values") if earlier and slots.record(own, "normalize") is None else None
    known = slots.record(adata, "read") is not None
    return Parsed("AnnData", x, obs, var, oriented=known, values=values, slots=parts | {"uns": dict(own.uns)})


def mapping(adata: AnnData, slot: str) -> dict[str, Any]:
    """A slot's items, with tables copied. anndata lists X among the layers, under None."""
    items = getattr(adata, slot).items()
    return {key: item.copy() if isinstance(item, pd.DataFrame) else item for key, item in items if key is not None}


def _restore(own: AnnData, obs: pd.DataFrame, var: pd.DataFrame, parts: dict[str, dict[str, Any]]) -> None:
    if stored_as := slots.record(own, STORED_AS):
        for axis, frame in (("obs", obs), ("var", var)):
            for name in frame.columns.intersection(stored_as["text"][axis]):
                frame[name] = frame[name].astype(object)
            frame.columns = pd.Index([stored_as["names"].get(name, name) for name in frame.columns])
        for slot, items in parts.items():
            parts[slot] = {stored_as["names"].get(key, key): item for key, item in items.items()}
        slots.set_record(own, STORED_AS, None)


def read_stored(path: Path, request: Request) -> Parsed:
    kind = "an AnnData .zarr" if path.is_dir() else "an .h5ad file"
    with damaged(path, kind, Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore", anndata.OldFormatWarning)
        warnings.filterwarnings("ignore", ".*names are not unique")  # reported later, with the names
        with _opened(path) as store:
            if "obs" not in store or "var" not in store:
                raise InputError(f"{path} is not {kind}: it has no obs and var. Save it with anndata's write_h5ad.")
            keys = [*(["X"] if "X" in store else []), *(f"layers/{name}" for name in store.get("layers", []))]
            keys += ["raw/X"] if "raw" in store and hasattr(store["raw"], "keys") else []
            size = sum(_n_bytes(store[key]) for key in keys)
            if request.lazy is True or (request.lazy == "auto" and size > LAZY_BYTES):
                adata = _lazy(path, store, keys)
                request.notes.append(
                    f"The matrix ({size / 1e9:.1f} GB) stays on disk and is read a block at a time; "
                    "any infinite value in it counts as missing."
                )
            else:
                check_fits(path, size, f"Leave out {option('lazy', False)} to read it a block at a time")
                adata = anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(path)
        if earlier := slots.record(adata, "read"):
            slots.set_record(adata, "read", earlier | {"inputs": []})  # this file is the input now
        return read_anndata(adata, request, path)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    if path.is_dir():
        import zarr

        yield zarr.open_group(path, mode="r")
    else:
        with h5py.File(path, "r") as file:
            yield file


def _n_bytes(stored: Any) -> int:
    if hasattr(stored, "dtype"):
        return math.prod(stored.shape) * stored.dtype.itemsize
    return sum(_n_bytes(stored[part]) for part in ("data", "indices") if part in stored)


def _lazy(path: Path, store: Any, keys: list[str]) -> AnnData:
    if importlib.util.find_spec("dask") is None:
        raise InputError(
            f"{path} is to be read a block at a time, which needs Dask: install expr-pca with its `dask` extra "
            "(expr-pca[dask]), or run `pip install 'dask[array,distributed]'`. "
            f"{option('lazy', False)} loads it whole instead."
        )
    names = [slot for slot in ("obs", "var", "obsm", "varm", "obsp", "varp", "uns") if slot in store]
    small: dict[str, Any] = {slot: anndata.io.read_elem(store[slot]) for slot in names}
    matrices = {key: _dask_array(path.resolve(), key, store[key]) for key in keys}
    if "raw/X" in matrices:
        raw = {part: anndata.io.read_elem(store["raw"][part]) for part in ("var", "varm") if part in store["raw"]}
        small["raw"] = {"X": matrices.pop("raw/X"), **raw}
    x = matrices.pop("X", None)
    return AnnData(x, layers={key.removeprefix("layers/"): layer for key, layer in matrices.items()}, **small)


@dataclass(frozen=True)
class _StoredMatrix:
    """Opens the file for each block, so that it can be sent to another process."""

    path: Path
    key: str
    shape: tuple[int, int]
    dtype: np.dtype
    ndim: int = 2

    def __getitem__(self, index: tuple[slice, slice]) -> Matrix:
        with damaged(self.path, "a stored matrix", OSError, KeyError, RuntimeError), _opened(self.path) as store:
            stored = store[self.key]
            block: Matrix = stored[index] if hasattr(stored, "dtype") else anndata.io.sparse_dataset(stored)[index]
        values = block.data if is_sparse(block) else block
        if values.dtype.kind == "f" and (infinite := np.isinf(values)).any():
            values[infinite] = np.nan
        return block


def _dask_array(path: Path, key: str, stored: Any) -> Matrix:
    import dask.array
    import scipy.sparse

    if hasattr(stored, "dtype"):
        source = _StoredMatrix(path, key, stored.shape, stored.dtype)
        chunks, meta = chunk_shape(stored.shape, stored.chunks or (1, stored.shape[1])), np.empty((0, 0), stored.dtype)
    else:
        sparse = anndata.io.sparse_dataset(stored)
        source = _StoredMatrix(path, key, sparse.shape, sparse.dtype)
        unit = (1, sparse.shape[1]) if sparse.format == "csr" else (sparse.shape[0], 1)
        chunks = chunk_shape(sparse.shape, unit)
        meta = scipy.sparse.csr_matrix((0, 0), dtype=sparse.dtype).asformat(sparse.format)
    name = "stored-" + dask.base.tokenize(str(path), key, path.stat().st_mtime_ns)
    return dask.array.from_array(source, chunks=chunks, name=name, asarray=False, fancy=False, meta=meta)


def chunk_shape(shape: tuple[int, int], unit: tuple[int, int]) -> tuple[int, int]:
    """About CHUNK_CELLS cells in whole units of storage, and in whole rows where the units are short enough."""
    n_rows, n_cols = (max(size, 1) for size in shape)
    if unit[0] * n_cols <= 2 * CHUNK_CELLS:
        return min(max(CHUNK_CELLS // (unit[0] * n_cols), 1) * unit[0], n_rows), n_cols
    return min(unit[0], n_rows), min(max(CHUNK_CELLS // (unit[0] * unit[1]), 1) * unit[1], n_cols)
