"""GEO's series matrix: lines that describe the series and its samples, and then a table."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import pandas as pd

from expr_pca.io import grid, values
from expr_pca.io.cells import distinct, tidy
from expr_pca.io.files import open_text
from expr_pca.io.grid import Place, Row
from expr_pca.io.layout import Layout, spelling_of
from expr_pca.io.parsed import Parsed, Request
from expr_pca.messages import InputError, option

_BEGIN, _END = "!series_matrix_table_begin", "!series_matrix_table_end"


def is_series_matrix(start: str) -> bool:
    return start.lstrip('"').startswith(("!Series_", "!Sample_", _BEGIN))


def read_series(path: Path, request: Request) -> Parsed:
    place, (delimiter, described, table) = Place(str(path)), _parts(path)
    if not table:
        raise InputError(f"{path} ends before its table of values begins. It is cut short: download it again.")
    header, *body = table
    if body and body[0].cells[0] == _END:
        raise InputError(
            f"{path} has an empty table, as is usual for RNA-seq: the counts are in the series' supplementary files on "
            f"GEO. Give those as the matrix, and this file as the sample sheet ({option('samples')})."
        )
    _check_end(path)
    names = grid.full_header(header.cells, [])
    if len(names) < 2 or not body:
        raise InputError(f"{place.at(header.line)} should name the samples of the table, above its values.")
    spelling = spelling_of([cell for row in body for cell in row.cells[1:]], place, delimiter, request.decimal)
    layout = Layout(names, body[0].line, 0, [], list(range(1, len(names))), spelling, [])
    parsed = values.read_text(path, layout, delimiter, "GEO series matrix", request.notes)
    obs = _samples(described, place).reindex(parsed.obs.index) if described else parsed.obs
    return replace(parsed, obs=obs, oriented=True)


def samples(path: Path) -> pd.DataFrame:
    """A row a sample, by accession: its characteristics, and the other fields in which samples differ."""
    return _samples(_parts(path)[1], Place(str(path)))


def _parts(path: Path) -> tuple[str, list[Row], list[Row]]:
    """The delimiter (a spreadsheet may have changed it), the rows that describe the samples, and the table's top."""
    with open_text(path) as stream:
        delimiter = next((char for char in stream.read(4096) if char in "\t,;"), "\t")
    rows, described = grid.text_rows(path, delimiter, by_line=True), []
    for line, cells in rows:
        if tidy(cells[0]) == _BEGIN:
            break
        if cells[0].startswith("!Sample_"):
            described.append(Row(line, [tidy(cell) for cell in cells]))
    return delimiter, described, grid.top(rows)


def _check_end(path: Path) -> None:
    tail = ""
    with open_text(path) as stream:
        while block := stream.read(values.BLOCK_SIZE):
            tail = tail[-(2**16) :] + block
    if _END not in tail:
        raise InputError(f"{path} lacks its last line, {_END}. It is cut short: download it again.")


def _samples(rows: list[Row], place: Place) -> pd.DataFrame:
    ids = next((row.cells[1:] for row in rows if row.cells[0] == "!Sample_geo_accession"), [])
    if not (ids := [name for name in ids if name]) or len(set(ids)) < len(ids):
        raise InputError(f"{place} has no line !Sample_geo_accession that names each sample once.")
    traits: dict[str, list[str]] = {}
    fields = []
    for row in rows:
        name, *cells = grid.fitted(row, len(ids) + 1, place)
        name = name.removeprefix("!Sample_")
        is_keyed = all(": " in cell or not cell for cell in cells) and len({cell.split(":")[0] for cell in cells}) < 3
        if name.startswith("characteristics") or (name == "description" and is_keyed):
            _add_traits(traits, name, cells)
        elif name == "title" or (len(set(cells)) > 1 and name != "geo_accession" and not name.startswith("contact")):
            fields.append((name.removesuffix("_ch1"), cells))
    columns = list(chain(traits.items(), fields))
    table = {name: cells for name, (_, cells) in zip(distinct(name for name, _ in columns), columns, strict=True)}
    return pd.DataFrame(table, index=pd.Index(ids, name="geo_accession", dtype=object), dtype=object)


def _add_traits(traits: dict[str, list[str]], field: str, cells: list[str]) -> None:
    """Each cell has its own key: where a sample lacks a characteristic, its later ones move up a row."""
    channel = " (ch2)" if field.endswith("_ch2") else ""
    for i, cell in enumerate(cells):
        key, colon, value = cell.partition(":")
        if not cell:
            continue
        name, value = (key.strip() + channel, value.strip()) if colon else (field.removesuffix("_ch1"), cell)
        repeat = 1
        while traits.setdefault(column := name if repeat == 1 else f"{name}_{repeat}", [""] * len(cells))[i]:
            repeat += 1
        traits[column][i] = value
