"""Join a table of gene symbols and the like to the genes of a matrix."""

import re

import pandas as pd

from expr_pca.io.column_types import typed
from expr_pca.io.sheet import Sheet
from expr_pca.messages import InputError, counted, listing

_VERSION = re.compile(r"^(ENS[A-Z]*\d+|[NX][MR]_\d+)\.\d+$")


def unversioned(ids: list[str]) -> list[str]:
    """Ensembl and RefSeq ids without the version after them."""
    return [_VERSION.sub(r"\1", name) for name in ids]


def annotation_for(ids: list[str], sheets: list[Sheet], notes: list[str]) -> pd.DataFrame:
    """The other columns of the table that has a column of these gene ids, with a row for each id."""
    bare = pd.Index(unversioned(ids))
    keys = [(sheet, name, pd.Index(unversioned(sheet.texts(name)))) for sheet in sheets for name in sheet.table]
    sheet, column, theirs = max(keys, key=lambda key: bare.isin(key[2]).sum())
    n_found = int(bare.isin(theirs).sum())
    if not n_found:
        raise InputError(
            f"No column of {sheet.name} holds the matrix's gene ids ({listing(ids, 3)}). "
            f"Its columns are {listing(sheet.table)}."
        )
    table = typed(sheet.table.drop(columns=column), notes, parse=sheet.parse).set_axis(theirs)
    repeated = theirs[theirs.duplicated() & theirs.isin(bare)].unique()
    notes.append(
        f"{sheet.name} annotates {n_found:,} of {counted(len(ids), 'gene')}, by its column {column or '1'!r}"
        + (
            f"; for the {len(repeated):,} that it lists more than once, the first row is used."
            if len(repeated)
            else "."
        )
    )
    return table[~theirs.duplicated()].reindex(bare)
