"""Write tables as a workbook, in which no name is a formula or a link.

XlsxWriter makes the workbook and its headers. The rows are added as text, a piece at a time: through its call for each
cell they take over ten times as long, and lose their 17th digit.
"""

import html
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import count
from pathlib import Path

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_rowcol_to_cell

from expr_pca.io.cells import escape
from expr_pca.io.write_text import Rows, Table, number_rows
from expr_pca.messages import InputError

#: Excel's limits.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_NAME, _LONGEST_TEXT = 1_048_576, 16_384, 31, 32_767
#: In characters: room for a number in the General format, for a description, and for a filter's button.
_NARROWEST, _WIDEST, _BUTTON = 12, 50, 4
#: What a workbook spells as _xHHHH_: characters that XML cannot hold, and text that would pass for that spelling.
_UNSPELLABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_TEXT_CELL = '<c t="inlineStr"><is><t xml:space="preserve">{}</t></is></c>'
_WORD_CELLS = {
    b"": b"<c/>",
    b"true": b'<c t="b"><v>1</v></c>',
    b"false": b'<c t="b"><v>0</v></c>',
    b"inf": _TEXT_CELL.format("inf").encode(),
    b"-inf": _TEXT_CELL.format("-inf").encode(),
}


def write_xlsx(path: Path, tables: Mapping[str, Table]) -> list[str]:
    """Returns the names that the sheets were given."""
    names = _sheet_names(tables)
    frame = io.BytesIO()
    with xlsxwriter.Workbook(frame, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # equal tables give equal files
        for name, table in zip(names, tables.values(), strict=True):
            if table.n_rows >= _MOST_ROWS or len(table.names) > _MOST_COLUMNS:
                size = f"{table.n_rows:,} rows × {len(table.names):,} columns"
                raise InputError(f"{size} do not fit in {path.name}. Write .tsv instead.")
            _add_header(book, name, table)
    by_part = {f"xl/worksheets/sheet{i}.xml": table for i, table in enumerate(tables.values(), 1)}
    with zipfile.ZipFile(frame) as parts, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for part in parts.namelist():
            rows = by_part.get(part)
            is_large = rows is not None and rows.n_rows * len(rows.names) > 2**24  # its text may pass 2 GB
            with archive.open(part, "w", force_zip64=is_large) as member:
                member.writelines(_with_rows(parts.read(part), rows) if rows and rows.names else [parts.read(part)])
    return names


def _sheet_names(wanted: Iterable[str]) -> list[str]:
    """Names that Excel takes: short, without certain marks, and distinct whatever their case."""
    names, taken = [], {"history"}  # Excel keeps that one for itself
    for text in wanted:
        stem = re.sub(r"[][:*?/\\\x00-\x1f]", "_", text)
        endings = (f" ({n})" if n > 1 else "" for n in count(1))
        options = ((stem[: _LONGEST_NAME - len(ending)].strip("' ") or "Sheet") + ending for ending in endings)
        names.append(next(name for name in options if name.casefold() not in taken))
        taken.add(names[-1].casefold())
    return names


def _add_header(book: xlsxwriter.Workbook, name: str, table: Table) -> None:
    sheet, bold = book.add_worksheet(name), book.add_format({"bold": True})
    sheet.freeze_panes(1, 1)
    if table.names:
        sheet.autofilter(0, 0, table.n_rows, len(table.names) - 1)
    for j, heading in enumerate(table.names):
        sheet.write_string(0, j, _kept(heading), bold)
        sheet.set_column(j, j, min(max(len(heading) + _BUTTON, table.widths.get(j, 0) + 2, _NARROWEST), _WIDEST))


def _with_rows(sheet: bytes, table: Table) -> Iterator[bytes]:
    """A worksheet that has its header, with the table's rows below it."""
    extent = f'<dimension ref="A1:{xl_rowcol_to_cell(table.n_rows, len(table.names) - 1)}"'.encode()
    start, closing, end = re.sub(rb'<dimension ref="[^"]*"', extent, sheet).partition(b"</sheetData>")
    yield start
    numbers = count(2)
    for piece in table.pieces:
        yield b"".join(b'<row r="%d">%b</row>' % (next(numbers), cells) for cells in _rows(piece))
    yield closing + end


def _rows(piece: Rows) -> Iterator[bytes]:
    parts = (_text_cells(part) if isinstance(part, list) else _number_cells(part) for part in piece)
    return map(b"".join, zip(*parts, strict=True))


def _text_cells(texts: list[str]) -> list[bytes]:
    joined = "".join(texts)
    if len(joined) > _LONGEST_TEXT or re.search("[&<>']|_x", joined) or not joined.isprintable():
        texts = [html.escape(_kept(text)[:_LONGEST_TEXT], quote=False) for text in texts]
        texts = [_UNSPELLABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text) for text in texts]
    return [_TEXT_CELL.format(text).encode() if text else b"<c/>" for text in texts]


def _number_cells(values: np.ndarray) -> list[bytes]:
    rows = b"</v></c>\n<c><v>".join(number_rows(values, b","))
    cells = b"<c><v>%b</v></c>" % rows.replace(b",", b"</v></c><c><v>")
    if values.dtype.kind not in "fiu" or not np.isfinite(values).all():
        for word, cell in _WORD_CELLS.items():
            cells = cells.replace(b"<c><v>%b</v></c>" % word, cell)
    return cells.split(b"\n")


def _kept(text: str) -> str:
    """A workbook's text needs no escape, but `read` would take a quote of its own for one."""
    return escape(text) if text.startswith("'") else text
