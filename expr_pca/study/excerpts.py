"""A part of a matrix, in memory, for a check that has no need of all of it."""

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.types import Floats, Ints, Matrix


def spaced(n: int, at_most: int) -> Ints:
    """Evenly spaced positions among n."""
    return np.linspace(0, n - 1, min(n, at_most)).round().astype(np.intp)


def excerpt(x: Matrix, samples: Ints, genes: Ints) -> np.ndarray:
    """Some samples and genes, each in order, with infinite values made missing."""
    if len(samples) == x.shape[0] and isinstance(x, np.ndarray):
        values = x if len(genes) == x.shape[1] else blocks.take_genes(x, genes)
    else:

        def pick(tile: blocks.Tile) -> Floats:
            rows = samples[(samples >= tile.rows.start) & (samples < tile.rows.stop)] - tile.rows.start
            inside = (genes >= tile.cols.start) & (genes < tile.cols.stop)
            picked = np.zeros((len(rows), len(genes)))  # the chunks of a lazy matrix add up
            picked[:, inside] = tile.values[np.ix_(rows, genes[inside] - tile.cols.start)]
            return picked

        values = blocks.per_sample(pick, x)
    return np.where(infinite, np.nan, values) if (infinite := np.isinf(values)).any() else values
