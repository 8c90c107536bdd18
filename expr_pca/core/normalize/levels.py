"""Whether log-scale samples lie at one level, and how to bring them there."""

from dataclasses import dataclass

import numpy as np

from expr_pca.core.blocks import Tile, per_sample, take_genes, transform
from expr_pca.core.types import Floats, Ints, Matrix
from expr_pca.core.values import PANEL_GENES, excerpt

#: The offsets' SD over the noise's, above which samples were never put on one scale. It is 0.00-0.31 in six
#: normalised array studies, and 0.6-1.5 in seven of nine sets of log2(count + 1).
_UNEVEN = 0.5
#: Genes enough to judge by; the offsets that are applied come from all.
_JUDGED_GENES = 2000
#: A least value that this share of the values have is a floor, not a measurement.
_PILE = 0.01
_ENOUGH_TO_SPARE_ONE = 5
_MAD_TO_SD = 1.4826


@dataclass(frozen=True, eq=False)
class Levels:
    """How far the samples lie from each other as a whole."""

    #: Each sample's median deviation from the genes' medians, about their mean.
    offsets: Floats
    #: The SD of the shifts of whole samples, over the robust SD of what is left.
    unevenness: float

    @property
    def are_uneven(self) -> bool:
        return self.unevenness > _UNEVEN


def levels(x: Matrix, n_genes: int | None = _JUDGED_GENES) -> Levels:
    """Measured on the better-expressed half of about `n_genes`, or of all.

    A change of scale moves both a sample's commonest deviation and its distribution. An effect on many genes leaves
    the first where it was. Another tissue may not, but other genes then take their place, which keeps the second.
    """
    if n_genes and x.shape[1] > n_genes:
        x = take_genes(x, np.arange(0, x.shape[1], x.shape[1] // n_genes))
    table = excerpt(x)
    genes = _informative(table)
    if len(genes) == 0 or x.shape[0] < 2:
        return Levels(np.zeros(x.shape[0]), 0.0)
    share = len(genes) / np.isfinite(table).any(axis=0).sum()
    table = table[:, genes]
    typical = _median((table - _median(table - _median(table.T))[:, None]).T)  # of samples that are roughly level

    def kernel(tile: Tile) -> tuple[Floats, ...]:
        deviations = tile.values[:, genes] - typical
        offset = _median(deviations)
        height = row_quantiles(tile.values, [1 - share / 2])[:, 0]
        return offset, _mode(deviations), height, _median(np.abs(deviations - offset[:, None]))

    offsets, modes, heights, noise = per_sample(kernel, x, whole=True)
    known = np.isfinite(offsets)
    shared = _shared_sd(modes[known], heights[known])
    offsets = np.where(known, offsets - offsets[known].mean(), 0)
    return Levels(offsets, float(shared / max(_MAD_TO_SD * np.median(noise[known]), 1e-9)))


def _shared_sd(a: Floats, b: Floats) -> float:
    """The SD of what two measures have in common, without the sample that adds most: normalised studies have the odd
    poor array too, and a lone sample makes no gene significant."""
    if len(a) >= _ENOUGH_TO_SPARE_ONE:
        others = np.arange(len(a)) != np.argmax((a - a.mean()) * (b - b.mean()))
        a, b = a[others], b[others]
    return float(np.sqrt(max((a - a.mean()) @ (b - b.mean()) / max(len(a) - 1, 1), 0)))


def is_panel(x: Matrix) -> bool:
    """So few genes were chosen for a reason, and may all move together."""
    return x.shape[1] < PANEL_GENES


def level(x: Matrix, base: float = 2.0) -> tuple[Matrix, Floats]:
    """The samples at one level, and the offsets that were taken off.

    Values at a floor stay there, or genes that are off would differ by the offsets. A floor of 0 is that of
    log(x + 1), whose x is scaled.
    """
    floor = floor_of(excerpt(x))
    if floor != 0:
        offsets = levels(x, None).offsets

        def shifted(tile: Tile) -> Floats:
            moved = tile.values - offsets[tile.rows, None]
            return moved if floor is None else np.where(tile.values <= floor, floor, np.maximum(moved, floor))

        return transform(shifted, x), offsets
    nats = np.log(base)

    def without_one(tile: Tile) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(np.expm1(tile.values * nats)) / nats

    def scaled(tile: Tile) -> Floats:
        return np.log1p(np.expm1(np.maximum(tile.values, 0) * nats) / base ** offsets[tile.rows, None]) / nats

    offsets = levels(transform(without_one, x), None).offsets
    return transform(scaled, x), offsets


def row_quantiles(values: Floats, shares: list[float]) -> Floats:
    """Rows × shares, of each row's finite values; NaN if it has none. Many times quicker than np.nanquantile."""
    finite = np.isfinite(values)
    ordered = np.sort(values if finite.all() else np.where(finite, values, np.nan), axis=1)  # NaN sorts last
    ranks = np.maximum(finite.sum(axis=1, keepdims=True) - 1, 0) * np.array(shares)
    below, above = (np.take_along_axis(ordered, end(ranks).astype(np.intp), axis=1) for end in (np.floor, np.ceil))
    return below + (ranks % 1) * (above - below)


def _median(values: Floats) -> Floats:
    return row_quantiles(values, [0.5])[:, 0]


def _mode(values: Floats) -> Floats:
    """Each row's densest place: the middle of the shortest interval that holds a third of its finite values."""
    ordered = np.sort(np.where(np.isfinite(values), values, np.nan), axis=1)
    modes = np.full(len(values), np.nan)
    for i, n in enumerate(np.isfinite(ordered).sum(axis=1)):
        if n:
            starts, ends = ordered[i, : n - n // 3], ordered[i, n // 3 : n]
            modes[i] = ordered[i, np.argmin(ends - starts) + n // 6]
    return modes


def _informative(table: Floats) -> Ints:
    """The better-expressed half of the genes that are not at a floor; of log-ratios, which have no such half, all."""
    floor = floor_of(table)
    low, middle, high = row_quantiles(table.T, [0.25, 0.5, 0.75]).T
    genes = np.flatnonzero(middle > (-np.inf if floor is None else floor))
    if len(genes) == 0:
        return genes
    are_ratios = abs(np.median(middle[genes])) < np.std(middle[genes]) < np.median(high[genes] - low[genes])
    return genes if are_ratios else genes[middle[genes] >= np.median(middle[genes])]


def floor_of(table: Floats) -> float | None:
    """The least value, if many are piled up at it."""
    values = table[np.isfinite(table)]
    if values.size == 0:
        return None
    piled = np.count_nonzero(values == values.min())
    return float(values.min()) if piled > max(_PILE * values.size, 1) else None
