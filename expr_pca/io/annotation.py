"""Join a table of gene symbols and the like to the genes of a matrix."""

import pandas as pd

from expr_pca.io.cells import text_index
from expr_pca.io.column_types import typed
from expr_pca.io.sheet import Sheet
from expr_pca.messages import InputError, counted, listing
from expr_pca.study import genes


def unversioned(ids: list[str]) -> pd.Index:
    """`genes.unversioned`, as an index that is quick to search."""
    return text_index(genes.unversioned(text_index(ids)).tolist() if "." in "".join(ids) else ids)


def annotation_for(ids: list[str], sheets: list[Sheet], decimal: str | None, notes: list[str]) -> pd.DataFrame:
    """The other columns of the table that has a column of these gene ids, with a row for each id."""
    bare = unversioned(ids)
    sheet, column, theirs, n_found = _key(bare, sheets)
    if not n_found:
        raise InputError(
            f"No column of {sheet.name} holds the matrix's gene ids ({listing(ids, 3)}). "
            f"Its columns are {listing(sheet.table)}."
        )
    is_repeat = theirs.duplicated()
    note = f"{sheet.name} annotates {n_found:,} of {counted(len(ids), 'gene')}, by its column {column or '1'!r}"
    if len(repeated := theirs[is_repeat].intersection(bare)):
        note += f"; for the {len(repeated):,} that it lists more than once, the first row is used"
    table = typed(sheet.table.drop(columns=column), notes, sheet.delimiter, decimal)
    notes.append(note + ".")
    return table.set_axis(theirs)[~is_repeat].reindex(bare)


def _key(ids: pd.Index, sheets: list[Sheet]) -> tuple[Sheet, str, pd.Index, int]:
    """The first of the columns that hold the most of these ids, its cells, and how many it holds."""
    keys = []
    for sheet in sheets:
        for name in sheet.table:
            theirs = unversioned(sheet.texts(name))
            keys.append((sheet, name, theirs, int(ids.isin(theirs).sum())))
            if keys[-1][-1] == len(ids):
                return keys[-1]
    return max(keys, key=lambda key: key[-1])
