"""Find samples whose values are on another scale than the rest, as when two studies are pasted together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from expr_pca.core.blocks import Tile, per_sample, take_genes
from expr_pca.core.normalize.levels import is_panel, row_quantiles
from expr_pca.core.types import Floats, Mask, Matrix
from expr_pca.core.values import LOG_CEILING

_GENES = 500
#: Two log scales: the highest values are this many times apart, and the ranges this many. log2 over log10 is 3.3.
_HEIGHT_GAP, _RANGE_GAP = 2.0, 1.5
#: ln beside log2 is only 1.44 times lower, as a shallow library may be; but its top values also lie that much closer.
_BASE_GAP = 1.3
#: The samples of each base vary too, so less than that lies between the two sets.
_LEAST_GAP = 1.15
#: A tenth of a sample's log2 expression levels lie above this; of log-ratios, even shifted ones, far fewer.
_LEVELS = 3.5
#: Counts are this many times higher than the TPM or FPKM beside them, and estimated counts are not.
_UNIT_GAP = 4


@dataclass(frozen=True, eq=False)
class Shapes:
    """Each sample's distribution, from some of the genes."""

    #: The 10%, 90% and 99% quantiles, and the maximum.
    low: Floats
    high: Floats
    higher: Floats
    top: Floats
    #: The median and the 90% quantile of the positive values.
    positive_middle: Floats
    positive_high: Floats
    #: The shares of the values that are positive and negative, and of the positive ones that are about whole.
    positive: Floats
    negative: Floats
    whole: Floats

    @classmethod
    def of(cls, x: Matrix) -> Self:
        def kernel(tile: Tile) -> tuple[Floats, ...]:
            values = tile.values
            positives = np.where((values > 0) & np.isfinite(values), values, np.nan)
            n_positive = np.count_nonzero(values > 0, axis=1)
            n_whole = np.count_nonzero(np.abs(positives - np.rint(positives)) < 0.05, axis=1)
            return (
                *row_quantiles(values, [0.1, 0.9, 0.99, 1]).T,
                *row_quantiles(positives, [0.5, 0.9]).T,
                n_positive / values.shape[1],
                np.mean(values < 0, axis=1),
                n_whole / np.maximum(n_positive, 1),
            )

        some = take_genes(x, np.arange(0, x.shape[1], max(x.shape[1] // _GENES, 1)))
        return cls(*per_sample(kernel, some, whole=True))


def logged_among_unlogged(shapes: Shapes) -> Mask | None:
    """The samples that are on a log scale, if the others are not.

    A small library has small values too, but they are whole, fewer genes have any, and their tail is as long.
    """
    unlogged = shapes.top > LOG_CEILING
    if not unlogged.any():
        return None
    tail = shapes.positive_high / shapes.positive_middle
    has_short_tail = 1.5 * tail < np.median(tail[unlogged])
    is_signed = (shapes.negative > 0.1) & (np.median(shapes.negative[unlogged]) == 0)
    sees_as_many = shapes.positive + shapes.negative > 0.5 * np.median(shapes.positive[unlogged])
    is_small = ~unlogged & (3 * shapes.positive_high < np.median(shapes.positive_high[unlogged]))
    logged = is_small & (has_short_tail | is_signed) & sees_as_many & (shapes.whole < 0.5)
    if not logged.any():
        return None
    return is_small if logged.sum() > is_small.sum() / 2 else logged


def abundances_among_counts(shapes: Shapes) -> Mask | None:
    """The samples that hold fractions, as TPM and FPKM are, if others hold much larger counts."""
    counts = shapes.whole == 1
    others = (shapes.whole < 0.5) & (shapes.positive > 0)
    if min(counts.sum(), others.sum()) < 2:
        return None
    is_apart = np.median(shapes.positive_middle[counts]) > _UNIT_GAP * np.median(shapes.positive_middle[others])
    return others if is_apart else None


def on_smaller_log_scale(x: Matrix, shapes: Shapes) -> Mask | None:
    """The samples of a narrower scale (ln, log10, z-scores, log-ratios), if the others hold log expression levels.

    One such sample is a failed one, and is left to the sample checks.
    """
    usable = shapes.high > 0
    heights = np.sort(shapes.high[usable])
    if is_panel(x) or len(heights) < 4:
        return None
    gaps = heights[2:-1] / heights[1:-2]
    if gaps.max() < _LEAST_GAP:
        return None
    larger = shapes.high >= heights[2 + gaps.argmax()]
    smaller = usable & ~larger
    if np.median(shapes.negative[larger]) >= 0.25:  # log-ratios differ in range with the treatment
        return None

    def exceeds(measure: Floats, times: float) -> bool:
        return bool(np.median(measure[larger]) > times * np.median(measure[smaller]))

    may_be_shallow = np.median(shapes.low[smaller]) == 0  # in log(x + 1), fewer reads narrow the range too
    is_much_narrower = gaps.max() >= _HEIGHT_GAP and exceeds(shapes.high - shapes.low, _RANGE_GAP)
    measures = shapes.high, shapes.higher - shapes.high, shapes.top - shapes.higher
    has_other_base = np.median(shapes.high[larger]) > _LEVELS and all(exceeds(each, _BASE_GAP) for each in measures)
    return smaller if (is_much_narrower and not may_be_shallow) or has_other_base else None
