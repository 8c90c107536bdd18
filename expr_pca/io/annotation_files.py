"""Read gene annotation as it comes: a table, a GTF or GFF3, or a platform from GEO."""

import pandas as pd

from expr_pca.io import files, sources
from expr_pca.io.annotation import annotation_for
from expr_pca.io.formats import gtf, soft, workbook
from expr_pca.io.parsed import Request, TableSource
from expr_pca.io.sheet import Sheet

_WHAT = "gene annotation"


def read_annotation(source: TableSource, ids: list[str], request: Request) -> pd.DataFrame:
    """What a source says of these genes, with a row for each."""
    return annotation_for(ids, _sheets(source, request), request.decimal, request.notes)


def _sheets(source: TableSource, request: Request) -> list[Sheet]:
    if isinstance(source, pd.DataFrame | pd.Series) or (path := files.existing(source, _WHAT)).is_dir():
        return sources.read_sheets(source, request, _WHAT)
    start = "" if workbook.is_workbook(path) else files.head(path).decode("utf-8-sig", errors="replace").lstrip()
    if soft.is_soft(start):
        tables, delimiter = soft.read_platforms(path), "\t"
    elif gtf.is_gtf(start):
        tables, delimiter = gtf.read_gtf(path, start), None
    else:
        return sources.read_sheets(source, request, _WHAT)
    request.paths.append(path)
    return [Sheet.of(f"{path} ({name})", table, delimiter) for name, table in tables.items()]
