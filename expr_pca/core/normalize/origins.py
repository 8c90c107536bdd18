"""What can be told from the values of how they were made: logged counts, coverage sums, and a log scale's unit."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from expr_pca.core.blocks import Tile, dense, is_lazy, transform
from expr_pca.core.normalize.levels import floor_of
from expr_pca.core.types import Floats, Matrix
from expr_pca.core.values import LOG_CEILING, PANEL_GENES, excerpt

type LogUnit = Literal["log2", "ln", "log10"]
BASES: dict[LogUnit, float] = {"log2": 2.0, "ln": math.e, "log10": 10.0}

#: This near to a whole number lie a tenth of all values by chance, and small counts whose logs have two decimals.
_WHOLE = 0.05
#: Some count is under this, and all floats that are large enough are whole.
_LARGEST_TELLING = 1e4
#: The bases that one read, or one pair of reads, can cover.
_READ_LENGTHS = (20, 1000)


@dataclass(frozen=True)
class LoggedCounts:
    """Values that are log(count + pseudocount)."""

    unit: LogUnit
    pseudocount: float

    def counts(self, x: Matrix) -> Matrix:
        def kernel(tile: Tile) -> Floats:
            return np.maximum(np.rint(BASES[self.unit] ** tile.values - self.pseudocount), 0)

        return transform(kernel, x)


def logged_counts(x: Matrix) -> LoggedCounts | None:
    """How counts were logged, if undoing it gives whole numbers."""
    table = excerpt(x, n_samples=16, n_genes=2000)
    values = np.sort(table[np.isfinite(table)])
    if values.size == 0:
        return None
    has_zeros = floor_of(table) is not None  # which then show the pseudocount
    for unit, base in BASES.items():
        unlogged = base**values
        least = float(unlogged[0])
        for pseudocount in dict.fromkeys([round(least)] if has_zeros and least > 1.5 else [1.0, 0.5, min(least, 1.0)]):
            if unlogged[0] > pseudocount - _WHOLE and _start_whole(unlogged - pseudocount):
                return LoggedCounts(unit, pseudocount)
    return None


def _start_whole(ordered: Floats) -> bool:
    """Whether the smallest values gather at most of the whole numbers that they span, and not just at a floor."""
    seen = ordered[slice(*ordered.searchsorted([0.5, _LARGEST_TELLING]))]
    small = seen[: max(seen.searchsorted(10.5), 200)]
    nearest, bins, sizes = np.unique(np.rint(small), return_inverse=True, return_counts=True)
    if len(small) < 50 or len(nearest) < 6:
        return False
    shares = np.bincount(bins, np.abs(small - nearest[bins]) < _WHOLE) / sizes
    return bool(np.median(shares) > 0.5)


def bases_per_read(x: Matrix) -> float | None:
    """What one read adds, if whole numbers are sums of coverage over bases, as recount's are, and not counts of reads.

    A gene that is mostly unseen has, where it is seen, mostly one read. In counts that is a 1, and even where weak
    genes were filtered out, it is often a 1, 2 or 3. In coverage it is a read's length; few values lie far below it,
    and genes vary at least as reads of that length do.
    """
    table = excerpt(x, n_samples=24, n_genes=5000)
    table = table[:, table.mean(axis=0) > 0]
    rare = table[:, np.mean(table == 0, axis=0) >= 0.5]
    sightings = rare[rare > 0]
    if len(sightings) < 30 or rare.shape[1] < 0.02 * table.shape[1]:
        return None
    length = float(np.median(sightings))
    if not _READ_LENGTHS[0] <= length <= _READ_LENGTHS[1]:
        return None
    are_never_small = np.mean(sightings <= 3) < 0.06 and np.mean(table[table > 0] < length / 4) < 0.1
    vary_enough = np.median(table.var(axis=0, ddof=1) / table.mean(axis=0)) > length / 2
    return length if are_never_small and vary_enough else None


def unit_of(x: Matrix) -> LogUnit | Literal["z-score", "proportion", "unknown"]:
    """The unit of values that are used as they are."""
    table = excerpt(x, n_samples=5)
    values = table[np.isfinite(table)]
    if values.size == 0:
        return "unknown"
    if values.min() >= 0 and values.max() <= 1:
        return "proportion"
    if values.min() < 0 and (_are_standardised(table.T) or _are_standardised(_whole_genes(x))):
        return "z-score"
    if x.shape[1] >= PANEL_GENES and values.max() <= LOG_CEILING:
        for unit, base in BASES.items():
            if _sum_to_a_million(base**table, plus_one=values.min() == 0):
                return unit
    return "unknown"


def _whole_genes(x: Matrix) -> Floats:
    some = x[:, :50] if is_lazy(x) else x[:, :: max(x.shape[1] // 50, 1)]
    return dense(some)


def _are_standardised(table: Floats) -> bool:
    """Whether the columns have mean 0 and SD 1, by either divisor, to within the rounding of a file."""
    table = table[:, (np.isfinite(table).sum(axis=0) > 2) & np.nan_to_num(table).any(axis=0)]
    if table.size == 0:
        return False
    centred = np.abs(np.nanmean(table, axis=0)) < 0.005
    scaled = np.min([np.abs(np.nanstd(table, axis=0, ddof=ddof) - 1) for ddof in (0, 1)], axis=0) < 0.005
    return bool(np.mean(centred & scaled) > 0.9)


def _sum_to_a_million(unlogged: Floats, *, plus_one: bool) -> bool:
    """As TPM and CPM do, less some filtered genes. Another base would miss by orders of magnitude, but might hit the
    mark by chance: hence the narrow margin, and in every sample."""
    totals = np.nansum(unlogged - plus_one, axis=1)
    return bool(np.all(np.abs(totals / 1e6 - 1) < 0.03))
