"""One column of the sample sheet, typed."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from expr_pca.core.groups import indicators
from expr_pca.core.types import Floats, Ints, Mask

#: East Asian keyboards give each character of ASCII in a second, full-width form.
_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


@dataclass(frozen=True, eq=False)
class Covariate:
    """A factor or a numeric column."""

    name: str
    #: Per sample: a factor's position in `levels` (−1 if missing), or the number (NaN if missing).
    values: np.ndarray
    #: The levels that occur, the reference first. None for a numeric column.
    levels: tuple[str, ...] | None = None

    @property
    def is_factor(self) -> bool:
        return self.levels is not None

    @property
    def n_levels(self) -> int:
        """0 for a numeric column."""
        return len(self.levels or ())

    @property
    def known(self) -> Mask:
        """Which samples have a value."""
        return self.values >= 0 if self.is_factor else ~np.isnan(self.values)

    def columns(self) -> Floats:
        """Samples × df design columns: an indicator for each level but the first, or the centred number."""
        if self.levels is None:
            return (self.values - self.values.mean())[:, None]
        return indicators(self.values, self.n_levels, first=1)

    def completed(self) -> Self:
        """The column with its missing values as a level of their own, or as the mean."""
        if self.known.all():
            return self
        if self.levels is None:
            return replace(self, values=np.where(self.known, self.values, self.values[self.known].mean()))
        return replace(self, values=np.where(self.known, self.values, self.n_levels), levels=(*self.levels, ""))

    def take(self, samples: Mask | Ints) -> Self:
        """The column for some samples, without the levels that they lack."""
        values = self.values[samples]
        if self.levels is None:
            return replace(self, values=values)
        used = np.unique(values[values >= 0])
        codes = np.where(values >= 0, np.searchsorted(used, values), -1)
        return replace(self, values=codes, levels=tuple(self.levels[i] for i in used))


def additive_design(covariates: Iterable[Covariate], n_samples: int) -> Floats:
    """An intercept and the columns of each complete covariate. It may lack full rank."""
    return np.hstack([np.ones((n_samples, 1)), *(covariate.columns() for covariate in covariates)])


def level_label(value: object) -> str:
    """The name of the level that a value stands for."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    text = str(value)
    if not text.isascii():
        text = visible(text).translate(_HALF_WIDTH)
    return " ".join(text.split()).removesuffix(" 00:00:00")


def visible(text: str) -> str:
    """Text with one spelling for each accent, and without what cannot be seen: zero-width spaces, soft hyphens."""
    return unicodedata.normalize("NFC", "".join(char for char in text if unicodedata.category(char) != "Cf"))
