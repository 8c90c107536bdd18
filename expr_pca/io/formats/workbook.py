"""Excel and OpenDocument workbooks."""

import re
import zipfile
from itertools import pairwise
from pathlib import Path
from typing import Any

from expr_pca.io.files import check_fits, check_unpacked, damaged, magic
from expr_pca.io.grid import Place, Worksheet

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>(?!</c>)')
#: A stated extent of more cells is checked, since it takes in those that are merely formatted.
_LIKELY_CELLS = 10**7
_BYTES_A_CELL = 100


def is_workbook(path: Path) -> bool:
    start = magic(path)
    if not start.startswith(b"PK"):
        return start.startswith(_OLD_EXCEL)
    with damaged(path, "a workbook or zip archive", Exception), zipfile.ZipFile(path) as archive:
        return any(name.startswith("xl/") or name == "content.xml" for name in archive.namelist())


def sheets(path: Path) -> dict[str, Worksheet]:
    """Each visible worksheet that holds anything."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    # Given a stream, the library goes by the content and not by the extension.
    with damaged(path, "a workbook", Exception), path.open("rb") as stream:
        _check_size(path)
        book = CalamineWorkbook.from_filelike(stream)
        has_merges = not _is_open_document(path)
        found = {
            sheet.name: _cells(book.get_sheet_by_name(sheet.name, load_merged_cells=has_merges), has_merges)
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        }
    return {name: sheet for name, sheet in found.items() if any(sheet.rows())}


def _is_open_document(path: Path) -> bool:
    return zipfile.is_zipfile(path) and (zipfile.Path(path) / "content.xml").exists()


def _cells(sheet: Any, has_merges: bool) -> Worksheet:
    top, left = sheet.start or (0, 0)
    cells = sheet.to_python()
    for (first, column), (last, _) in sheet.merged_cell_ranges if has_merges else []:
        if first >= top and column >= left:  # a label merged down a column holds for each of its rows
            for above, row in pairwise(cells[first - top : last - top + 1]):
                row[column - left : column - left + 1] = above[column - left : column - left + 1]
    return Worksheet(cells, top + 1, left)


def place_of(path: Path, sheet: str, margin: int = 0) -> Place:
    return Place(f"{path} (sheet {sheet!r})", "row", margin)


def _check_size(path: Path) -> None:
    """The library holds a sheet's whole rectangle, however few of its cells are filled."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as member:
                extent = _EXTENT.search(member.read(4096))
            if extent and _n_cells(*extent.groups()) > _LIKELY_CELLS:
                column, row = b"A", 1
                for cell in _FILLED_CELL.finditer(archive.read(name)):
                    column, row = max(column, cell[1], key=lambda letters: (len(letters), letters)), int(cell[2])
                where = f"{path}, with cells as far as {column.decode()}{row},"
                check_fits(where, _BYTES_A_CELL * _n_cells(column, row), "Save the table as .tsv or .csv")


def _n_cells(column: bytes, row: bytes | int) -> int:
    return int(row) * sum((letter - 64) * 26**i for i, letter in enumerate(reversed(column)))
