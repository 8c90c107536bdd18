"""Hand a source to the reader of its format, which its content tells."""

from pathlib import Path

import pandas as pd
from anndata import AnnData

from expr_pca.io import files, grid, values
from expr_pca.io.formats import anndata_files, gct, geo, per_sample, r_data, table, workbook
from expr_pca.io.parsed import Parsed, Request, TableSource
from expr_pca.io.sheet import Sheet
from expr_pca.messages import InputError, option

_OTHER_KINDS = {
    b"BAM\x01": "aligned reads. Count them first, with featureCounts or the like",
    b"@HD\t": "aligned reads. Count them first, with featureCounts or the like",
    b"[CEL]": "one raw array. Summarise the arrays first, with RMA or the like",
    b"%%MatrixMarket": "a Matrix Market file, without names. Save it with its genes and samples as .h5ad",
    b"^DATABASE": "in GEO's SOFT format. Download the series matrix instead",
    b"<!DOCTYPE": "a web page, as a failed download leaves. Download the data again",
    b"<!doctype": "a web page, as a failed download leaves. Download the data again",
    b"<html": "a web page, as a failed download leaves. Download the data again",
    b"%PDF": "a PDF. Give the table as .tsv, .csv or .xlsx",
    b"PAR1": "a Parquet file. Load it with pandas and give ep.read the DataFrame",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the data with `git lfs pull`",
}


def _format(path: Path) -> str:
    if path.is_dir():
        return "anndata" if anndata_files.is_zarr(path) else "folder"
    if files.magic(path).startswith(b"\x89HDF"):
        return "anndata"
    if workbook.is_workbook(path):
        return "workbook"
    start = files.head(path)
    if start.startswith(r_data.MAGIC):
        return "r"
    if start.startswith(b"\x89HDF") or start[257:262] == b"ustar":
        raise InputError(f"{path} is an archive of other files. Unpack it first.")
    for prefix, kind in _OTHER_KINDS.items():
        if start.startswith(prefix):
            raise InputError(f"{path} is {kind}.")
    with files.open_text(path) as stream:
        text = stream.read(4096).lstrip()
    return next((name for name, test in _TEXT_FORMATS.items() if test(text)), "text")


_TEXT_FORMATS = {"geo": geo.is_series_matrix, "gct": gct.is_gct, "cls": gct.is_cls}


def read_matrix(source: object, request: Request) -> Parsed:
    if isinstance(source, AnnData):
        return anndata_files.read_anndata(source, request)
    if isinstance(source, pd.DataFrame):
        return table.read_frame(source, request)
    path = files.existing(source, "matrix")
    kind = _format(path)
    if kind == "folder":
        return per_sample.read_folder(path, request, read_table)
    request.paths.append(path)
    if kind == "cls":
        raise InputError(f"{path} is a CLS file of class labels. Give it as {option('samples')}, beside the matrix.")
    if kind == "text" and (tool := per_sample.tool_of(path)):
        raise InputError(f"{path} is one sample's {tool} output. Give the folder that holds every sample's file.")
    readers = {
        "anndata": anndata_files.read_stored,
        "r": r_data.read_r,
        "geo": geo.read_series,
        "gct": gct.read_gct,
        "workbook": table.read_workbook,
        "text": table.read_delimited,
    }
    return readers[kind](path, request)


def read_sheets(source: TableSource, request: Request, what: str) -> list[Sheet]:
    """The tables in a source that may describe the samples or the genes: a workbook or an .rda can hold several."""
    if isinstance(source, pd.DataFrame | pd.Series):
        found = [Sheet.of(f"The {what}", pd.DataFrame(source), delimiter=None)]
        where = found[0].name
    else:
        path = files.existing(source, what)
        request.paths.append(path)
        found, where = _sheets_in(path, what), str(path)
    if not (found := [sheet for sheet in found if not sheet.table.empty]):
        raise InputError(f"{where} has no rows below a header, so it cannot be the {what}.")
    return found


def _sheets_in(path: Path, what: str) -> list[Sheet]:
    match _format(path):
        case "text":
            delimiter = grid.delimiter_of(path)
            return [Sheet.of(str(path), values.read_sheet(path, delimiter), delimiter)]
        case "workbook":
            places = {workbook.place_of(path, name): sheet.rows() for name, sheet in workbook.sheets(path).items()}
            return [Sheet.of(str(place), grid.text_table(rows, place)) for place, rows in places.items()]
        case "geo":
            return [Sheet.of(str(path), geo.samples(path))]
        case "cls":
            return [Sheet(str(path), gct.read_cls(path), by_position=True)]
        case "r":
            return [Sheet.of(f"{path} ({name})", frame, delimiter=None) for name, frame in r_data.frames(path).items()]
    raise InputError(f"{path} is a matrix or a folder, not a table. Give the {what} as .csv, .tsv or .xlsx.")


def read_table(source: TableSource, request: Request, what: str) -> pd.DataFrame:
    return read_sheets(source, request, what)[0].table
