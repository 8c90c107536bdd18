"""Excel and OpenDocument workbooks."""

import re
import zipfile
from pathlib import Path

from expr_pca.io.cells import as_text
from expr_pca.io.files import check_fits, check_unpacked, damaged, magic
from expr_pca.io.grid import Place, Row
from expr_pca.io.parsed import Request, choose

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"')
_BYTES_A_CELL = 100


def is_workbook(path: Path) -> bool:
    start = magic(path)
    if not start.startswith(b"PK"):
        return start.startswith(_OLD_EXCEL)
    with damaged(path, "a workbook or zip archive", Exception), zipfile.ZipFile(path) as archive:
        return any(name.startswith("xl/") or name == "content.xml" for name in archive.namelist())


def sheets(path: Path) -> dict[str, list[Row]]:
    """The rows of each visible worksheet that has any."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    # Given a stream, the library goes by the content and not by the extension.
    with damaged(path, "a workbook", Exception), path.open("rb") as stream:
        _check_size(path)
        book = CalamineWorkbook.from_filelike(stream)
        found = {}
        for sheet in book.sheets_metadata:
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
                cells = book.get_sheet_by_name(sheet.name)
                first = (cells.start or (0, 0))[0] + 1
                rows = (Row(i, [as_text(cell) for cell in row]) for i, row in enumerate(cells.to_python(), first))
                found[sheet.name] = [row for row in rows if any(map(str.strip, row.cells))]
    return {name: rows for name, rows in found.items() if rows}


def chosen_sheet(path: Path, request: Request) -> tuple[list[Row], Place]:
    found = sheets(path)
    name = choose(list(found), request.select, what="worksheet with data", where=path, option="select")
    return found[name], place_of(path, name)


def place_of(path: Path, sheet: str) -> Place:
    return Place(f"{path} (sheet {sheet!r})", "row")


def _check_size(path: Path) -> None:
    """The library holds a sheet's whole rectangle, however few of its cells are filled."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as member:
                if extent := _EXTENT.search(member.read(4096)):
                    width = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(extent[1])))
                    check_fits(path, _BYTES_A_CELL * width * int(extent[2]), "Save the table as .tsv or .csv")
