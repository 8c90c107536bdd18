"""Turn the body of a table into a matrix: quickly where it is clean, and cell by cell where it is not."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from expr_pca.core import parallel
from expr_pca.core.types import Floats
from expr_pca.io import grid
from expr_pca.io.cells import MISSING, NotANumberError, is_number, tidy
from expr_pca.io.files import check_fits, open_text
from expr_pca.io.grid import Place, Row
from expr_pca.io.layout import Layout
from expr_pca.io.parsed import Parsed
from expr_pca.messages import InputError

#: Characters parsed at a time. A wide table takes more, since each column has a cost in each block.
BLOCK_SIZE = 2**22
#: Some rows of a table: their numbers (rows × columns), and their cells in each text column.
_Piece: TypeAlias = tuple[Floats, list[list[str]]]


def read_text(path: Path, layout: Layout, delimiter: str, format: str) -> Parsed:
    place = Place(str(path))
    size = min(max(BLOCK_SIZE, len(layout.names) * BLOCK_SIZE // 2**11), 8 * BLOCK_SIZE)
    n_blocks = 4 * path.stat().st_size // size + 1
    with open_text(path) as stream, parallel.threads(n_blocks) as ordered_map:
        for _ in islice(grid.lines(stream, place), layout.first_line - 1):
            pass
        blocks = grid.blocks(stream, place, layout.first_line, size)
        first = list(islice(blocks, 1))
        for _, n_lines, block in first:  # the file's size foretells the matrix's, or at least part of it if packed
            cells = min(n_lines * len(layout.numbers), len(block))
            check_fits(path, 8 * cells * path.stat().st_size / len(block))
        pieces = ordered_map(partial(_parse_block, layout, delimiter, place), chain(first, blocks))
        return _joined(pieces, layout, place, format)


def read_rows(rows: Iterable[Row], layout: Layout, place: Place, format: str) -> Parsed:
    body = (row for row in rows if row.line >= layout.first_line)
    return _joined(iter([_parse_rows(body, layout, place)]), layout, place, format)


def _parse_block(layout: Layout, delimiter: str, place: Place, numbered: tuple[int, int, str]) -> _Piece:
    first_line, n_lines, block = numbered
    ending = "!series_matrix_table_end\n"
    piece = _parse_columns(block.removesuffix(ending), layout, delimiter)
    if piece is not None and len(piece[0]) == n_lines - block.endswith(ending):  # else a quote may have joined rows
        return piece
    return _parse_rows(grid.block_rows(block, delimiter, place, first_line), layout, place)


def _parse_columns(block: str, layout: Layout, delimiter: str) -> _Piece | None:
    """None if any row or cell is out of the ordinary."""
    names = [str(i) for i in range(len(layout.names))]
    numbers, texts = [names[i] for i in layout.numbers], [names[i] for i in layout.texts]
    data = block.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(numbers, pa.float64()) | dict.fromkeys(texts, pa.string()),
                include_columns=numbers + texts,
                null_values=list(MISSING),
                decimal_point=layout.spelling.decimal,
            ),
        )
    except pa.ArrowInvalid:
        return None
    (batch,) = table.combine_chunks().to_batches()
    values = np.asarray(batch.select(range(len(numbers))).to_tensor(null_to_nan=True, row_major=True))
    cells = [[tidy(cell) for cell in batch[name].to_pylist()] for name in texts]
    if cells and any(cell[:1] in ("", "#") for cell in cells[0]):  # blank rows or comments, perhaps
        return None
    return values, cells


def _parse_rows(rows: Iterable[Row], layout: Layout, place: Place) -> _Piece:
    values = []
    texts: list[list[str]] = [[] for _ in layout.texts]
    for row in rows:
        if not grid.is_comment(row):
            cells = grid.fitted(row, len(layout.names), place)
            values.append(_numbers(cells, layout, place.at(row.line)))
            for column, i in zip(texts, layout.texts, strict=False):
                column.append(tidy(cells[i]))
    return np.array(values).reshape(len(values), len(layout.numbers)), texts


def _numbers(cells: list[str], layout: Layout, where: str) -> Floats:
    try:
        return layout.spelling.numbers([cells[i] for i in layout.numbers])
    except NotANumberError as error:
        column = layout.numbers[error.position]
        row = "" if layout.ids is None else f" ({cells[layout.ids][:40]!r})"
        is_spelling = is_number(tidy(cells[column]))
        hint = " If the decimal mark was misjudged, name it with decimal= / --decimal." if is_spelling else ""
        raise InputError(f"{where}{row}, column {layout.names[column]!r}: {error}{hint}") from None


def _joined(pieces: Iterator[_Piece], layout: Layout, place: Place, format: str) -> Parsed:
    buffer = bytearray()  # it grows in place, so the matrix is never held twice
    texts: dict[int, list[str]] = {i: [] for i in layout.texts}
    for values, cells in pieces:
        buffer += values.ravel().data.cast("B")
        check_fits(place, len(buffer))
        for column, more in zip(texts.values(), cells, strict=True):
            column += more
    x = np.frombuffer(buffer).reshape(-1, len(layout.numbers))
    ids = [str(i + 1) for i in range(len(x))] if layout.ids is None else texts[layout.ids]
    var = pd.DataFrame({i: texts[i] for i in layout.annotation}, index=pd.Index(ids, dtype=object), dtype=object)
    var.columns = pd.Index([layout.names[i] for i in layout.annotation], dtype=object)
    obs = pd.DataFrame(
        [[row.cells[i] for row in layout.labels] for i in layout.numbers],
        index=pd.Index([layout.names[i] for i in layout.numbers], dtype=object),
        columns=[row.cells[layout.ids or 0] or f"{place.unit}_{row.line}" for row in layout.labels],
        dtype=object,
    )
    return Parsed(format, x.T, obs, var)
