"""Give each column of a sheet its type: numbers where they are numbers, dates as ISO text, and text otherwise."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache, partial

import numpy as np
import pandas as pd

from expr_pca.core.covariate import level_label
from expr_pca.io.cells import (
    MISSING,
    Spelling,
    as_text,
    as_texts,
    decimal_mark,
    distinct,
    is_number,
    spelling,
    tidied,
    tidy,
)
from expr_pca.messages import option

#: From a column's numbers to their spelling, or to one of them that can be read in two ways.
type _Spell = Callable[[list[str]], Spelling | str]

_ONE_MARK = re.compile(r"-?\d+([.,]\d+)?")  # not a date such as 01.02.2024
#: A number would lose its leading zeros or its last digits; 1E2 is a well, since programs write 1e2 or 1E+02.
_ID_LIKE = re.compile(r"0\d+|\d{16,}|\d+E\d+")
#: Among numbers these are missing values, and among a sample's labels a genotype.
_NULLS = frozenset(["null", "Null", "NULL"])
_DATE = re.compile(
    r"(\d{1,4}[-/.]\d\d?[-/.]\d{4}|\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?/\d\d?/\d\d"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?,? \d{4})(?:[T ](\d\d?:\d\d.*))?"
)
_DAY_ZERO = np.datetime64("1899-12-30")
_ORDERS = ["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%d %b %Y", "%d %b %y", "%d %B %Y"]
_ORDERS += ["%b %d %Y", "%B %d %Y"]


def typed(
    frame: pd.DataFrame, notes: list[str], delimiter: str | None, decimal: str | None, *, of_samples: bool = False
) -> pd.DataFrame:
    """A frame with distinct text names and typed columns.

    The `delimiter` of its file hints at how numbers are spelled. Without one, text that spells numbers stays text.
    """
    if frame.columns.empty:
        return frame
    names = distinct(tidy(as_text(name)) or f"column_{i + 1}" for i, name in enumerate(frame.columns))
    spell = partial(_spelling, delimiter, decimal, cache(partial(_decimal_shown, frame))) if delimiter else None
    columns = {name: _typed(name, frame.iloc[:, i], notes, spell, of_samples) for i, name in enumerate(names)}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(frame))).set_axis(frame.index)


def _spelling(delimiter: str, decimal: str | None, shown: Callable[[], str | None], texts: list[str]) -> Spelling | str:
    """A column's own spelling or, if that is in doubt, the one that the other columns show."""
    own = spelling(texts, delimiter, decimal)
    return spelling(texts, delimiter, shown()) if isinstance(own, str) else own


def _decimal_shown(frame: pd.DataFrame) -> str | None:
    """The decimal mark on which the columns of numbers agree, if any of them shows it."""
    columns = (set(tidied(as_texts(column))) - MISSING for _, column in frame.items())
    marks = {decimal_mark(text) for texts in columns if all(map(_ONE_MARK.fullmatch, texts)) for text in texts} - {None}
    return marks.pop() if len(marks) == 1 else None


def _typed(name: str, column: pd.Series, notes: list[str], spell: _Spell | None, of_samples: bool) -> object:
    column = column.infer_objects()
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind in "fiub":
        return column.array.copy()
    codes, values = pd.factorize(np.array(as_texts(column), dtype=object))
    texts = tidied(values.tolist())
    if of_samples:  # full-width letters and digits, where nothing else in the cell calls for them
        texts = [text if text.isascii() or not level_label(text).isascii() else level_label(text) for text in texts]
    known = [text for text in dict.fromkeys(texts) if text not in MISSING]
    meaning = (_numbers(name, known, notes, spell) if spell else None) or _dates(name, known, notes)
    if meaning is None and of_samples and known:
        meaning = _labels(name, texts, notes)
    if meaning is None:
        cells: list[object] = [np.nan if text in MISSING else text for text in texts]
    else:
        cells = [meaning.get(text, np.nan) for text in texts]
    return pd.Series(cells, dtype=object).infer_objects().array.take(codes)


def _labels(name: str, texts: list[str], notes: list[str]) -> dict[str, object]:
    """Each label as it was typed; of several spellings that look alike, the first."""
    if nulls := _NULLS.intersection(texts):
        notes.append(f"In column {name!r}, {min(nulls)!r} is taken as a label. Write NA where a value is missing.")
    first: dict[str, str] = {}
    return {text: first.setdefault(level_label(text), text) for text in texts if text in nulls or text not in MISSING}


def _numbers(name: str, texts: list[str], notes: list[str], spell: _Spell) -> dict[str, object] | None:
    if not texts or not all(map(is_number, texts)) or any(map(_ID_LIKE.fullmatch, texts)):
        return None
    spelled = spell(texts)
    if isinstance(spelled, str):
        notes.append(
            f"Column {name!r} is kept as text: the mark in {spelled!r} may set off decimals or thousands. "
            f"Name the decimal mark with {option('decimal')}."
        )
        return None
    try:
        numbers = spelled.numbers(texts)
    except ValueError:
        return None
    coded = numbers[(numbers != np.rint(numbers)) | np.array(["e" in text for text in texts])]
    if len(np.unique(coded)) < len(coded):
        return None  # 1.1 and 1.10 are two labels, and so are 1e2 and 10e1
    is_whole = np.all((numbers == np.rint(numbers)) & (np.abs(numbers) < 2**53))
    if is_whole and re.search(r"(?<![a-z])date|Date|DATE", name) and np.all((numbers > 32_000) & (numbers < 60_000)):
        notes.append(f"Column {name!r} is taken as a spreadsheet's serial numbers of dates.")
        return dict(zip(texts, map(str, _DAY_ZERO + numbers.astype("timedelta64[D]")), strict=True))
    return dict(zip(texts, (numbers.astype(np.int64) if is_whole else numbers).tolist(), strict=True))


def _dates(name: str, texts: list[str], notes: list[str]) -> dict[str, object] | None:
    if not texts or not all(map(_DATE.fullmatch, texts)):
        return None
    matches = map(_DATE.fullmatch, texts)
    parts = [(re.sub(r"[-/., ]+", " ", match[1]), match[2]) for match in matches if match]
    readings = set()
    for order in _ORDERS:
        if not (order.startswith("%m") and "." in texts[0]):  # with points, the day comes first everywhere
            with suppress(ValueError):  # not this order
                readings.add(tuple(datetime.strptime(day, order).date().isoformat() for day, _ in parts))
    if len(readings) > 1:
        notes.append(
            f"Column {name!r} has dates such as {texts[0]!r} that may have the day or the month first. They are kept "
            "as labels; write them as YYYY-MM-DD to have them in order."
        )
    if len(readings) != 1:
        return None
    times = [f" {time}".removesuffix(" 00:00:00") if time else "" for _, time in parts]
    return {text: day + time for text, day, time in zip(texts, readings.pop(), times, strict=True)}
