"""A matrix with a header: delimited text, rows of a workbook, or a DataFrame."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from expr_pca.io import grid, values
from expr_pca.io.cells import MISSING, Spelling, as_text, as_texts, is_number, text_index, tidied
from expr_pca.io.formats import workbook
from expr_pca.io.grid import Place, Worksheet
from expr_pca.io.layout import Layout, is_annotation_name, is_id_name, is_text, layout_of
from expr_pca.io.parsed import Parsed, Request, Unread, choose, part_and_measure
from expr_pca.messages import InputError, listing

_FEATURE_COUNTS = ["Geneid", "Chr", "Start", "End", "Strand", "Length"]


def read_delimited(path: Path, request: Request) -> Parsed:
    place, delimiter = Place(str(path)), grid.delimiter_of(path)
    layout = layout_of(grid.top(grid.text_rows(path, delimiter)), place, delimiter, request.decimal)
    parsed = values.read_text(path, layout, delimiter, "delimited text", request.notes)
    return _described(replace(parsed, delimiter=delimiter, measure=request.select), layout, request)


def read_workbook(path: Path, request: Request) -> Parsed:
    """The worksheet that holds a matrix. Notes and a sample sheet may stand beside it."""
    sheets = workbook.sheets(path)
    name, measure = part_and_measure(request.select, list(sheets))
    likely = [name for name in sheets if _is_mostly_numbers(sheets[name])] if name is None and len(sheets) > 1 else []
    if len(likely or sheets) > 1:
        name = name or measure
    name = choose(likely or list(sheets), name, what="worksheet with data", where=path, option="select")
    if len(sheets) > 1:
        request.notes.append(f"The matrix is the worksheet {name!r} of {path.name}.")
    sheet, place = sheets[name], workbook.place_of(path, name, sheets[name].margin)
    layout = layout_of(grid.top(sheet.rows()), place, "\t", request.decimal)
    parsed = values.read_worksheet(sheet, layout, place, request.notes)
    return _described(replace(parsed, measure=measure), layout, request)


def _is_mostly_numbers(sheet: Worksheet) -> bool:
    """Whether a quarter of its rows are, from all over the sheet: a header or any stretch of gaps may mislead."""

    def is_numeric(cells: list[Any]) -> bool:
        known = [text for text in tidied(list(map(as_text, cells))) if text not in MISSING]
        return 2 * sum(map(is_number, known)) > max(len(known), 2)

    filled = list(filter(any, sheet.cells))[1:]
    verdicts = list(map(is_numeric, filled[:: len(filled) // 60 + 1]))
    return any(verdicts) and 4 * sum(verdicts) >= len(verdicts)


def _described(parsed: Parsed, layout: Layout, request: Request) -> Parsed:
    if layout.names[:6] == _FEATURE_COUNTS:
        return replace(parsed, format="featureCounts", oriented=True, values="counts")
    if layout.ids is None:
        request.notes.append("The table has no column of ids, so its rows are numbered.")
    elif layout.ids > 0:
        request.notes.append(f"The ids of the rows are taken from column {layout.names[layout.ids]!r}.")
    if layout.labels:
        request.notes.append(f"Rows of text below the header are taken as labels: {listing(parsed.obs.columns)}.")
    if layout.spelling.grouped and request.decimal is None and layout.spelling.decimal == ",":
        request.notes.append("Commas in numbers are taken as decimal marks, and points as marking thousands.")
    return parsed


def read_frame(frame: pd.DataFrame, request: Request, name: str = "The DataFrame") -> Parsed:
    """The index holds the ids, unless it merely counts the rows and a column holds them."""
    if frame.empty:
        raise InputError(f"{name} is empty ({frame.shape[0]} rows, {frame.shape[1]} columns).")
    obs, var = _from_index(frame.columns), _from_index(frame.index)
    names = obs.index.tolist()
    texts = [
        i
        for i, dtype in enumerate(frame.dtypes)
        if is_id_name(names[i])
        or names[i] == "Unnamed: 0"
        or (dtype.kind not in "fiu" and is_text(as_texts(frame.iloc[:200, i])))
    ]
    numbers = sorted(set(range(len(names))) - set(texts))
    if all(is_annotation_name(names[i]) for i in numbers):
        raise InputError(f"{name} is not a matrix: none of its columns ({listing(names)}) holds a sample's numbers.")
    if _counts_rows(frame.index):
        keys = [i for i in texts if is_id_name(names[i]) or frame.dtypes.iloc[i].kind not in "fiu" or i == 0]
        for ids in sorted(keys, key=lambda i: not is_id_name(names[i]) and names[i] != "Unnamed: 0")[:1]:
            var.index = text_index(as_texts(frame.iloc[:, ids]))
            texts.remove(ids)
    var = pd.concat([var, frame.iloc[:, texts].set_axis(var.index)], axis=1) if texts else var
    body = frame if len(numbers) == len(names) else frame.iloc[:, numbers]
    x, unread = numeric(body, var.index, name, request.decimal)
    return Parsed("DataFrame", x.T, obs.iloc[numbers], var, header=names, unread=unread, measure=request.select)


def _counts_rows(index: pd.Index) -> bool:
    """Whether an index is row numbers, perhaps filtered, and not ids that are numbers (Entrez)."""
    return index.name is None and index.dtype.kind in "iu" and index.max() < 10 * len(index)


def numeric(
    frame: pd.DataFrame, rows: pd.Index, place: str, decimal: str | None = None
) -> tuple[np.ndarray, dict[int, Unread]]:
    """A frame's values, without a copy if they are plain numbers of one type; and the cells that are no numbers."""
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in frame.dtypes):
        return frame.to_numpy(), {}
    spelling = Spelling(decimal, grouped=True) if decimal else Spelling()
    x, unread = np.empty(frame.shape, order="F"), {}
    for j, (name, column) in enumerate(frame.infer_objects().items()):
        if column.dtype.kind in "fiu":
            x[:, j] = column.to_numpy(np.float64, na_value=np.nan)
            continue
        x[:, j], errors = spelling.numbers_and_words(texts := as_texts(column))
        if errors:
            problem = f"{place}, row {rows[errors[0].position]!r}, column {name!r}: {errors[0]}"
            unread[j] = Unread(problem, {error.position: texts[error.position] for error in errors})
    return x, unread


def _from_index(index: pd.Index) -> pd.DataFrame:
    """The ids of an axis. Of several levels, the one with the most values holds them and the rest are annotation."""
    if not isinstance(index, pd.MultiIndex):
        return pd.DataFrame(index=text_index(as_texts(index)))
    levels = index.to_frame(index=False, allow_duplicates=True)
    key = int(np.argmax(levels.nunique()))
    others = levels.iloc[:, [i for i in range(index.nlevels) if i != key]]
    return others.set_axis(text_index(as_texts(levels.iloc[:, key])))
