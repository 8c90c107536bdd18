"""What the numbers in each column of a table are like, judged from rows all over it."""

from functools import cached_property

import numpy as np
import pandas as pd

from expr_pca.core.types import Floats, Mask

#: With fewer rows, chance could make a sample look unlike the others.
FEWEST_ROWS = 30
#: Cells looked at, which takes some ten milliseconds, and the least and the most rows among them.
_CELLS, _LEAST_ROWS, _MOST_ROWS = 2**16, 300, 4000
#: A few cells may break a column's rule: a row of totals, or a covariate typed among the genes.
_NEARLY_ALL = 0.98
#: The top tenth of the genes hold over 40% of unlogged expression; of logs, positions or chromosomes, under 25%.
_SKEWED = 0.3


class Profiles:
    """Each property has an entry for each column."""

    def __init__(self, x: np.ndarray, chosen: list[int] | slice = slice(None)) -> None:
        """Of the `chosen` columns of `x`, which is columns × rows."""
        n_rows = min(max(_CELLS // len(x), _LEAST_ROWS), _MOST_ROWS, x.shape[1])
        values = x[:, np.linspace(0, x.shape[1] - 1, n_rows).astype(int)][chosen].T.astype(np.float64)
        self.known = np.isfinite(values)
        self.values = np.where(self.known, values, np.nan)  # rows × columns
        self.can_tell = n_rows >= FEWEST_ROWS

    @cached_property
    def ranks(self) -> Floats:
        """Rows × columns, so scaled that the product of two columns is their rank correlation."""
        ranks = pd.DataFrame(self.values).rank().to_numpy()
        return unit_length(np.nan_to_num(ranks - (self.known.sum(axis=0) + 1) / 2))

    @cached_property
    def is_whole(self) -> Mask:
        fractions = (self.known & (self.values != np.rint(self.values))).sum(axis=0)
        return fractions <= (1 - _NEARLY_ALL) * (np.abs(self.values) > 0).sum(axis=0)

    @cached_property
    def is_signed(self) -> Mask:
        return (self.values < 0).sum(axis=0) > (1 - _NEARLY_ALL) * (np.abs(self.values) > 0).sum(axis=0)

    @cached_property
    def is_probability(self) -> Mask:
        return ~self.is_whole & ~((self.values < 0) | (self.values > 1)).any(axis=0)

    @cached_property
    def kind(self) -> np.ndarray:
        """A code that columns share if they agree in being whole, signed and within 0 to 1."""
        return self.is_whole + 2 * self.is_signed + 4 * self.is_probability

    @cached_property
    def _sorted(self) -> Floats:
        return np.sort(self.values, axis=0)  # the missing ones come last

    @cached_property
    def n_distinct(self) -> np.ndarray:
        return (np.diff(self._sorted, axis=0) > 0).sum(axis=0) + self.known.any(axis=0)

    @cached_property
    def is_serial(self) -> Mask:
        """Whole numbers that never recur, as ids and positions are and counts are not."""
        return self.is_whole & (self.n_distinct > _NEARLY_ALL * self.known.sum(axis=0))

    @cached_property
    def quantiles(self) -> Floats:
        """At 5, 25, 50, 75 and 95%, × columns."""
        places = np.outer([0.05, 0.25, 0.5, 0.75, 0.95], self.known.sum(axis=0)).astype(int)
        return np.take_along_axis(self._sorted, places, axis=0)

    @cached_property
    def is_skewed(self) -> Mask:
        """Whether a few rows hold much of the total, as in expression that is not logged."""
        is_top = np.arange(len(self.values))[:, None] >= 0.9 * self.known.sum(axis=0)
        return ~self.is_signed & (np.nansum(self._sorted * is_top, axis=0) > _SKEWED * np.nansum(self.values, axis=0))


def unit_length(columns: Floats) -> Floats:
    lengths = np.linalg.norm(columns, axis=0)
    return columns / np.where(lengths > 0, lengths, 1)
