"""Write tables and matrices in the format that their file's name asks for."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.blocks import dense, is_lazy
from expr_pca.core.types import Matrix
from expr_pca.io.cells import as_text, as_texts
from expr_pca.io.inputs import input_paths
from expr_pca.io.sidecar import sidecar, write_sidecar
from expr_pca.io.staging import FilePath, as_path, check_outputs, staged
from expr_pca.io.write_text import PACKERS, Rows, Table, write_text
from expr_pca.messages import InputError
from expr_pca.study import slots
from expr_pca.study.corrected import origin, set_origin
from expr_pca.study.matrix import matrix

_DELIMITERS = {".tsv": "\t", ".txt": "\t", ".csv": ","}
#: Cells turned into text at a time, which then stays in the processor's cache; and cells read at a time.
_PIECE_CELLS, _SLAB_CELLS, _LAZY_SLAB_CELLS = 2**15, 2**19, 2**24
#: The rows by which a workbook's columns are given their widths.
_ROWS_MEASURED = 500


def check_format(path: FilePath, *, matrix: bool = False) -> str:
    """The extension that decides how a table, or a matrix, is written to this path."""
    path = as_path(path)
    is_packed = path.suffix.lower() in PACKERS
    suffix = (path.with_suffix("") if is_packed else path).suffix.lower()
    others = [".xlsx", ".h5ad", ".zarr"] if matrix else [".xlsx"]
    if suffix not in _DELIMITERS and (is_packed or suffix not in others):
        raise InputError(
            f"Cannot tell how to write {path}. End its name in .tsv or .csv (with .gz, .bz2 or .xz to compress it), "
            f"or in {' or '.join(others)}."
        )
    return suffix


def write_table(table: pd.DataFrame, path: FilePath, *, index: bool = True) -> list[str]:
    """Write a table as .tsv, .csv (either with .gz, .bz2 or .xz) or .xlsx, whole or not at all.

    Numbers keep every digit, and missing values are empty cells. In text files, a name that a spreadsheet would run
    as a formula gets a quote before it, which `read` takes off again.

    Returns
    -------
    The names that were escaped. They are also logged.
    """
    path = as_path(path)
    check_format(path)
    with staged(path.parent) as scratch:
        return _write(scratch / path.name, _table(table, index))


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: FilePath, *, index: bool | None = None) -> list[str]:
    """Write several tables as the sheets of one .xlsx, whole or not at all. Equal tables give equal files.

    Each sheet has a frozen header with filters, and text stays text. With `index=None`, a table's index is written
    unless it merely counts the rows.

    Returns
    -------
    The sheets' names, which Excel limits to 31 characters and to none of `[]:*?/\\`.
    """
    from expr_pca.io.write_xlsx import write_xlsx

    path = as_path(path)
    if path.suffix.lower() != ".xlsx" or not isinstance(sheets, Mapping) or not sheets:
        raise InputError("write_workbook takes a dict of sheet names and DataFrames, and a path that ends in .xlsx.")
    with staged(path.parent) as scratch:
        return write_xlsx(scratch / path.name, {str(name): _table(frame, index) for name, frame in sheets.items()})


def write_matrix(adata: AnnData, path: FilePath, *, layer: str | None = None) -> None:
    """Write X or a layer whole or not at all, and never over an input.

    A .tsv, .csv or .xlsx is genes × samples. If the values are corrected, a small .correction.json beside it says
    how, so that `read` knows them for corrected. An .h5ad or .zarr has the values as its X, with `obs` and `var`.
    """
    x, made, path = matrix(adata, layer), origin(adata, layer), as_path(path)
    suffix = check_format(path, matrix=True)
    check_outputs([path, sidecar(path)], inputs=input_paths(adata))
    if suffix in (".h5ad", ".zarr"):
        from expr_pca.io.write_anndata import write_h5ad

        alone = AnnData(x, obs=adata.obs.copy(), var=adata.var.copy())
        set_origin(alone, "X", made)
        slots.set_record(alone, "read", {"inputs": [], "dtype": (slots.record(adata, "read") or {}).get("dtype")})
        write_h5ad(alone, path)
        return
    with staged(path.parent) as scratch:
        names, widths = ["gene", *adata.obs_names], {0: _width(as_texts(adata.var_names))}
        _write(scratch / path.name, Table(names, _by_genes(x, adata.var_names), adata.n_vars, widths))
        if made is not None:
            write_sidecar(scratch / path.name, made)
    if made is None:
        sidecar(path).unlink(missing_ok=True)  # it described the table that this one replaces


def _table(frame: pd.DataFrame, index: bool | None) -> Table:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"A table to write must be a DataFrame, not a {type(frame).__name__}.")
    if index is None:
        index = frame.index.name is not None or not isinstance(frame.index, pd.RangeIndex)
    levels = range(frame.index.nlevels if index else 0)
    names = [as_text(name) for name in (*(frame.index.names[i] or "id" for i in levels), *frame.columns)]
    columns = [_column(frame.index.get_level_values(i)) for i in levels]
    columns += [_column(column) for _, column in frame.items()]
    widths = {i: _width(column) for i, column in enumerate(columns) if isinstance(column, list)}
    return Table(names, _in_pieces(_side_by_side(columns), len(names)), len(frame), widths)


def _width(texts: list[str]) -> int:
    return max(map(len, texts[:_ROWS_MEASURED]), default=0)


def _by_genes(x: Matrix, genes: pd.Index) -> Iterator[Rows]:
    step = max((_LAZY_SLAB_CELLS if is_lazy(x) else _SLAB_CELLS) // x.shape[0], 256)
    for start in range(0, len(genes), step):
        slab = x[:, start : start + step]
        values = slab if isinstance(slab, np.ndarray) else dense(slab)
        yield from _in_pieces([as_texts(genes[start : start + step]), values.T], x.shape[0])


def _column(column: pd.Series | pd.Index) -> list[str] | np.ndarray:
    column = column.infer_objects()
    if column.dtype.kind not in "fiub":
        return as_texts(column)
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy()
    if column.dtype.kind == "f":
        return column.to_numpy(getattr(column.dtype, "numpy_dtype", float), na_value=np.nan)
    return column.to_numpy(object, na_value=None)


def _side_by_side(columns: Iterable[list[str] | np.ndarray]) -> Rows:
    """With each run of numeric columns of one type as one array."""
    parts: Rows = []
    for dtype, run in groupby(columns, lambda column: str(getattr(column, "dtype", ""))):
        alike = list(run)
        parts += [np.array(alike).T] if dtype else alike
    return parts


def _in_pieces(parts: Rows, width: int) -> Iterator[Rows]:
    step = max(_PIECE_CELLS // max(width, 1), 8)
    for start in range(0, len(parts[0]) if parts else 0, step):
        yield [part[start : start + step] for part in parts]


def _write(path: Path, table: Table) -> list[str]:
    if delimiter := _DELIMITERS.get(check_format(path)):
        return write_text(path, table, delimiter, table.n_rows * len(table.names) // _SLAB_CELLS + 1)
    from expr_pca.io.write_xlsx import write_xlsx

    write_xlsx(path, {"Sheet1": table})
    return []
