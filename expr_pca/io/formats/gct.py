"""The Broad Institute's GCT 1.2 and 1.3 matrices, and their CLS labels."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from expr_pca.io import grid, values
from expr_pca.io.cells import Spelling, tidy
from expr_pca.io.files import check_fits, open_text
from expr_pca.io.grid import Place, Row
from expr_pca.io.layout import Layout, spelling_of
from expr_pca.io.parsed import Parsed, Request
from expr_pca.messages import InputError, counted, listing


def is_gct(start: str) -> bool:
    return re.match(r'"?#1\.[23]\b', start) is not None


def is_cls(start: str) -> bool:
    return re.match(r"\d+[ \t]+\d+[ \t]+1\s*\n\s*#|#(numeric|continuous)\s*\n", start) is not None


def read_gct(path: Path, request: Request) -> Parsed:
    place, delimiter = Place(str(path)), grid.delimiter_of(path)
    rows = (Row(line, [tidy(cell) for cell in cells]) for line, cells in grid.text_rows(path, delimiter, by_line=True))
    start = list(islice(rows, 3))
    sizes = " ".join(start[1].cells).split() if len(start) == 3 else []
    if len(sizes) not in (2, 4) or not all(size.isdecimal() and len(size) < 10 for size in sizes):
        raise InputError(f"{place.at(2)} should give the numbers of rows and columns of the GCT, above its header.")
    n_genes, n_samples, n_annotation, n_labels = [*map(int, sizes), 1, 0][:4]
    check_fits(path, 8 * n_genes * n_samples)
    names = grid.full_header(start[2].cells, [])
    if len(names) != 1 + n_annotation + n_samples or not n_samples:
        raise InputError(
            f"{place.at(start[2].line)} names {counted(max(len(names) - 1 - n_annotation, 0), 'sample')}, but the line "
            f"above it promises {n_samples:,}. Correct whichever is wrong."
        )
    labels = [Row(row.line, grid.fitted(row, len(names), place)) for row in islice(rows, n_labels)]
    first = 1 + n_annotation
    if not (body := grid.top(rows)):
        raise InputError(f"{path} ends before its values begin. It may be cut short: copy it again.")
    spelling = spelling_of([cell for row in body for cell in row.cells[first:]], place, delimiter, request.decimal)
    layout = Layout(names, body[0].line, 0, list(range(1, first)), list(range(first, len(names))), spelling, labels)
    parsed = values.read_text(path, layout, delimiter, "GCT", request.notes)
    if len(parsed.var) != n_genes:
        raise InputError(
            f"{path} has {counted(len(parsed.var), 'row')} of values, but its second line promises {n_genes:,}. "
            "It may be cut short; if rows were added or removed on purpose, correct that line."
        )
    no_value = "-666"  # the Connectivity Map's mark in annotation
    obs, var = (frame.where(frame != no_value, "") for frame in (parsed.obs, parsed.var))
    return replace(parsed, obs=obs, var=var, oriented=True)


def read_cls(path: Path) -> pd.DataFrame:
    """A row a sample, in the matrix's order: the column `class`, or a column for each numeric profile."""
    with open_text(path) as stream:
        lines = [line.strip() for line in grid.lines(stream, Place(str(path))) if line.strip()]
    if lines[0].startswith("#"):
        return _profiles(lines[1:], path)
    n_samples, n_classes, _ = map(int, lines[0].split())
    classes, labels = lines[1].lstrip("#").split(), " ".join(lines[2:]).split()
    seen = list(dict.fromkeys(labels))
    if len(labels) != n_samples or not len(set(classes)) == len(classes) == n_classes >= len(seen):
        raise InputError(
            f"{path}, line 1 promises {counted(n_samples, 'sample')} in {counted(n_classes, 'class', 'classes')}, but "
            f"the file names {listing(classes)} and has {len(labels):,} labels ({listing(seen)}). Correct it."
        )
    if set(seen) <= set(classes):
        meaning = dict(zip(classes, classes, strict=True))
    else:
        # GSEA gives the first name to the label that comes first, and GenePattern gives it to 0.
        if len(seen) < n_classes or (all(map(str.isdecimal, seen)) and seen != sorted(seen, key=int)):
            raise InputError(
                f"{path}, line 3 has its labels in the order {listing(seen)}, and programs disagree on which of them "
                f"is {classes[0]!r}. Write the classes' names in place of the labels."
            )
        meaning = dict(zip(seen, classes, strict=True))
    return pd.DataFrame({"class": pd.Categorical([meaning[label] for label in labels], categories=classes)})


def _profiles(lines: list[str], path: Path) -> pd.DataFrame:
    try:
        pairs = zip(lines[::2], lines[1::2], strict=True)
        return pd.DataFrame({name.lstrip("# "): Spelling().numbers(line.split()) for name, line in pairs})
    except ValueError as error:
        raise InputError(f"{path} should have a line '#name' above each line of numbers, one a sample.") from error
