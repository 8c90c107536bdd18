"""Join a sample sheet to the samples of a matrix, by id."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from expr_pca.io.cells import as_text, as_texts, distinct, text_index, tidied, tidy
from expr_pca.io.column_types import typed
from expr_pca.io.ids import Match, match
from expr_pca.io.layout import is_row_numbers, is_unnamed
from expr_pca.messages import InputError, counted, listing, option

_ID_NAME = re.compile(r"sample|^id$|[\W_]id$|name|file|run|library|array|accession|barcode|label", re.IGNORECASE)
_NUMBERED_ID_NAME = re.compile(r"(sample|(\b|_|sample)id|name|library|array)[\W_]*(no|nr|number)?\W*$", re.IGNORECASE)
#: A longer table is not a sample sheet that lies on its side.
_MOST_VARIABLES = 500


@dataclass(frozen=True)
class Sheet:
    """A table of samples or of genes, as it was read."""

    name: str
    table: pd.DataFrame
    #: That of its file, or a comma if the format has none. None if its text is meant as text, as in a DataFrame.
    delimiter: str | None = ","
    #: True for a format that has no ids and lists the samples in the matrix's order.
    by_position: bool = False
    #: What was decided about it, to be said if it is used.
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, table: pd.DataFrame, delimiter: str | None = ",") -> Sheet:
        """With distinct names, and with an index that holds ids as its first columns."""
        if not isinstance(table.index, pd.RangeIndex) or table.index.name is not None:
            levels = [level or "" for level in table.index.names]
            table = table.reset_index(names=levels, allow_duplicates=True)
        names = [tidy(as_text(column)) for column in table.columns]
        notes = []
        for repeated in [text for text, n in Counter(names).items() if text and n > 1]:
            places = [i for i, text in enumerate(names) if text == repeated]
            if len({tuple(as_texts(table.iloc[:, i])) for i in places}) > 1:  # none of them may pass for the only one
                for number, i in enumerate(places, 1):
                    names[i] = f"{repeated}_{number}"
                notes.append(f"{name} has several columns {repeated!r}, now {listing(names[i] for i in places)}.")
        return cls(name, table.set_axis(distinct(names), axis=1), delimiter, notes=tuple(notes))

    def transposed(self) -> Sheet:
        """For a sheet that has a column for each sample, and the names of its variables in the first."""
        names, *rows = ([name, *column.tolist()] for name, column in self.table.items())
        flipped = Sheet.of(self.name, pd.DataFrame(rows, columns=names, dtype=object), self.delimiter)
        return replace(flipped, notes=(f"{self.name} has its samples in columns.", *flipped.notes))

    def texts(self, column: str) -> list[str]:
        return tidied(as_texts(self.table[column]))


@dataclass(frozen=True)
class Key:
    """The column of a sheet that names the samples, and how."""

    column: str
    match: Match
    #: A column that fits as well, but pairs the samples with other rows.
    rival: str | None = None


def matching(sources: list[list[Sheet]], ids: Sequence[str], column: str | None) -> tuple[Sheet, Key]:
    """The table of each source that fits the samples best, all as one sheet; and its column of ids."""
    found = [_best(sheets, ids, column) for sheets in sources]
    if len(found) == 1:
        return found[0]
    if useless := [pair for pair in found if not pair[1].match.pairs or pair[1].rival]:
        return useless[0]  # joining it says what is wrong
    sheet = _stacked(found)
    return sheet, find_key(sheet, ids, sheet.table.columns[0])


def _best(sheets: list[Sheet], ids: Sequence[str], column: str | None) -> tuple[Sheet, Key]:
    def keyed(sheets: list[Sheet]) -> list[tuple[Sheet, Key]]:
        return [(sheet, find_key(sheet, ids, column)) for sheet in sheets if column is None or column in sheet.table]

    keys = keyed(sheets)
    if (n_found := max((len(key.match.pairs) for _, key in keys), default=0)) < len(ids):
        wide = [
            sheet.transposed()
            for sheet in sheets
            if sheet.table.shape[1] > max(n_found + 1, 2) and len(sheet.table) <= _MOST_VARIABLES
        ]
        keys += [pair for pair in keyed(wide) if len(pair[1].match.pairs) > max(n_found, 1)]
    if not keys:
        raise InputError(f"{sheets[0].name} has no column {column!r}. Its columns are {listing(sheets[0].table, 20)}.")
    (sheet, key), *others = sorted(keys, key=lambda pair: pair[1].match.quality, reverse=True)
    if others and key.match.pairs and others[0][1].match.quality == key.match.quality:
        raise InputError(
            f"{sheet.name} and {others[0][0].name} both list the samples. Save the right one in a file of its own."
        )
    if len(sheets) > 1:
        sheet = replace(sheet, notes=(f"The sample sheet is {sheet.name}, which matches the samples.", *sheet.notes))
    return sheet, key


def _stacked(found: list[tuple[Sheet, Key]]) -> Sheet:
    """Sheets that list different samples, or say different things of the same, with the matrix's ids first."""
    column = found[0][1].column or "sample"
    tables = []
    for sheet, key in found:
        ours = {theirs: name for name, theirs in key.match.pairs.items()}
        ids = text_index([ours.get(text, text) for text in sheet.texts(key.column)])
        tables.append(sheet.table.drop(columns=[key.column, column], errors="ignore").set_axis(ids))
    table = pd.concat(tables)
    table = table.fillna(table.groupby(level=0).transform("first"))  # a column that a sheet lacks contradicts nothing
    sheets = [sheet for sheet, _ in found]
    notes = [note for sheet in sheets for note in sheet.notes]
    notes += [f"{sheet.name} describes {counted(len(key.match.pairs), 'sample')}." for sheet, key in found]
    delimiter = next((sheet.delimiter for sheet in sheets if sheet.delimiter), None)
    return Sheet(
        " with ".join(sheet.name for sheet in sheets), table.reset_index(names=column), delimiter, notes=tuple(notes)
    )


def find_key(sheet: Sheet, ids: Sequence[str], column: str | None = None) -> Key:
    """The column that matches the most ids, and the most closely."""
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
    notes += sheet.notes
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
    columns = typed(
        table.drop(columns=[key.column, *empty, *counter]), notes, sheet.delimiter, decimal, of_samples=True
    )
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
            "Give it a header and a column that holds the matrix's ids; name one of small numbers with "
            f"{option('sample_id')}."
        )
    if unmatched := [name for name in ids if name not in key.match.pairs]:
        spare = sorted(set(sheet.texts(key.column)) - set(key.match.pairs.values()) - {""})
        raise InputError(
            f"{sheet.name} has no row for {counted(len(unmatched), 'sample')} of the matrix: {listing(unmatched)}. "
            + (f"Left over in its column {key.column!r}: {listing(spare)}. " if spare else "")
            + f"Correct the ids, add the rows, or leave those samples out ({option('exclude')})."
        )
    if key.rival is not None:
        raise InputError(
            f"Columns {key.column!r} and {key.rival!r} of {sheet.name} both match the samples, in different orders. "
            f"Name the one that holds their ids with {option('sample_id')}."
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
