"""A matrix with a header: delimited text, rows of a workbook, or a DataFrame."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from expr_pca.io import grid, values
from expr_pca.io.cells import Spelling, as_text
from expr_pca.io.grid import Place, Row
from expr_pca.io.layout import Layout, is_annotation_name, is_text, layout_of, roles
from expr_pca.io.parsed import Parsed, Request
from expr_pca.messages import InputError, counted, listing

_FEATURE_COUNTS = ["Geneid", "Chr", "Start", "End", "Strand", "Length"]


def read_delimited(path: Path, request: Request) -> Parsed:
    place, delimiter = Place(str(path)), grid.delimiter_of(path)
    layout = layout_of(grid.top(grid.text_rows(path, delimiter)), place, delimiter, request.decimal)
    return _described(values.read_text(path, layout, delimiter, "delimited text"), layout, request)


def read_cells(rows: list[Row], place: Place, request: Request) -> Parsed:
    layout = layout_of(grid.top(rows), place, ",", request.decimal)  # a workbook's own numbers have a decimal point
    return _described(values.read_rows(rows, layout, place, "workbook"), layout, request)


def _described(parsed: Parsed, layout: Layout, request: Request) -> Parsed:
    if layout.names[:6] == _FEATURE_COUNTS:
        return replace(parsed, format="featureCounts", oriented=True, values="counts")
    if layout.ids is None:
        request.notes.append("The table has no column of ids, so its rows are numbered.")
    elif layout.ids > 0:
        request.notes.append(f"The ids of the rows are taken from column {layout.names[layout.ids]!r}.")
    _note_annotation(parsed, request)
    if layout.labels:
        request.notes.append(f"Rows of text below the header are taken as labels: {listing(parsed.obs.columns)}.")
    if layout.spelling.grouped and request.decimal is None and layout.spelling.decimal == ",":
        request.notes.append("Commas in numbers are taken as decimal marks, and points as marking thousands.")
    return parsed


def _note_annotation(parsed: Parsed, request: Request) -> None:
    if n := parsed.var.shape[1]:
        request.notes.append(f"{counted(n, 'column')} taken as annotation, not values: {listing(parsed.var.columns)}.")


def read_frame(frame: pd.DataFrame, request: Request, place: Place = Place("The DataFrame", "row")) -> Parsed:  # noqa: B008
    """The index holds the ids, unless it merely counts the rows and a column holds them."""
    if frame.empty:
        raise InputError(f"{place} is empty ({frame.shape[0]} rows, {frame.shape[1]} columns).")
    obs = _from_index(frame.columns)
    var = _from_index(frame.index)
    names = list(obs.index)
    is_real = [dtype.kind in "fiu" for dtype in frame.dtypes]
    if frame.index.name is None and frame.index.dtype.kind in "iu":
        # Of a column of numbers, only the first can be ids.
        tops = [[] if real and i else _texts(frame.iloc[:200, i]) for i, real in enumerate(is_real)]
        ids, annotation, numbers = roles(names, tops, place)
        if ids is not None and is_real[ids] and not is_annotation_name(names[ids]) and names[ids] != "Unnamed: 0":
            ids, numbers = None, [ids, *numbers]
        if ids is not None and not isinstance(frame.index, pd.RangeIndex) and is_annotation_name(names[ids]):
            ids, annotation = (ids, annotation) if frame.index.max() < 2 * len(frame) else (None, [ids, *annotation])
        if ids is not None:
            var.index = pd.Index(_texts(frame.iloc[:, ids]), dtype=object)
    else:
        annotation = [
            i
            for i, name in enumerate(names)
            if is_annotation_name(name) or (not is_real[i] and is_text(_texts(frame.iloc[:200, i])))
        ]
        numbers = sorted(set(range(len(names))) - set(annotation))
    if not numbers:
        raise InputError(f"{place} is not a matrix: none of its columns ({listing(names)}) holds a sample's numbers.")
    var = pd.concat([var, frame.iloc[:, annotation].set_axis(var.index)], axis=1) if annotation else var
    body = frame if len(numbers) == len(names) else frame.iloc[:, numbers]
    parsed = Parsed("DataFrame", numeric(body.set_axis(var.index), place).T, obs.iloc[numbers], var)
    _note_annotation(parsed, request)
    return parsed


def numeric(frame: pd.DataFrame, place: Place) -> np.ndarray:
    """A frame's values, without a copy if they are plain numbers of one type."""
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in frame.dtypes):
        return frame.to_numpy()
    x, spelling = np.empty(frame.shape, order="F"), Spelling()
    for j, (name, column) in enumerate(frame.items()):
        if column.dtype.kind in "fiu":
            x[:, j] = column.to_numpy(dtype=np.float64, na_value=np.nan)
            continue
        for i, text in enumerate(_texts(column)):
            try:
                x[i, j] = spelling.number(text)
            except ValueError:
                where = f"{place}, row {frame.index[i]!r}, column {name!r}"
                raise InputError(f"{where}: {text[:40]!r} is not a number. Correct it, or make it missing.") from None
    return x


def _from_index(index: pd.Index) -> pd.DataFrame:
    """The ids of an axis. Of several levels, the one with the most values holds them and the rest are annotation."""
    if not isinstance(index, pd.MultiIndex):
        return pd.DataFrame(index=pd.Index(_texts(index), dtype=object))
    levels = index.to_frame(index=False, allow_duplicates=True)
    key = int(np.argmax(levels.nunique()))
    others = levels.iloc[:, [i for i in range(index.nlevels) if i != key]]
    return others.set_axis(pd.Index(_texts(levels.iloc[:, key]), dtype=object))


def _texts(cells: pd.Series | pd.Index) -> list[str]:
    return [as_text(cell) for cell in cells.tolist()]
