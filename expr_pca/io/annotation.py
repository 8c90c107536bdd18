"""Join a table of gene symbols and the like to the genes of a matrix."""

import re

import pandas as pd

from expr_pca.io.cells import text_index
from expr_pca.io.column_types import typed
from expr_pca.io.sheet import Sheet
from expr_pca.messages import InputError, counted, listing

_VERSIONED = re.compile(r"(?:ENS[A-Z]*|[NX][MR]_)\d+\.\d+")


def unversioned(ids: list[str]) -> pd.Index:
    """Ensembl and RefSeq ids without the version after them."""
    return text_index([name.partition(".")[0] if "." in name and _VERSIONED.fullmatch(name) else name for name in ids])


def annotation_for(ids: list[str], sheets: list[Sheet], decimal: str | None, notes: list[str]) -> pd.DataFrame:
    """The other columns of the table that has a column of these gene ids, with a row for each id."""
    bare = unversioned(ids)
    keys = [(sheet, name, unversioned(sheet.texts(name))) for sheet in sheets for name in sheet.table]
    found = [int(bare.isin(theirs).sum()) for _, _, theirs in keys]
    sheet, column, theirs = keys[found.index(n_found := max(found))]
    if not n_found:
        raise InputError(
            f"No column of {sheet.name} holds the matrix's gene ids ({listing(ids, 3)}). "
            f"Its columns are {listing(sheet.table)}."
        )
    table = typed(sheet.table.drop(columns=column), notes, sheet.delimiter, decimal).set_axis(theirs)
    repeated = theirs[theirs.duplicated()].intersection(bare)
    notes.append(
        f"{sheet.name} annotates {n_found:,} of {counted(len(ids), 'gene')}, by its column {column or '1'!r}"
        + (
            f"; for the {len(repeated):,} that it lists more than once, the first row is used."
            if len(repeated)
            else "."
        )
    )
    return table[~theirs.duplicated()].reindex(bare)
