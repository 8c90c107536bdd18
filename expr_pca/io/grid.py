"""Rows of cells, from delimited text or a workbook, and the header among them."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd

from expr_pca.io.cells import as_text, tidied
from expr_pca.io.files import open_text
from expr_pca.messages import InputError, counted

#: The longest line, in characters: a million numbers in a row stay well below it.
LINE_LIMIT = 2**26
#: How a row that may be a comment starts.
COMMENT_MARKS = ("#", "```", "!series_matrix_table_end")
_TOP_ROWS = 200
_TOP_CELLS = 6_000


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Place:
    """A table's file, for messages."""

    name: str
    unit: str = "line"
    #: The empty columns of a worksheet to the left of its cells.
    margin: int = 0

    def __str__(self) -> str:
        return self.name

    def at(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line:,}"

    def cell(self, line: int, column: int) -> str:
        """As a spreadsheet names it: J8."""
        from xlsxwriter.utility import xl_col_to_name

        return f"{xl_col_to_name(self.margin + column)}{line}"


@dataclass(frozen=True)
class Worksheet:
    """A rectangle of cells as a workbook holds them: numbers, dates and text."""

    cells: list[list[Any]]
    first_line: int
    margin: int = 0

    def rows(self) -> Iterator[Row]:
        """As text, without the blank ones."""
        rows = (Row(line, list(map(as_text, cells))) for line, cells in enumerate(self.cells, self.first_line))
        return (row for row in rows if any(map(str.strip, row.cells)))

    def part(self, line: int, n_lines: int) -> Worksheet:
        start = line - self.first_line
        return Worksheet(self.cells[start : start + n_lines], line)


def lines(stream: TextIO, place: Place) -> Iterator[str]:
    while line := stream.readline(LINE_LIMIT):
        if len(line) == LINE_LIMIT:
            raise InputError(f"{place} has a line of over {LINE_LIMIT:,} characters, so it is not a table.")
        yield line


def delimiter_of(path: Path) -> str:
    """What separates the fields of a text file."""
    with open_text(path) as stream:
        start = islice(lines(stream, Place(str(path))), 1000)
        sample = list(islice((line for line in start if line.strip() and not line.startswith("#")), 20))
    # Tabs are never part of the text. At the end of a line they may be padding, unless nothing else divides it.
    has_tabs = ["\t" in line.strip() or ("\t" in line and not set(line.strip()) & set(",; |")) for line in sample]
    if 2 * sum(has_tabs) >= len(sample):
        return "\t"
    marks = [mark for mark in ",;" if mark in "".join(sample)]
    if len(marks) == 1 and len({line.count(marks[0]) for line in sample}) == 1:
        return marks[0]  # nothing to choose from, and loading the detector takes longer than reading most tables
    from clevercsv import Detector

    while len(sample) > 3 and sum(map(len, sample)) > 2**15:
        sample.pop()
    text = "".join(line[: 2**15].strip().replace("\0", "") + "\n" for line in sample)
    dialect = Detector().detect(text, delimiters=list(",; |"))
    return dialect.delimiter if dialect and dialect.delimiter else ","


def split(
    text: Iterable[str], delimiter: str, place: Place, first_line: int = 1, *, by_line: bool = False
) -> Iterator[Row]:
    """The rows of some lines of text, without the blank ones.

    With `by_line`, a quote never takes in a tab or a line end: GEO and GCT do not escape the quotes in their text.
    """
    source, line = (each.strip(" \n") + "\n" for each in text), first_line
    for start in source:
        if delimiter == "\t" and (by_line or '"' not in start):
            cells, n_lines = start[:-1].split("\t"), 1
            if '"' in start:
                cells = [cell[1:-1].replace('""', '"') if cell[:1] == cell[1:][-1:] == '"' else cell for cell in cells]
        else:
            reader = csv.reader(chain([start], source), delimiter=delimiter, skipinitialspace=True)
            try:
                cells, n_lines = next(reader), reader.line_num
            except csv.Error as error:
                problem = f"{place.at(line)} cannot be split into fields ({error}). Look for a stray quote."
                raise InputError(problem) from error
            if any(cell.count(delimiter) > 1 and "\n" in cell.strip("\n") for cell in cells if "\n" in cell):
                _check_not_rows(cells, delimiter, place.at(line))
        if any(map(str.strip, cells)):
            yield Row(line, cells)
        line += n_lines


def _check_not_rows(cells: list[str], delimiter: str, where: str) -> None:
    """A quote that is never closed swallows the rows below it, as far as the next quote."""
    if delimiter != " " and max(cell.count(delimiter) for cell in cells if "\n" in cell) >= len(cells) - 1:
        raise InputError(f"{where} opens a quote that runs on over the rows below. Close or remove it.")


def text_rows(path: Path, delimiter: str, *, by_line: bool = False) -> Iterator[Row]:
    place = Place(str(path))
    with open_text(path) as stream:
        yield from split(lines(stream, place), delimiter, place, by_line=by_line)


class Block(NamedTuple):
    """Whole rows as UTF-8, each with its newline."""

    first_line: int
    n_lines: int
    data: bytes
    #: True if the file ends here without a line end, as one that was cut short does.
    is_open: bool


def blocks(stream: TextIO, place: Place, first_line: int, size: int) -> Iterator[Block]:
    """A stream from `first_line` on, about `size` characters at a time."""
    for _ in islice(lines(stream, place), first_line - 1):
        pass
    while text := stream.read(size):
        text += next(lines(stream, place), "")
        if '"' in text and text.count('"') % 2:  # a quoted line break; a lone quote is just text
            for line in islice(lines(stream, place), 100):
                text += line
                if line.count('"') % 2:
                    break
        data = (text if text[-1] == "\n" else text + "\n").encode()
        n_lines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        yield Block(first_line, n_lines, data, text[-1] != "\n")
        first_line += n_lines


def top(rows: Iterable[Row]) -> list[Row]:
    """Enough of a table's first rows to tell its layout, tidied."""
    kept: list[Row] = []
    n_cells = 0
    for line, cells in islice(rows, _TOP_ROWS):
        kept.append(Row(line, tidied(cells)))
        n_cells += len(cells)
        if n_cells > _TOP_CELLS and len(kept) >= 12:
            break
    return kept


def from_header(rows: list[Row], place: Place) -> list[Row]:
    """The rows from the header on: titles, comments and sparse rows of group names above it are left out."""
    rows = [row for row in rows if not row.cells[0].startswith("```")]
    if not rows:
        raise InputError(f"{place} is empty.")
    body = [row for row in rows if not is_comment(row)] or rows
    used = {i for row in body[len(body) // 2 :] for i, cell in enumerate(row.cells) if cell}
    widths = sorted(_filled(row) for row in body[len(body) // 2 :])
    n_used = min(len(used), 2 * widths[len(widths) // 2])  # one long row must not outweigh the rest
    for i, row in enumerate(rows):
        filled = _filled(row) + (not row.cells[0])  # the corner may be empty
        is_short = len(row.cells) == 1 and n_used > 1
        below = rows[i + 1] if i + 1 < len(rows) else row
        has_gaps = filled < _extent(row.cells) or filled < n_used - 1  # a last column may just lack its name
        is_sparse = has_gaps and filled < min(n_used, len(row.cells), _filled(below)) and _is_words(below)
        is_remark = row.cells[0].startswith("#") and (filled != n_used or below.cells[0].startswith("#"))
        if filled >= min(0.75 * n_used, n_used - 1) and not (is_short or is_sparse or is_remark):
            return [row, *(row for row in rows[i + 1 :] if not is_comment(row))]
    return body


def is_comment(row: Row) -> bool:
    return row.cells[0].startswith(COMMENT_MARKS) and (
        _filled(row) == 1 or row.cells[0].startswith(("# ", "##")) or (row.cells[0] == "#" and _is_words(row))
    )


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _is_words(row: Row) -> bool:
    return not any(cell[:1].isdigit() for cell in row.cells)


def fitted(row: Row, width: int, place: Place, *, least: int | None = None, room: int = 0) -> list[str]:
    """A row's cells, checked against the header's width. Empty cells past the last column do not count.

    It may stop after `least` cells, and may have stray ones as far as `room`, to which a spreadsheet pads every row.
    """
    is_long = any(map(str.strip, row.cells[width:])) and len(row.cells) != room
    if len(row.cells) < (least or width) or is_long:
        raise InputError(misfit(row, width, place))
    return row.cells[:width] + [""] * (width - len(row.cells))


def misfit(row: Row, width: int, place: Place) -> str:
    cause = "The file may be cut short" if len(row.cells) < width else "A value may hold an unquoted separator"
    return (
        f"{place.at(row.line)} ({row.cells[0][:40]!r}) has {counted(len(row.cells), 'field')}, where the table "
        f"has {width:,}. {cause}: mend that row, or export the table again."
    )


def full_header(header: list[str], body: list[Row], stray: float = 0) -> list[str]:
    """The header with a name, if only an empty one, for each column that more than a share of `stray` rows use."""
    named = _extent(header)
    if not body:
        return header[:named]
    longer = sum(len(row.cells) == len(header) + 1 for row in body)
    if 2 * longer > len(body) and any(row.cells[-1] for row in body if len(row.cells) == len(header) + 1):
        return ["", *header]  # R's write.table leaves out the name of the first column
    extents = sorted(_extent(row.cells) for row in body)
    return header[: max(named, extents[int(len(extents) * (1 - stray)) - 1] if stray else extents[-1])]


def _extent(cells: list[str]) -> int:
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)


def sheet_header(rows: Iterable[Row], place: Place) -> tuple[list[str], int]:
    """The names of a table of text, which may be empty or repeated, and the line on which its rows begin."""
    first, *start = from_header([Row(line, tidied(cells)) for line, cells in islice(rows, _TOP_ROWS)], place)
    return full_header(first.cells, start), start[0].line if start else first.line + 1


def text_table(rows: Iterable[Row], place: Place) -> pd.DataFrame:
    """A table with a header, as tidy text."""
    rows = [Row(line, tidied(cells)) for line, cells in rows]
    names, first_line = sheet_header(rows, place)
    body = [row for row in rows if row.line >= first_line and not is_comment(row)]
    # People leave the last cells of a row out when they are empty, but a short last row is a file cut short.
    padded = [Row(line, cells + [""] * (len(names) - len(cells))) for line, cells in body]
    if body and all(len(row.cells) >= len(names) for row in body[:-1]):
        padded[-1] = body[-1]
    return pd.DataFrame([fitted(row, len(names), place) for row in padded], columns=names, dtype=object)
