"""Tell counts, unlogged and log-scale values apart."""

from typing import Literal

import numpy as np

from expr_pca.core.blocks import dense, is_lazy
from expr_pca.core.types import Floats, Matrix

#: `abundance` is TPM, FPKM or CPM; `intensity` is an unlogged array signal.
type Kind = Literal["counts", "abundance", "intensity", "log"]

#: No measurement of expression reaches this on a log scale.
_LOG_CEILING = 40.0
#: With fewer genes than this, a table's values have no telling distribution.
_FEW_GENES = 10
#: TPM and CPM sum to a million, and FPKM to about as much or less.
_MOST_ABUNDANCE = 1.2e6


def excerpt(x: Matrix, *, n_samples: int = 48, n_genes: int | None = None) -> Floats:
    """Evenly spaced samples and genes. A lazy matrix gives them from its first chunk of samples."""
    if is_lazy(x):
        x = x.blocks[0]
    rows = slice(None, None, -(-x.shape[0] // n_samples))
    cols = slice(None, None, -(-x.shape[1] // n_genes) if n_genes else 1)
    return dense(x[rows][:, cols])


def plainly_unlogged(x: Matrix) -> Literal["raw counts", "unlogged values"] | None:
    """What a quick look shows the matrix to be, if it cannot be on a log scale."""
    values = _finite(excerpt(x, n_samples=16, n_genes=400))
    if values.size == 0 or (x.shape[1] < _FEW_GENES and values.max() < 1000):
        return None
    if _are_counts(values):
        return "raw counts"
    is_unlogged = values.max() > _LOG_CEILING and (_has_long_tail(values) or _has_towering_top(values))
    return "unlogged values" if is_unlogged else None


def recognise(x: Matrix) -> Kind | None:
    """The kind of values, or None if it cannot be told."""
    table = excerpt(x, n_samples=max(4, min(48, 400_000 // x.shape[1])))
    values = _finite(table)
    if _are_counts(values):
        return "counts"
    if np.abs(values).max(initial=0) <= _LOG_CEILING:
        return None if _are_ratios(values) or _has_towering_top(values) else "log"
    if not _has_long_tail(values):
        return None
    if values.min() < 0 or _are_floored(values):
        return "intensity"
    totals = np.nansum(table, axis=1)
    if _per_million(totals):
        return "abundance"
    positive = values[values > 0]
    if np.mean(positive == np.rint(positive)) > 0.25:  # estimates are whole wherever no read is ambiguous
        return "counts"
    mean = table.mean(axis=0)
    weak = table[:, (mean > 0.2) & (mean < 5)]
    if weak.shape[1] >= _FEW_GENES and len(table) > 1:
        return "counts" if _vary_as_reads(weak) and np.mean(positive < 0.5) < 0.1 else linear_kind(table)
    # Uneven totals could be sequencing depths, which counts need removed and logging alone would keep. Estimated
    # counts that have lost their weak genes still sum to more than abundances, and reach lower than an array's signal.
    low, high = np.quantile(totals, [0.1, 0.9])
    like_counts = high > _MOST_ABUNDANCE and values.min() < np.median(values) / 30
    return None if high > (1.1 if like_counts else 1.5) * low else linear_kind(table)


def linear_kind(table: Floats) -> Literal["abundance", "intensity"]:
    """Which kind of unlogged values an excerpt holds: abundances reach down to zero, and not below."""
    values = _finite(table)
    if values.min(initial=0) < 0:
        return "intensity"
    near_zero = np.mean(values < 0.5) > 0.01 and not _are_ratios(values)
    return "abundance" if near_zero or _per_million(np.nansum(table, axis=1)) else "intensity"


def _finite(table: Floats) -> Floats:
    return table[np.isfinite(table)]


def _are_counts(values: Floats) -> bool:
    """Whole and not negative, and not log values (small, yet never 0) or floored intensities that were rounded."""
    if values.size == 0 or values.min() < 0 or (values != np.rint(values)).any():
        return False
    if values.min() >= 10 and _are_floored(values) and _has_long_tail(values):
        return False
    return bool(values.max() > _LOG_CEILING or (values.min() == 0 and values.max() > 2))


def _has_long_tail(values: Floats) -> bool:
    """Leaving aside the zeros of unexpressed genes, and a repeated maximum, which may be a code such as 999."""
    is_top = values == values.max()
    values = values[(values != 0) & ~(is_top & (is_top.sum() > 1))]
    if values.max(initial=0) <= _LOG_CEILING:
        return False
    low, middle, high = np.quantile(values, [0.01, 0.5, 0.99])
    return bool(high - middle > 2 * (middle - low) and high > _LOG_CEILING / 2)


def _are_floored(values: Floats) -> bool:
    """Piled up at a positive minimum, as after a threshold or an added 1."""
    return bool(values.size >= 500 and values.min() > 0 and np.mean(values == values.min()) > 0.05)


def _has_towering_top(values: Floats) -> bool:
    """A tail that no log scale has, however small the values are: proportions, say, or relative qPCR quantities."""
    positive = values[values > 0]
    return bool(positive.size >= 100 and values.min() >= 0 and positive.max() > 20 * np.quantile(positive, 0.9))


def _are_ratios(values: Floats) -> bool:
    """Positive and symmetric about 1 only once logged, as unlogged two-colour ratios are."""
    if values.size < 100 or values.min() <= 0:
        return False
    low, middle, high = np.quantile(values, [0.02, 0.5, 0.98])
    return bool(0.8 < middle < 1.25 and high - middle > 1.5 * (middle - low) and 0.6 < low * high / middle**2 < 1.6)


def _per_million(totals: Floats) -> bool:
    return bool(np.all(np.abs(totals / 1e6 - 1) < 0.02))


def _vary_as_reads(weak: Floats) -> bool:
    """Whether weak genes have about a Poisson count's variance and zeros, or more. Rescaled, they have far less."""
    mean = weak.mean(axis=0)
    noise = np.median(weak.var(axis=0, ddof=1) / mean)
    return bool(noise > 0.6 and np.median(np.mean(weak < 0.1, axis=1)) > 0.5 * np.exp(-mean).mean())
