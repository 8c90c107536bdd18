"""Relative log expression: how each sample departs from the genes' medians."""

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.types import Floats, Matrix

#: The ends of a box's whiskers, its edges and its middle.
QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def rle_quantiles(x: Matrix) -> Floats:
    """Samples × `QUANTILES` of the differences between a sample's values and each gene's median."""
    medians = blocks.per_gene(lambda tile: _quantiles(tile.values.T, np.array([0.5]))[:, 0], x, whole=True)
    return blocks.per_sample(lambda tile: _quantiles(tile.values - medians, QUANTILES), x, whole=True)


def _quantiles(rows: Floats, levels: Floats) -> Floats:
    """As np.nanquantile along each row, which would loop over the rows."""
    ordered = np.sort(rows, axis=1)  # NaN goes last
    last = np.maximum(np.count_nonzero(~np.isnan(rows), axis=1) - 1, 0)
    position = last[:, None] * levels
    below, above = (np.take_along_axis(ordered, to(position).astype(np.intp), axis=1) for to in (np.floor, np.ceil))
    return below + (above - below) * (position % 1)
