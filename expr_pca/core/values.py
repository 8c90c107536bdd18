"""Tell counts, unlogged and log-scale values apart."""

from typing import Literal

import numpy as np

from expr_pca.core.blocks import dense, is_lazy
from expr_pca.core.types import Floats, Matrix

#: `abundance` is TPM, FPKM or CPM; `intensity` is an unlogged array signal. `uneven` is either that, or estimated
#: counts that have lost their weak genes: the samples' totals differ as sequencing depths would.
type Kind = Literal["counts", "abundance", "intensity", "uneven", "log"]

#: No measurement of expression reaches this on a log scale.
LOG_CEILING = 40.0
#: A scanner's 16 bits, with some room: above this, log2 values are of reads or proteins, not of arrays.
_ARRAY_CEILING = 17.0
#: The SD of the highest tenth of the genes. As a share of their mean it is 0.01-0.05 in the logs of eleven studies, and
#: 0.08-0.44 in their FPKMs under 40. In itself it is under 0.6 in those logs, and over 2.5 in those FPKMs.
_STEADY_SHARE, _STEADY_SD = 0.06, 1.5
#: Fewer genes than this are a chosen panel, of which it cannot be assumed that most do not change.
PANEL_GENES = 200
#: A log likelihood ratio that settles a matter: 20 to 1.
_DECISIVE = 3.0
#: The largest qPCR card.
_MOST_ASSAYS = 1000
#: log2(x + 1) is under this for x up to 15, which some gene has if others have 0.
_GAP_ABOVE_ZERO = 4.0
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


def plainly_unlogged(x: Matrix, *, however_small: bool = False) -> Literal["raw counts", "unlogged values"] | None:
    """What a quick look shows the matrix to be, if it cannot be on a log scale.

    With `however_small`, values in the range of logs are also judged by their noise.
    """
    table = excerpt(x, n_samples=16, n_genes=400)
    values = _finite(table)
    if values.size == 0 or (x.shape[1] < _FEW_GENES and values.max() < 1000):
        return None
    if _are_counts(values):
        return "raw counts"
    is_unlogged = values.max() > LOG_CEILING and (_has_long_tail(values) or _has_towering_top(values))
    if however_small and values.max() <= LOG_CEILING:
        is_unlogged = _kind_of_small(table) not in ("log", None)
    return "unlogged values" if is_unlogged else None


def recognise(x: Matrix) -> Kind | None:
    """The kind of values, or None if it cannot be told."""
    table = excerpt(x, n_samples=max(4, min(48, 400_000 // x.shape[1])))
    values = _finite(table)
    if _are_counts(values):
        return linear_kind(table) if _has_long_tail(values) and _vary_less_than_reads(table) else "counts"
    if np.abs(values).max(initial=0) <= LOG_CEILING:
        return None if _are_ratios(values) or _has_towering_top(values) else _kind_of_small(table)
    if not _has_long_tail(values):
        return None
    if values.min() < 0 or _are_floored(values):
        return "intensity"
    totals = np.nansum(table, axis=1)
    if per_million(totals):
        return "abundance"
    positive = values[values > 0]
    if np.mean(positive == np.rint(positive)) > 0.25:  # estimates are whole wherever no read is ambiguous
        return "counts"
    mean = table.mean(axis=0)
    weak = table[:, (mean > 0.2) & (mean < 5)]
    if weak.shape[1] >= _FEW_GENES and len(table) > 1:
        return "counts" if _vary_as_reads(weak) and np.mean(positive < 0.5) < 0.1 else linear_kind(table)
    # Estimated counts without their weak genes still sum to more than abundances, and reach lower than arrays do.
    low, high = np.quantile(totals, [0.1, 0.9])
    like_counts = high > _MOST_ABUNDANCE and values.min() < np.median(values) / 30
    if high <= (1.1 if like_counts else 1.5) * low:
        return linear_kind(table)
    if x.shape[1] < PANEL_GENES:  # depth, or genes that move together
        return None
    return "abundance" if linear_kind(table) == "abundance" else "uneven"


def look_like_cycles(table: Floats) -> bool:
    """Whether values in the range of logs are qPCR's Ct: a panel at 20 to 38, whose high values are the noisy ones.

    Logged protein intensities lie there too, but their low values are the noisy ones.
    """
    values = _finite(table)
    if table.shape[1] > _MOST_ASSAYS or values.size == 0 or values.min() < 5 or not 20 < np.median(values) < 38:
        return False
    table = table[:, np.isfinite(table).sum(axis=0) > 1]
    if table.shape[1] < _FEW_GENES:
        return False
    mean, sd = np.nanmean(table, axis=0), np.nanstd(table, axis=0)
    late = mean > np.median(mean)
    return bool(late.any() and np.median(sd[late]) > 1.25 * np.median(sd[~late]))


def have_zeros_for_gaps(table: Floats) -> bool:
    """Whether log values hold zeros far below all others, where log(x + 1) would lead down to them."""
    values = _finite(table)
    others = values[values != 0]
    return bool(100 <= others.size < values.size and others.min() > _GAP_ABOVE_ZERO)


def linear_kind(table: Floats) -> Literal["abundance", "intensity"]:
    """Which kind of unlogged values an excerpt holds: abundances reach down to zero, and not below."""
    values = _finite(table)
    if values.min(initial=0) < 0:
        return "intensity"
    near_zero = np.mean(values < 0.5) > 0.01 and not _are_ratios(values)
    return "abundance" if near_zero or per_million(np.nansum(table, axis=1)) else "intensity"


def _kind_of_small(table: Floats) -> Kind | None:
    """Values within the range of logs are unlogged if a gene's SD grows with its mean, as in a panel of weak FPKMs.

    On arrays and after a VST it grows too, from the floor to the middle of the range, but the highest genes are steady.
    """
    table = table[:, np.isfinite(table).all(axis=0)]
    if len(table) < 2 or table.min(initial=0) < 0:
        return "log"
    mean, sd = table.mean(axis=0), table.std(axis=0)
    usable = (mean > 1) & (sd > 0)  # below 1, log(x + 1) is nearly x
    if usable.sum() < _FEW_GENES:
        return "log"
    mean, sd = mean[usable], sd[usable]
    low, middle, high = np.quantile(mean, [0.1, 0.5, 0.9])
    top = mean >= high
    if high < _ARRAY_CEILING and np.median(sd[top] / mean[top]) < _STEADY_SHARE:
        return "log"
    evidence = _evidence_of_growth(mean, sd)
    is_deep_log = high < _ARRAY_CEILING and np.median(sd[top]) < _STEADY_SD  # a few genes have over 2^17 reads
    is_beyond_arrays = table.max() > _ARRAY_CEILING and high > 2.2 * low and not is_deep_log
    is_wide = high > 3 * low
    reaches_zero = np.mean(table < 0.3) > 0.01  # an array's background does not
    if evidence > _DECISIVE and (is_beyond_arrays or (is_wide and reaches_zero)):
        return linear_kind(table)
    upper = mean >= middle
    grows_to_the_top = is_wide and min(evidence, _evidence_of_growth(mean[upper], sd[upper])) > _DECISIVE
    return None if grows_to_the_top or (is_beyond_arrays and evidence > 0) else "log"


def _evidence_of_growth(mean: Floats, sd: Floats) -> float:
    """The log likelihood ratio for a slope of log SD on log mean of 0.8, as in real FPKMs, against one of 0."""
    x, y = np.log(mean) - np.log(mean).mean(), np.log(sd) - np.log(sd).mean()
    if x @ x == 0:
        return 0.0
    flat, growing, best = (np.sum((y - slope * x) ** 2) for slope in (0, 0.8, x @ y / (x @ x)))
    return float((flat - growing) / 2 / max(best / (len(x) - 2), 1e-12))


def _vary_less_than_reads(table: Floats) -> bool:
    """Whole numbers whose weaker genes have under half of a Poisson count's variance were rounded, not counted."""
    table = table[:, np.isfinite(table).all(axis=0)]
    mean = table.mean(axis=0)
    seen = mean > 1
    if len(table) < 4 or seen.sum() < PANEL_GENES:
        return False
    tercile = float(np.quantile(mean[seen], 1 / 3))
    is_weak = seen & (mean <= tercile)
    weaker = table[:, is_weak]
    return bool(0 < np.median(weaker.var(axis=0, ddof=1) / weaker.mean(axis=0)) < 0.4)


def _finite(table: Floats) -> Floats:
    return table[np.isfinite(table)]


def _are_counts(values: Floats) -> bool:
    """Whole and not negative, and not log values (small, yet never 0) or floored intensities that were rounded."""
    if values.size == 0 or values.min() < 0 or (values != np.rint(values)).any():
        return False
    if values.min() >= 10 and _are_floored(values) and _has_long_tail(values):
        return False
    return bool(values.max() > LOG_CEILING or (values.min() == 0 and values.max() > 2))


def _has_long_tail(values: Floats) -> bool:
    """Leaving aside the zeros of unexpressed genes, and a repeated maximum, which may be a code such as 999."""
    is_top = values == values.max()
    values = values[(values != 0) & ~(is_top & (is_top.sum() > 1))]
    if values.max(initial=0) <= LOG_CEILING:
        return False
    low, middle, high = np.quantile(values, [0.01, 0.5, 0.99])
    return bool(high - middle > 2 * (middle - low) and high > LOG_CEILING / 2)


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


def per_million(totals: Floats) -> bool:
    return bool(np.all(np.abs(totals / 1e6 - 1) < 0.02))


def _vary_as_reads(weak: Floats) -> bool:
    """Whether weak genes have about a Poisson count's variance and zeros, or more. Rescaled, they have far less."""
    mean = weak.mean(axis=0)
    noise = np.median(weak.var(axis=0, ddof=1) / mean)
    return bool(noise > 0.6 and np.median(np.mean(weak < 0.1, axis=1)) > 0.5 * np.exp(-mean).mean())
