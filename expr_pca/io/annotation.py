"""Join a table of gene symbols and the like to the genes of a matrix."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from expr_pca.core.types import Ints
from expr_pca.io.cells import text_index
from expr_pca.io.column_types import typed
from expr_pca.io.sheet import Sheet
from expr_pca.messages import InputError, counted, listing
from expr_pca.study import genes


def unversioned(ids: list[str]) -> pd.Index:
    """`genes.unversioned`, as an index that is quick to search."""
    return text_index(genes.unversioned(text_index(ids)).tolist() if "." in "".join(ids) else ids)


class _Key(NamedTuple):
    """A column of ids, and the first row that it has for each gene of the matrix; −1 if none."""

    sheet: Sheet
    column: str
    rows: Ints
    n_repeated: int

    @property
    def n_found(self) -> int:
        return int((self.rows >= 0).sum())


def annotation_for(ids: list[str], sheets: list[Sheet], decimal: str | None, notes: list[str]) -> pd.DataFrame:
    """The other columns of the table that has a column of these gene ids, with a row for each id."""
    bare = unversioned(ids)
    key = _best_key(bare, sheets)
    sheet = key.sheet
    if not key.n_found:
        raise InputError(
            f"No column of {sheet.name} holds the matrix's gene ids ({listing(ids, 3)}). "
            f"Its columns are {listing(sheet.table)}."
        )
    table = typed(sheet.table.drop(columns=key.column), notes, sheet.delimiter, decimal)
    note = f"{sheet.name} annotates {key.n_found:,} of {counted(len(ids), 'gene')}, by its column {key.column or '1'!r}"
    if key.n_repeated:
        note += f"; for the {key.n_repeated:,} that it lists more than once, the first row is used"
    notes.append(note + ".")
    return table.reset_index(drop=True).reindex(key.rows).set_axis(bare)


def _best_key(ids: pd.Index, sheets: list[Sheet]) -> _Key:
    """The first of the columns that hold the most of these ids."""
    keys = []
    for sheet in sheets:
        for column in sheet.table:
            keys.append(_key(ids, sheet, column))
            if keys[-1].n_found == len(ids):
                return keys[-1]
    return max(keys, key=lambda key: key.n_found)


def _key(ids: pd.Index, sheet: Sheet, column: str) -> _Key:
    theirs = unversioned(sheet.texts(column))
    if theirs.is_unique:
        return _Key(sheet, column, theirs.get_indexer(ids), 0)
    is_repeat = theirs.duplicated()
    first = np.flatnonzero(~is_repeat)
    found = theirs[first].get_indexer(ids)
    return _Key(sheet, column, np.where(found < 0, -1, first[found]), len(theirs[is_repeat].intersection(ids)))
