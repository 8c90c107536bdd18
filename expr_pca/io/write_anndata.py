"""Write an AnnData as .h5ad or .zarr, whatever its names and columns, and a lazy matrix a block at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core import parallel
from expr_pca.core.blocks import is_lazy, is_sparse
from expr_pca.core.types import Matrix
from expr_pca.io.cells import as_text, as_texts, distinct, text_index
from expr_pca.io.formats.anndata_files import MAPPINGS, STORED_AS, mapping
from expr_pca.io.inputs import input_paths, shareable
from expr_pca.io.staging import FilePath, as_path, check_outputs, staged
from expr_pca.messages import InputError
from expr_pca.study import slots
from expr_pca.study.matrix import check_anndata


def write_h5ad(adata: AnnData, path: FilePath) -> None:
    """Save an AnnData whole or not at all, leaving it unchanged. A path that ends in .zarr gives a Zarr store.

    Unlike anndata's own writer, this takes names with a slash and columns of mixed types, and does not turn text into
    categoricals, which would change the reference level. `read` gets the names back. A lazy matrix is streamed, in
    single precision if it was read that way.
    """
    check_anndata(adata)
    path = as_path(path)
    check_outputs([path], inputs=input_paths(adata))
    small, layers = _storable(adata)
    single = (slots.record(adata, "read") or {}).get("dtype") == "float32"
    with staged(path.parent) as scratch, _created(scratch / path.name) as store:
        store.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        for key, item in small.items():
            try:
                anndata.io.write_elem(store, key, item)
            except OSError:
                raise
            except Exception as error:
                raise InputError(f"{path} cannot hold something in adata.{key} ({error}). Remove it.") from error
        matrices: list[tuple[Any, str, Matrix]] = [(store, "X", adata.X)]
        matrices += [(store["layers"], key, x) for key, x in layers.items()]
        if adata.raw is not None:
            store["raw"].attrs.update({"encoding-type": "raw", "encoding-version": "0.1.0"})
            matrices.append((store["raw"], "X", adata.raw.X))
        for group, key, x in matrices:
            if is_lazy(x) and not is_sparse(x._meta):
                _stream(group, key, x, np.dtype(np.float32) if single and x.dtype.kind == "f" else x.dtype)
            elif x is not None:
                anndata.io.write_elem(group, key, x)


@contextmanager
def _created(path: Path) -> Iterator[Any]:
    if path.suffix.lower() == ".zarr":
        import zarr

        yield zarr.open_group(path, mode="w")
        return
    # HDF5 crashes if it cannot empty a dataset's buffer on closing it. Without buffers, the write itself fails.
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_sieve_buf_size(0)
    access.set_cache(0, 0, 0, 0)
    access.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST)
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_obj_track_times(False)
    file = h5py.File(h5py.h5f.create(bytes(path), fcpl=creation, fapl=access))
    try:
        yield file
        file.flush()
    except RuntimeError as error:  # how h5py reports a failure to write the file's own structure
        raise OSError("HDF5 could not finish the file; the disk may be full") from error
    finally:
        with suppress(OSError, RuntimeError):  # only after a failure, which is reported
            file.close()


def _storable(adata: AnnData) -> tuple[dict[str, Any], dict[str, Matrix]]:
    """The small parts by their keys in the file, and the layers by theirs."""
    renamed: dict[str, str] = {}

    def keys(names: Any) -> list[str]:
        texts = [as_text(name) for name in names]
        safe = distinct(f"{text}_" if text in ("", ".", "_index") else text.replace("/", "∕") for text in texts)
        renamed.update({new: old for new, old in zip(safe, texts, strict=True) if new != old and new not in texts})
        return safe

    def table(frame: pd.DataFrame) -> pd.DataFrame:
        index = text_index(as_texts(frame.index))
        columns = {name: _column(frame.iloc[:, i], index) for i, name in enumerate(keys(frame.columns))}
        return pd.DataFrame(columns, index=index)

    def nested(item: Any) -> Any:
        if isinstance(item, dict):
            return dict(zip(keys(item), map(nested, item.values()), strict=True))
        return table(item) if isinstance(item, pd.DataFrame) else item

    small = {"obs": table(adata.obs), "var": table(adata.var)}
    text = {axis: _made_categorical(getattr(adata, axis), frame) for axis, frame in small.items()}
    parts = {slot: nested(mapping(adata, slot)) for slot in MAPPINGS}
    if adata.raw is not None:
        parts["raw"] = {"var": table(adata.raw.var), "varm": nested(dict(adata.raw.varm))}
    own = AnnData(obs=pd.DataFrame(index=[]), uns=nested(dict(adata.uns)))
    if read := slots.record(own, "read"):
        slots.set_record(own, "read", read | {"inputs": shareable(read.get("inputs", []))})
    if renamed or any(text.values()):
        slots.set_record(own, STORED_AS, {"names": renamed, "text": text})
    return small | parts | {"layers": {}, "uns": dict(own.uns)}, parts["layers"]


def _made_categorical(before: pd.DataFrame, after: pd.DataFrame) -> list[str]:
    types = zip(after, before.dtypes, after.dtypes, strict=True)
    return [name for name, old, new in types if old.name != "category" == new.name]


def _column(column: pd.Series, index: pd.Index) -> pd.Series:
    """In a type that anndata stores. Text with gaps is a categorical, as it is in every file of format 1."""
    column = column.infer_objects().set_axis(index)
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.categories
        if levels.dtype.kind in "fiub":
            return column
        texts = text_index(distinct(map(as_text, levels.tolist())))
        return pd.Series(pd.Categorical.from_codes(column.cat.codes, texts, ordered=column.cat.ordered), index=index)
    if column.dtype.kind == "f":
        return column.astype(np.float64) if not isinstance(column.dtype, np.dtype) else column
    if column.dtype.kind in "iub":
        return column
    cells = pd.Series([as_text(cell).replace("\0", "") for cell in column.tolist()], index=index, dtype=object)
    if not column.hasnans:
        return cells
    levels = text_index(sorted(set(cells[column.notna()]), key=str.casefold))
    return pd.Series(pd.Categorical.from_codes(levels.get_indexer(cells), levels), index=index)


def _stream(store: Any, key: str, x: Matrix, dtype: np.dtype) -> None:
    if isinstance(store, h5py.Group):
        # Storage is contiguous unless the blocks cut across the rows.
        chunks = None if x.numblocks[1] == 1 else tuple(min(size, 512) for size in x.chunksize)
        target = store.create_dataset(key, shape=x.shape, dtype=dtype, chunks=chunks)
    else:
        target = store.create_array(key, shape=x.shape, dtype=dtype, chunks=x.chunksize)
    target.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
    edges = [np.cumsum([0, *sizes]).tolist() for sizes in x.chunks]
    places, delayed = list(np.ndindex(*x.numblocks)), x.to_delayed()
    blocks = parallel.on_dask(partial(np.ascontiguousarray, dtype=dtype), [(delayed[place],) for place in places])
    for (i, j), block in zip(places, blocks, strict=True):
        target[edges[0][i] : edges[0][i + 1], edges[1][j] : edges[1][j + 1]] = block
