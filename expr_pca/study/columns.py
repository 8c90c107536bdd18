"""Turn columns of the sample sheet into factors and numbers, and say which each became."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.covariate import Covariate, level_label
from expr_pca.core.types import Floats
from expr_pca.messages import InputError, counted, listing, option
from expr_pca.study.matrix import check_anndata
from expr_pca.study.slots import record, say

#: One column name, several, or none.
type Columns = str | Sequence[str] | None

_LABEL_WORDS = frozenset(
    "batch lane plate run chip slide flowcell pool kit site centre center lab operator cage litter group cluster "
    "subject patient donor individual mouse animal pair block family replicate rep id type condition class".split()
)
_QUANTITY_WORDS = frozenset(
    "age dose time hour hours day days week weeks rin weight bmi score size count reads number concentration".split()
)
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d*)([.,]\d+)?(e[-+]?\d+|E[-+]\d+)?")
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?|SPILL!|CALC!|#+)")
#: With this many different numbers a column measures something, whatever words stand among them.
_MANY_NUMBERS = 6


def names(columns: Columns) -> list[str]:
    """The names given, once each."""
    if columns is None:
        return []
    given = [columns] if isinstance(columns, str) else columns
    if not isinstance(given, list | tuple | pd.Index) or not all(isinstance(name, str) for name in given):
        raise InputError(
            f"Expected the name of a sample sheet column, or a list of names, not a {type(columns).__name__} of values."
        )
    return list(dict.fromkeys(given))


def covariates(adata: AnnData, columns: Columns, *, factor: bool = False, complete: bool = True) -> list[Covariate]:
    return [covariate(adata, name, factor=factor, complete=complete) for name in names(columns)]


def covariate(adata: AnnData, name: str, *, factor: bool = False, complete: bool = True) -> Covariate:
    """A column of `obs`, typed.

    Text and categoricals are factors, and so is any column with `factor=True` (a batch or a subject). Numbers are a
    slope unless they look like labels. With `complete`, a missing value is an error that names the samples.
    """
    column = _column(adata, name)
    typed = _typed(name, column, factor, _declared(adata).get(name))
    if complete and not typed.known.all():
        missing = adata.obs_names[~typed.known]
        raise InputError(
            f"Column {name!r} has no value for {counted(len(missing), 'sample')}: {listing(missing)}. "
            f"Fill them in, or leave those samples out ({option('exclude')})."
        )
    if not factor and _is_numeric(column):
        say(adata, _type_note(typed))
    elif not factor and typed.levels and 0 < 2 * len(words := _words_among(typed.levels)) < typed.n_levels:
        say(adata, f"Column {name!r} holds {listing(words)} among its numbers, so they are all taken as labels.")
    return typed


def usable(adata: AnnData) -> tuple[list[Covariate], dict[str, str]]:
    """The columns that can be tested, missing values and all, and the reason why each other one cannot."""
    check_anndata(adata)
    found, skipped, declared = [], {}, _declared(adata)
    for name in dict.fromkeys(map(str, adata.obs.columns)):
        try:
            typed = _typed(name, _column(adata, name), False, declared.get(name))
        except InputError as error:
            skipped[name] = str(error)
            continue
        if reason := why_untestable(typed):
            skipped[name] = reason
        else:
            found.append(typed)
    return found, skipped


def why_untestable(column: Covariate) -> str | None:
    known = column.values[column.known]
    distinct = len(np.unique(known))
    if distinct < 2:
        return "it has the same value for every sample" if distinct else "it is empty"
    if column.is_factor and distinct == len(known):
        return "it has another value for every sample, as an id has"
    return "fewer than 3 samples have a value" if len(known) < 3 else None


def _column(adata: AnnData, name: str) -> pd.Series:
    check_anndata(adata)
    if not isinstance(name, str):
        raise InputError(f"Expected the name of one sample sheet column, not a {type(name).__name__}.")
    columns = [str(column) for column in adata.obs.columns]
    if columns.count(name) == 1:
        return adata.obs[adata.obs.columns[columns.index(name)]]
    if name in columns:
        raise InputError(f"The sample sheet has several columns named {name!r}. Rename all but one.")
    if name in adata.var.columns:
        raise InputError(
            f"{name!r} describes the genes (var), not the samples (obs). If this AnnData is genes × samples, "
            f"read it with {option('genes', 'rows')}."
        )
    if not columns:
        raise InputError(f"There is no column {name!r}: no sample sheet was given ({option('samples')}).")
    if {f"{name}_1", f"{name}_2"} <= set(columns):  # as `read` names them
        raise InputError(
            f"The sample sheet has no single column {name!r}, but {name + '_1'!r} and {name + '_2'!r}. "
            "Name the one that you mean."
        )
    close = [column for column in columns if column.strip().casefold() == name.strip().casefold()]
    hint = f"Did you mean {close[0]!r}?" if close else f"Its columns are {listing(columns, 20)}."
    raise InputError(f"The sample sheet has no column {name!r}. {hint}")


def _declared(adata: AnnData) -> dict[str, str]:
    """The columns whose type the user has fixed, as "factor" or "numeric"."""
    return record(adata, "column_types") or {}


def _is_numeric(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def _typed(name: str, column: pd.Series, factor: bool, declared: str | None) -> Covariate:
    is_quantity = declared == "numeric" and not factor
    factor = factor or declared == "factor"
    if column.dtype == object:
        column = column.infer_objects()
    if is_quantity and not _is_numeric(column):
        shown = _words_among(map(level_label, column.dropna().unique())) or ["labels"]
        raise InputError(f"Column {name!r} is declared numeric, but holds {listing(shown, 3)}. Correct either.")
    if _is_numeric(column):
        numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
        if np.isinf(numbers).any():
            raise InputError(f"Column {name!r} is infinite for {listing(column.index[np.isinf(numbers)])}.")
        if is_quantity or not (factor or _looks_like_labels(name, numbers[~np.isnan(numbers)])):
            return Covariate(name, numbers)
    # Numbers and dates sort by value and a categorical keeps its own order; text is sorted below.
    is_text = pd.api.types.is_string_dtype(column.dtype)
    try:
        codes, distinct = pd.factorize(column, sort=not is_text)
    except TypeError as error:
        raise InputError(f"Column {name!r} holds lists, not one value for each sample.") from error
    labels = [level_label(value) for value in distinct]
    levels = [label for label in dict.fromkeys(labels) if label]
    _check_spelling(name, levels)
    if not factor and is_text:
        _check_not_numbers(name, Counter(labels[code] for code in codes if code >= 0 and labels[code]))
    if is_text:
        levels.sort(key=_collation)
    position = {level: i for i, level in enumerate(levels)}
    return Covariate(name, np.array([*(position.get(label, -1) for label in labels), -1])[codes], tuple(levels))


def _collation(level: str) -> list[tuple[int, str]]:
    """R's order in an English locale: case is ignored, and punctuation precedes digits, which precede letters."""
    return [(2 if char.isalpha() else int(char.isdigit()), char) for char in level.casefold()]


def _check_spelling(name: str, levels: Sequence[str]) -> None:
    if errors := list(filter(_SPREADSHEET_ERROR.fullmatch, levels)):
        raise InputError(
            f"Column {name!r} holds {listing(errors)}, which a spreadsheet puts where a formula fails. "
            "Enter the value, or leave the cell empty."
        )
    spellings: dict[str, list[str]] = {}
    for level in levels:
        spellings.setdefault(level.casefold().rstrip("."), []).append(level)
    if clashes := [level for _, alike in sorted(spellings.items()) if len(alike) > 1 for level in alike]:
        difference = "case or a final dot" if any(level.endswith(".") for level in clashes) else "case"
        raise InputError(
            f"Column {name!r} has levels that differ only by {difference}: {listing(clashes)}. "
            "Spell them alike if they are one group, or rename one if they are not."
        )


def _words_among(levels: Iterable[str]) -> list[str]:
    return [level for level in levels if not _NUMBER.fullmatch(level)]


def _check_not_numbers(name: str, sizes: Counter[str]) -> None:
    """One 'unknown' or '>90' among ages must not turn them into a factor with a level for each age.

    A word that several samples share beside a few numbers is a group, as 'vehicle' is among doses.
    """
    words = _words_among(sizes)
    n_numbers = len(sizes) - len(words)
    is_stray = sum(sizes[word] for word in words) == 1 and n_numbers > 1
    is_measured = n_numbers >= max(_MANY_NUMBERS, 2 * len(words))
    if words and (is_stray or is_measured) and not _words(name) & _LABEL_WORDS:
        raise InputError(
            f"Column {name!r} holds numbers, but also {listing(words)}. Replace that with a number or leave the cell "
            "empty; if the numbers are labels, give them a letter."
        )


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def _looks_like_labels(name: str, numbers: Floats) -> bool:
    """Whole numbers that name groups: two values, a name such as `lane`, or codes 1, 2, 3 that each recur."""
    if numbers.size == 0 or (numbers != np.rint(numbers)).any():
        return False
    distinct, words = np.unique(numbers), _words(name)
    if words & _QUANTITY_WORDS:
        return False
    if len(distinct) <= 2 or words & _LABEL_WORDS:
        return True
    are_codes = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    return bool(are_codes and 2 * len(distinct) <= len(numbers))


def _type_note(column: Covariate) -> str:
    if column.levels is None:
        return f"Column {column.name!r} is taken as a quantity (one slope), not as labels of groups."
    return (
        f"Column {column.name!r} holds numbers that look like labels: taken as {counted(len(column.levels), 'group')}."
    )
