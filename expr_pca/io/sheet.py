"""Join a sample sheet to the samples of a matrix, by id."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from expr_pca.io.cells import as_text, as_texts, distinct, text_index, tidied, tidy
from expr_pca.io.column_types import typed
from expr_pca.io.ids import Match, match
from expr_pca.io.layout import is_row_numbers, is_unnamed
from expr_pca.messages import InputError, counted, listing

_ID_NAME = re.compile(r"sample|^id$|[\W_]id$|name|file|run|library|array|accession|barcode|label", re.IGNORECASE)
_NUMBERED_ID_NAME = re.compile(r"(sample|(\b|_|sample)id|name|library|array)[\W_]*(no|nr|number)?\W*$", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """A table of samples or of genes, as it was read."""

    name: str
    table: pd.DataFrame
    #: That of its file, or a comma if the format has none. None if its text is meant as text, as in a DataFrame.
    delimiter: str | None = ","
    #: True for a format that has no ids and lists the samples in the matrix's order.
    by_position: bool = False

    @classmethod
    def of(cls, name: str, table: pd.DataFrame, delimiter: str | None = ",") -> Sheet:
        """With distinct names, and with an index that holds ids as its first columns."""
        if not isinstance(table.index, pd.RangeIndex) or table.index.name is not None:
            levels = [level or "" for level in table.index.names]
            table = table.reset_index(names=levels, allow_duplicates=True)
        names = distinct(tidy(as_text(column)) for column in table.columns)
        return cls(name, table.set_axis(names, axis=1), delimiter)

    def texts(self, column: str) -> list[str]:
        return tidied(as_texts(self.table[column]))


@dataclass(frozen=True)
class Key:
    """The column of a sheet that names the samples, and how."""

    column: str
    match: Match
    #: A column that fits as well, but pairs the samples with other rows.
    rival: str | None = None


def find_key(sheet: Sheet, ids: Sequence[str], column: str | None = None) -> Key:
    """The column that matches the most ids, and the most closely."""
    if column is not None and column not in sheet.table:
        raise InputError(f"{sheet.name} has no column {column!r}. Its columns are {listing(sheet.table, 20)}.")
    ids = list(dict.fromkeys(ids))
    cells = {name: sheet.texts(name) for name in (sheet.table if column is None else [column])}
    values = {name: [text for text in dict.fromkeys(texts) if text] for name, texts in cells.items()}
    first, wanted, most = next(iter(values)), set(ids), max(map(len, values.values()))

    def key_of(name: str) -> Key:
        is_numeric = all(text.isdigit() and len(text) < 4 for text in values[name])
        if name == column or not is_numeric or _NUMBERED_ID_NAME.search(name):
            return Key(name, match(ids, values[name]))
        # Other small numbers count replicates, runs or rows: to take them for ids would be to join by position.
        found = match(ids, values[name], loosely=False) if name == first else Match({})
        return Key(name, Match({}) if found.distance and is_unnamed(name) and is_row_numbers(cells[name]) else found)

    if wanted.issubset(values[first]) and _ID_NAME.search(first):  # the usual sheet: only an exact rival matters
        keys = [key_of(name) for name in values if wanted.issubset(values[name])]
    else:
        keys = [key_of(name) for name in values if 2 * len(values[name]) >= min(len(ids), most)]

    def rank(key: Key) -> tuple[tuple[int, int], bool]:
        return key.match.quality, bool(_ID_NAME.search(key.column))

    def rows(key: Key) -> dict[str, int]:
        row = {text: i for i, text in reversed(list(enumerate(cells[key.column])))}
        return {name: row[other] for name, other in key.match.pairs.items()}

    best = max(keys, key=rank)
    # A column that is named like ids is in the running even if it spells them less closely than a well or a partner.
    rivals = (
        key.column
        for key in keys
        if (rank(key) == rank(best) or (rank(key)[1] and len(key.match.pairs) == len(best.match.pairs)))
        and rows(key) != rows(best)
    )
    return Key(best.column, best.match, next(rivals, None))


def joined(
    sheet: Sheet, key: Key, ids: list[str], in_use: Sequence[str], decimal: str | None, notes: list[str]
) -> pd.DataFrame:
    """The sheet's typed columns, with a row for each of `ids`."""
    _check_key(sheet, key, ids)
    pairs = {name: key.match.pairs[name] for name in ids}
    label = f"column {key.column!r}" if key.column else "first column"
    if renamed := [name for name in ids if pairs[name] != name]:
        notes.append(
            f"{counted(len(renamed), 'sample id')} matched to the sheet's {label} in another spelling: "
            f"{renamed[0]!r} is {pairs[renamed[0]]!r}."
        )
    table = sheet.table.set_axis(text_index(sheet.texts(key.column)))
    if extra := list(dict.fromkeys(table.index[~table.index.isin(key.match.pairs.values())])):
        notes.append(f"The sheet has {counted(len(extra), 'sample')} that the matrix lacks: {listing(extra)}.")
    table = table[table.index.isin(pairs.values())]
    empty = [name for name in table if re.fullmatch(r"(_\d+)?", name) and not any(as_texts(table[name]))]
    counter = [name for name in table.columns[:1] if is_unnamed(name) and is_row_numbers(sheet.texts(name))]
    columns = typed(table.drop(columns=[key.column, *empty, *counter]), notes, sheet.delimiter, decimal)
    columns = _merged(columns, sheet, in_use, notes).loc[list(pairs.values())].set_axis(text_index(ids))
    if (renamed or key.column in in_use) and key.column and key.column not in columns:
        columns.insert(0, key.column, list(pairs.values()))
    return columns


def _check_key(sheet: Sheet, key: Key, ids: list[str]) -> None:
    if in_header := [name for name in ids if name in sheet.table and name not in key.match.pairs]:
        raise InputError(
            f"{sheet.name} has {listing(in_header, 3)} in its first row. A sample sheet needs a header that names its "
            "columns, and below it a row for each sample."
        )
    if not key.match.pairs:
        shown = next((name for name in sheet.table if _ID_NAME.search(name)), sheet.table.columns[0])
        raise InputError(
            f"No column of {sheet.name} matches the matrix's samples ({listing(ids, 4)}). Its columns are "
            f"{listing(sheet.table)}, with ids such as {listing(sheet.texts(shown), 4)}. "
            "Give it a header and a column that holds the matrix's ids; name one of small numbers with sample_id= / "
            "--sample-id."
        )
    if unmatched := [name for name in ids if name not in key.match.pairs]:
        spare = sorted(set(sheet.texts(key.column)) - set(key.match.pairs.values()) - {""})
        raise InputError(
            f"{sheet.name} has no row for {counted(len(unmatched), 'sample')} of the matrix: {listing(unmatched)}. "
            + (f"Left over in its column {key.column!r}: {listing(spare)}. " if spare else "")
            + "Correct the ids, add the rows, or leave those samples out (exclude= / --exclude)."
        )
    if key.rival is not None:
        raise InputError(
            f"Columns {key.column!r} and {key.rival!r} of {sheet.name} both match the samples, in different orders. "
            "Name the one that holds their ids with sample_id= / --sample-id."
        )


def _merged(table: pd.DataFrame, sheet: Sheet, in_use: Sequence[str], notes: list[str]) -> pd.DataFrame:
    """One row a sample, from a sheet that may have one for each of a sample's files."""
    if table.index.is_unique:
        return table
    differs = table.groupby(level=0, sort=False).nunique(dropna=False) > 1
    unsettled = list(table.columns[differs.any().to_numpy(dtype=bool)])
    for name in unsettled:
        if name in in_use:
            sample = differs[name].idxmax()
            raise InputError(
                f"{sheet.name} has several rows for sample {sample!r} that differ in column {name!r}: "
                f"{listing(table.loc[sample, name].unique())}. Make them agree, or keep one."
            )
    repeated = table.index[table.index.duplicated()].unique()
    notes.append(
        f"The sheet has several rows for {counted(len(repeated), 'sample')} ({listing(repeated, 3)}); they are merged"
        + (f", and the columns in which they differ are left out: {listing(unsettled, 20)}." if unsettled else ".")
    )
    return table.drop(columns=unsettled)[~table.index.duplicated()]
