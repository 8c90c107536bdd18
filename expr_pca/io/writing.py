"""Write tables and matrices as text or workbooks in which every name stays text."""

import bz2
import csv
import gzip
import io
import json
import lzma
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from anndata import AnnData

from expr_pca.core import parallel
from expr_pca.core.blocks import dense, is_lazy
from expr_pca.core.types import Matrix
from expr_pca.io.cells import as_text, escape
from expr_pca.io.inputs import input_paths, sidecar
from expr_pca.io.staging import FilePath, as_path, check_outputs, staged
from expr_pca.messages import InputError, counted, listing, log
from expr_pca.study import slots
from expr_pca.study.corrected import origin, set_origin
from expr_pca.study.matrix import matrix

_DELIMITERS = {".tsv": "\t", ".txt": "\t", ".csv": ","}
_PACKERS: dict[str, Callable[..., Any]] = {
    ".gz": partial(gzip.GzipFile, compresslevel=4, mtime=0),  # no time stamp: equal tables give equal files
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_WORKSHEET = (1_048_576, 16_384)
_PIECE_CELLS = 2**19
_LAZY_PIECE_CELLS = 2**24


def check_format(path: FilePath, *, matrix: bool = False) -> str:
    """The extension that decides how a table, or a matrix, is written to this path."""
    path = as_path(path)
    is_packed = path.suffix.lower() in _PACKERS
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
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"write_table takes a DataFrame, not a {type(table).__name__}.")
    path = as_path(path)
    check_format(path)
    levels = range(table.index.nlevels if index else 0)
    names = [*(table.index.names[i] or "id" for i in levels), *table.columns]
    columns = [*(table.index.get_level_values(i) for i in levels), *(column for _, column in table.items())]
    whole = pa.table([_array(column) for column in columns], names=[as_text(name) for name in names])
    step = max(_PIECE_CELLS // max(len(names), 1), 1)
    with staged(path.parent) as scratch:
        pieces = (whole.slice(start, step) for start in range(0, len(whole), step))
        return _write(scratch / path.name, whole.column_names, pieces, len(whole))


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
        names = ["gene", *adata.obs_names]
        _write(scratch / path.name, names, _by_genes(x, adata.var_names), adata.n_vars)
        if made is not None:
            sidecar(scratch / path.name).write_text(json.dumps(made, indent=2) + "\n", encoding="utf-8")
    if made is None:
        sidecar(path).unlink(missing_ok=True)  # it described the table that this one replaces


def _by_genes(x: Matrix, genes: pd.Index) -> Iterator[pa.Table]:
    step = max((_LAZY_PIECE_CELLS if is_lazy(x) else _PIECE_CELLS) // x.shape[0], 256)
    for start in range(0, len(genes), step):
        block = x[:, start : start + step]
        values = np.ascontiguousarray(block if isinstance(block, np.ndarray) else dense(block))  # a row a sample
        columns = [_array(genes[start : start + step]), *(pa.array(row, from_pandas=True) for row in values)]
        yield pa.table(columns, names=[""] * len(columns))


def _array(column: pd.Series | pd.Index) -> pa.Array:
    column = column.infer_objects()
    if column.dtype.kind in "fiub":
        return pa.array(column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array, from_pandas=True)
    return pa.array([as_text(cell) for cell in column.tolist()], type=pa.string())


def _write(path: Path, names: list[str], pieces: Iterable[pa.Table], n_rows: int) -> list[str]:
    suffix = check_format(path)
    if suffix == ".xlsx":
        _write_workbook(path, names, pieces, n_rows)
        return []
    delimiter = _DELIMITERS[suffix]
    escaped = [name for name in names if escape(name) != name]
    header = io.StringIO()
    csv.writer(header, delimiter=delimiter).writerow(map(escape, names))
    with (
        _PACKERS.get(path.suffix.lower(), open)(path, "wb") as file,
        parallel.threads(n_rows * len(names) // _PIECE_CELLS + 1) as ordered_map,
    ):
        file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
        for text, changed in ordered_map(partial(_as_text, delimiter), pieces):
            file.write(text)
            escaped += changed
    if escaped := list(dict.fromkeys(escaped)):
        log.info(
            "In %s, %s that a spreadsheet would run as a formula got a ' in front: %s.",
            *(path.name, counted(len(escaped), "name"), listing(escaped)),
        )
    return escaped


def _as_text(delimiter: str, piece: pa.Table) -> tuple[memoryview, list[str]]:
    escaped: list[str] = []
    needs_quotes = False
    for i in [i for i, kind in enumerate(piece.schema.types) if kind == pa.string()]:
        texts = piece.column(i).to_pylist()
        joined = "".join(texts)
        needs_quotes = needs_quotes or any(char in joined for char in f'{delimiter}"\n\r')
        if changed := [text for text in texts if text[:1] in "=+-@'\t\r" and escape(text) != text]:
            escaped += changed
            piece = piece.set_column(i, "", pa.array(map(escape, texts), type=pa.string()))
    sink = pa.BufferOutputStream()
    quoting = "needed" if needs_quotes else "none"  # "needed" quotes all text
    pyarrow.csv.write_csv(
        piece, sink, pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting)
    )
    return memoryview(sink.getvalue()), escaped


def _kept(text: str) -> str:
    """A workbook's text needs no escape, but `read` would take a quote of its own for one."""
    return escape(text) if text.startswith("'") else text


def _write_workbook(path: Path, names: list[str], pieces: Iterable[pa.Table], n_rows: int) -> None:
    import xlsxwriter

    if n_rows >= _WORKSHEET[0] or len(names) > _WORKSHEET[1]:
        raise InputError(f"{n_rows:,} rows × {len(names):,} columns do not fit in {path.name}. Write .tsv instead.")
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # equal tables give equal files
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        sheet.freeze_panes(1, 1)
        sheet.set_column(0, 0, 20)
        for j, name in enumerate(names):
            sheet.write_string(0, j, _kept(name), bold)
        rows = (row for piece in pieces for row in zip(*(column.to_pylist() for column in piece.columns), strict=True))
        for i, row in enumerate(rows, 1):
            for j, cell in enumerate(row):
                if isinstance(cell, str) or cell in (np.inf, -np.inf):
                    if cell != "":
                        sheet.write_string(i, j, _kept(str(cell)))  # never a formula or a link
                elif cell is not None:
                    sheet.write(i, j, cell)
