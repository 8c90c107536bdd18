"""Write a table as a workbook, in which no name is a formula or a link."""

from collections.abc import Iterable
from datetime import datetime
from itertools import chain
from math import isfinite, isinf
from pathlib import Path

import xlsxwriter

from expr_pca.io.cells import escape
from expr_pca.io.write_text import Rows
from expr_pca.messages import InputError

_MOST_ROWS, _MOST_COLUMNS = 1_048_576, 16_384


def write_workbook(path: Path, names: list[str], pieces: Iterable[Rows], n_rows: int) -> None:
    if n_rows >= _MOST_ROWS or len(names) > _MOST_COLUMNS:
        raise InputError(f"{n_rows:,} rows × {len(names):,} columns do not fit in {path.name}. Write .tsv instead.")
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # equal tables give equal files
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        sheet.freeze_panes(1, 1)
        sheet.set_column(0, 0, 20)
        for j, name in enumerate(names):
            sheet.write_string(0, j, _kept(name), bold)
        for i, row in enumerate(chain.from_iterable(map(_cells, pieces)), 1):
            for j, cell in enumerate(row):
                if cell is None or cell == "":
                    continue
                if isinstance(cell, str) or isinf(cell):
                    sheet.write_string(i, j, _kept(str(cell)))
                elif isinstance(cell, bool):
                    sheet.write_boolean(i, j, cell)
                elif isfinite(cell):
                    sheet.write_number(i, j, cell)


def _cells(piece: Rows) -> Iterable[tuple]:
    return zip(*chain(*([part] if isinstance(part, list) else part.T.tolist() for part in piece)), strict=True)


def _kept(text: str) -> str:
    """A workbook's text needs no escape, but `read` would take a quote of its own for one."""
    return escape(text) if text.startswith("'") else text
