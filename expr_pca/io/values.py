"""Turn the body of a table into a matrix: quickly where it is clean, and cell by cell where it is not."""

import io
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from expr_pca.core import parallel
from expr_pca.io import grid
from expr_pca.io.cells import NotANumberError, Spelling, as_texts, is_number, text_index, tidied, tidy
from expr_pca.io.columnar import Piece, parse_csv, parse_plain
from expr_pca.io.files import check_fits, open_text
from expr_pca.io.grid import Place, Row, Worksheet
from expr_pca.io.layout import Layout
from expr_pca.io.parsed import Parsed, Unread
from expr_pca.messages import InputError, counted, listing, option

#: Characters parsed at a time. A wide table takes more, since each column has a cost in each block.
BLOCK_SIZE = 2**20
#: A shorter sheet is read row by row.
LONG_SHEET_BYTES = 2**15
#: With words in more columns than this, some of them are samples.
_MOST_UNREAD = 30


def read_text(path: Path, layout: Layout, delimiter: str, format: str, notes: list[str]) -> Parsed:
    place = Place(str(path))
    size = min(max(BLOCK_SIZE, len(layout.names) * BLOCK_SIZE // 2**10), 8 * BLOCK_SIZE)
    n_blocks = 4 * path.stat().st_size // size + 1
    with open_text(path) as stream, parallel.threads(n_blocks) as ordered_map:
        blocks = grid.blocks(stream, place, layout.first_line, size)
        first = list(islice(blocks, 1))
        # The file's size foretells the matrix's, or at least part of it if the file is packed.
        n_rows = sum(block.n_lines * path.stat().st_size // len(block.data) for block in first)
        n_rows = min(n_rows, path.stat().st_size // len(layout.names))
        check_fits(path, 8 * n_rows * len(layout.numbers))
        pieces = ordered_map(partial(_parse_block, layout, delimiter, place), chain(first, blocks))
        return _joined(pieces, n_rows + n_rows // 4, layout, place, format, notes)


def read_worksheet(sheet: Worksheet, layout: Layout, place: Place, notes: list[str]) -> Parsed:
    step = max(BLOCK_SIZE // 16 // len(layout.names), 1)
    runs = (sheet.part(line, step) for line in range(layout.first_line, sheet.first_line + len(sheet.cells), step))
    pieces = (_clean(_typed_piece(run, layout)) or _parse_rows(_spelled(run, layout), layout, place) for run in runs)
    return _joined(pieces, len(sheet.cells), layout, place, "workbook", notes)


def read_sheet(path: Path, delimiter: str) -> pd.DataFrame:
    """A table with a header, as tidy text. One of genes or transcripts is long, and nearly always clean."""
    place = Place(str(path))
    if path.stat().st_size > LONG_SHEET_BYTES and delimiter != " ":
        names, first_line = grid.sheet_header(grid.text_rows(path, delimiter), place)
        layout = Layout(names, first_line, None, list(range(len(names))), [], Spelling(), [])
        with open_text(path) as stream:
            pieces = [
                None if b' "' in block.data else _clean(parse_csv(block.data, block.n_lines, layout, delimiter))
                for block in grid.blocks(stream, place, layout.first_line, 8 * BLOCK_SIZE)
            ]
        if pieces and all(pieces):
            columns = zip(*(piece.texts for piece in pieces if piece), strict=True)
            return pd.DataFrame(np.array([list(chain(*parts)) for parts in columns], object).T, None, names, object)
    return grid.text_table(grid.text_rows(path, delimiter), place)


def _parse_block(layout: Layout, delimiter: str, place: Place, block: grid.Block) -> Piece:
    given = block.data, block.n_lines, layout, delimiter
    piece = (parse_plain(*given) if layout.spelling.decimal == "." else None) or parse_csv(*given)
    if clean := _clean(piece):
        return clean
    text = io.StringIO(block.data.decode())
    rows = list(grid.split(text, delimiter, place, block.first_line, by_line=not layout.is_free))
    if (
        block.is_open
        and rows
        and not grid.is_comment(rows[-1])
        and all(len(row.cells) > len(rows[-1].cells) for row in rows[:-1])
    ):
        grid.fitted(rows[-1], len(layout.names), place)  # it may have lost the end of its last number too
    return _parse_rows(rows, layout, place)


def _typed_piece(run: Worksheet, layout: Layout) -> Piece | None:
    """Rows of a workbook that hold their values as numbers already."""
    cells = np.array(run.cells, dtype=object)
    numbers = cells[:, layout.numbers]
    numbers[numbers == ""] = np.nan
    if not set(map(type, numbers.flat)) <= {float, int} or (cells[:, len(layout.names) :] != "").any():
        return None
    texts = [as_texts(cells[:, i]) for i in layout.texts]
    return Piece(numbers.astype(np.float64), texts) if texts else None


def _spelled(run: Worksheet, layout: Layout) -> Iterator[Row]:
    """The rows as text, with the cells that hold numbers in the spelling of those that hold text."""
    for row in run.rows():
        held = run.cells[row.line - run.first_line]
        for i in layout.numbers:
            if isinstance(held[i], float):
                row.cells[i] = row.cells[i].replace(".", layout.spelling.decimal)
        yield row


def _clean(piece: Piece | None) -> Piece | None:
    """The piece with its text tidied, unless a row may be blank or a comment."""
    if piece is None:
        return None
    texts = [tidied(column) for column in piece.texts]
    first = texts[0] if texts else []
    starts = "\n".join(["", *first])
    return (
        Piece(piece.values, texts)
        if all(first) and not any(f"\n{mark}" in starts for mark in grid.COMMENT_MARKS)
        else None
    )


def _parse_rows(rows: Iterable[Row], layout: Layout, place: Place) -> Piece:
    values, strays, width = [], [], len(layout.names)
    texts: list[list[str]] = [[] for _ in layout.texts]
    unread: dict[int, Unread] = {}
    for i, row in enumerate(row for row in rows if not grid.is_comment(row)):
        cells = grid.fitted(row, width, place, least=1 if layout.is_free else width, room=layout.room)
        for j in range(bisect_left(layout.numbers, len(row.cells)), len(layout.numbers)):  # fine, unless it is a sample
            unread.setdefault(j, Unread(grid.misfit(row, width, place), {})).cells[i] = ""
        numbers, errors = layout.spelling.numbers_and_words([cells[j] for j in layout.numbers])
        for error in errors:
            if error.position not in unread:
                unread[error.position] = Unread(_problem(error, cells, layout, place.at(row.line)), {})
            unread[error.position].cells[i] = tidy(cells[layout.numbers[error.position]])
        if len(unread) > (_MOST_UNREAD if layout.is_free else 0):
            raise InputError(next(iter(unread.values())).problem)
        values.append(numbers)
        strays += [place.cell(row.line, j) for j in range(width, len(row.cells)) if row.cells[j].strip()]
        for column, j in zip(texts, layout.texts, strict=True):
            column.append(tidy(cells[j]))
    return Piece(np.array(values).reshape(-1, len(layout.numbers)), texts, tuple(unread.items()), tuple(strays))


def _problem(error: NotANumberError, cells: list[str], layout: Layout, where: str) -> str:
    column = layout.numbers[error.position]
    row = "" if layout.ids is None else f" ({cells[layout.ids][:40]!r})"
    is_spelling = is_number(tidy(cells[column]))
    hint = f" If the decimal mark was misjudged, name it with {option('decimal')}." if is_spelling else ""
    return f"{where}{row}, column {layout.names[column]!r}: {error}{hint}"


def _joined(pieces: Iterator[Piece], room: int, layout: Layout, place: Place, format: str, notes: list[str]) -> Parsed:
    x, n_rows = np.empty((room, len(layout.numbers))), 0  # rows that are never filled take no memory
    texts: dict[int, list[str]] = {i: [] for i in layout.texts}
    unread: dict[int, Unread] = {}
    strays: list[str] = []
    for values, cells, more_unread, more_strays in pieces:
        start, n_rows = n_rows, n_rows + len(values)
        strays += more_strays
        for j, found in more_unread:
            kept = unread.setdefault(j, Unread(found.problem, {}))
            kept.cells.update({start + row: text for row, text in found.cells.items()})
        if n_rows > len(x):
            check_fits(place, 8 * n_rows * x.shape[1])
            x.resize((n_rows + n_rows // 4, x.shape[1]), refcheck=False)  # in place: the matrix is never held twice
        x[start:n_rows] = values
        for column, more in zip(texts.values(), cells, strict=True):
            column += more
    x.resize((n_rows, x.shape[1]), refcheck=False)
    ids = [str(i + 1) for i in range(len(x))] if layout.ids is None else texts[layout.ids]
    var = pd.DataFrame({i: texts[i] for i in layout.annotation}, index=text_index(ids), dtype=object)
    var.columns = text_index([layout.names[i] for i in layout.annotation])
    obs = pd.DataFrame(
        [[row.cells[i] for row in layout.labels] for i in layout.numbers],
        index=text_index([layout.names[i] for i in layout.numbers]),
        columns=[row.cells[layout.ids or 0] or f"{place.unit}_{row.line}" for row in layout.labels],
        dtype=object,
    )
    if strays:
        notes.append(f"{counted(len(strays), 'cell')} beside the table left out: {listing(strays, 4)}.")
    return Parsed(format, x.T, obs, var, header=layout.names if layout.is_free else None, unread=unread)
