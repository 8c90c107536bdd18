"""What the text of a cell means: a name, a number in some country's spelling, or nothing."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from expr_pca.core.covariate import visible
from expr_pca.core.types import Floats
from expr_pca.io.files import decoded

MISSING = frozenset(["", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "null", "NULL", "Null"])

_PLAIN = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_NUMBER_LIKE = re.compile(r"[-+−]?([.,]?\d[\d.,]*([ \u202f'’]\d{3}[\d.,]*)*(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other} '’]\d{{3}})+(\{mark}\d*)?") for mark, other in (".,", ",.")
}
_EITHER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is a thousand and more, or one and a bit
_POINTED = re.compile(r"^-?\d+\.(\d\d?|\d{4,})$", re.MULTILINE)  # this point cannot mark thousands
# Signs alone (a strand, Affymetrix's ---) and negative numbers are not formulas.
_FORMULA = re.compile(r"'*(?![-+;]+$|[-+][\d.]+$)[=+\-@\t\r]")


def tidy(text: str) -> str:
    """A cell without padding or the quote that `escape` adds, with one spelling for each accent and space."""
    if not text.isascii():
        text = visible(text).replace("\xa0", " ")
    text = text.strip().strip("\0")
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def tidied(texts: list[str]) -> list[str]:
    """`tidy` for a long column, which seldom needs it."""
    joined = "".join(texts)
    if not (joined.isascii() and joined.isprintable()) or "'" in joined:
        return list(map(tidy, texts))
    return list(map(str.strip, texts)) if " " in joined else texts


def escape(text: str) -> str:
    """Put a quote before text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def as_text(value: object) -> str:
    """A workbook's or a DataFrame's cell, as it would stand in a text file."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return decoded(value)
    if isinstance(value, list | tuple | np.ndarray):
        return ", ".join(map(as_text, np.atleast_1d(value) if isinstance(value, np.ndarray) else value))
    if value is None or value is pd.NA or value != value:
        return ""
    if isinstance(value, float | np.floating):
        return repr(float(value)).removesuffix(".0")
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)


def as_texts(cells: pd.Series | pd.Index | np.ndarray) -> list[str]:
    """`as_text` for a long column, which is mostly text already."""
    values = cells.tolist()
    return values if set(map(type, values)) == {str} else list(map(as_text, values))


def text_index(texts: Iterable[str]) -> pd.Index:
    """As Python's strings. With Arrow's, which pandas prefers, `isin` and each lookup take a hundred times as long."""
    return pd.Index(texts, dtype=object)


def is_number(text: str) -> bool:
    """Whether a tidy cell is a number in any spelling."""
    return _NUMBER_LIKE.fullmatch(text) is not None


class NotANumberError(ValueError):
    def __init__(self, text: str, position: int) -> None:
        super().__init__(f"{text[:40]!r} is not a number. Correct it, or leave the cell empty if the value is missing.")
        self.position = position


@dataclass(frozen=True)
class Spelling:
    """How a table writes its numbers."""

    decimal: str = "."
    #: Whether 1,234 (with a decimal comma: 1.234) is known to be a whole number.
    grouped: bool = False

    @property
    def other(self) -> str:
        return "," if self.decimal == "." else "."

    def numbers(self, texts: list[str]) -> Floats:
        """The values of some cells, NaN where they are missing."""
        joined = "".join(texts)
        if self.other not in joined and "_" not in joined:  # float() would take 1_000
            with suppress(ValueError):  # the slow way finds the cell, and may make sense of it
                return np.array([np.nan if text in MISSING else float(text.replace(",", ".")) for text in texts])
        return np.array([self._number(text, i) for i, text in enumerate(texts)])

    def numbers_and_words(self, texts: list[str]) -> tuple[Floats, list[NotANumberError]]:
        """The same with NaN for the cells that are no numbers, and those cells."""
        with suppress(NotANumberError):
            return self.numbers(texts), []
        values, errors = np.full(len(texts), np.nan), []
        for i, text in enumerate(texts):
            try:
                values[i] = self._number(text, i)
            except NotANumberError as error:
                errors.append(error)
        return values, errors

    def _number(self, cell: str, position: int) -> float:
        text = unicodedata.normalize("NFKC", tidy(cell)).replace("−", "-")
        if text in MISSING:
            return np.nan
        if _GROUPED[self.decimal].fullmatch(text) and (self.grouped or not _EITHER.fullmatch(text)):
            text = re.sub(f"[{self.other} '’]", "", text)
        if self.other in text or not _PLAIN.fullmatch(text := text.replace(",", ".")):
            raise NotANumberError(cell, position)
        return float(text)


def spelling(texts: list[str], delimiter: str, decimal: str | None = None) -> Spelling | str:
    """The spelling that some cells show, or else a cell that can be read in two ways."""
    if decimal is not None:
        return Spelling(decimal, grouped=True)
    joined = "\n".join(texts)
    if "," not in joined and _POINTED.search(joined):  # most tables, without a look at each cell
        return Spelling()
    numbers = [text for text in texts if is_number(text)] if "," in joined or "." in joined else []
    doubtful = [text for text in numbers if _EITHER.fullmatch(text)]
    marks = [mark for text in numbers if (mark := decimal_mark(text))]
    whole = [text.lstrip("-+") for text in numbers if text.lstrip("-+").isdigit()]
    if marks:
        found = Spelling(max(".,", key=marks.count))
        return Spelling(found.decimal, any(found.other in text for text in numbers if not _EITHER.fullmatch(text)))
    # Thousands are marked everywhere or nowhere, and a table that marks them has smaller whole numbers too.
    may_group = all(len(text) < 4 for text in whole) and any(text != "0" for text in whole)
    commas = [text for text in doubtful if "," in text]
    if commas and delimiter == ",":
        return Spelling(".", grouped=True) if may_group else commas[0]
    if commas:
        return Spelling(",") if delimiter == ";" and not may_group else commas[0]
    if doubtful:
        return doubtful[0] if may_group and delimiter != "," and (delimiter == ";" or len(doubtful) > 1) else Spelling()
    return Spelling("," if delimiter == ";" else ".")


def decimal_mark(number: str) -> str | None:
    """The decimal mark that a number's own spelling shows."""
    last = max(".,", key=number.rfind)
    if last not in number or _EITHER.fullmatch(number):
        return None
    return last if number.count(last) == 1 else ".,".replace(last, "")


def distinct(names: Iterable[str], separator: str = "_") -> list[str]:
    """Names with a number after each repeat."""
    names = list(names)
    taken, seen = set(names), dict[str, int]()
    for i, name in enumerate(names):
        if name not in seen:
            seen[name] = 1
            continue
        while names[i] in taken:
            seen[name] += 1
            names[i] = f"{name}{separator}{seen[name]}"
        taken.add(names[i])
    return names
