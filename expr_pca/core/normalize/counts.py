"""Filter counts and turn them into log counts per million (Chen, Lun and Smyth 2016)."""

import numpy as np

from expr_pca.core.blocks import Tile, per_gene, per_sample, transform
from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.types import Floats, Mask, Matrix

_MIN_COUNT = 10
_MIN_TOTAL = 15
_PRIOR_COUNT = 2.0
_ROUNDING = 1e-14
#: A set of samples smaller than this share of a study is not taken for a group unless it is named as one.
_LEAST_SHARE = 0.05


def sample_totals(counts: Matrix) -> tuple[Floats, Floats]:
    """Each sample's sum, and how many of its values are negative."""
    return per_sample(lambda tile: (tile.values.sum(axis=1), np.count_nonzero(tile.values < 0, axis=1)), counts)


def assumed_group_size(n_samples: int) -> float:
    """The smallest group to filter for where none is known: 3 samples or 5% of them, whichever is more."""
    return min(max(3, _LEAST_SHARE * n_samples), n_samples)


def least_nuisance_size(n_samples: int) -> float:
    """How far terms that are not compared may lower the group size: to 2 samples or 5% of them, whichever is more."""
    return max(2, _LEAST_SHARE * n_samples)


def design_group_size(design: Floats) -> float:
    """The inverse of the largest leverage, which in a one-way layout is the size of the smallest group."""
    leverage = np.sum(orthonormal(design) ** 2, axis=1)
    return round(float(1 / leverage.max()), 9)  # so that a group of 3 does not ask for 3.000000000001 samples


def samples_needed(group_size: float) -> float:
    """In how many samples a gene must be seen: all of a group of up to 10, and 70% of any more."""
    return min(group_size, 10 + 0.7 * (group_size - 10)) - _ROUNDING


def expressed(counts: Matrix, sizes: Floats, group_size: float) -> Mask:
    """edgeR's filterByExpr: 10 reads (at the median depth) in about a group's worth of samples, and 15 in all."""
    cutoff = _MIN_COUNT * (sizes / np.median(sizes)) * (1 - _ROUNDING)

    def kernel(tile: Tile) -> tuple[np.ndarray, Floats]:
        return (tile.values >= cutoff[tile.rows, None]).sum(axis=0), tile.values.sum(axis=0)

    seen, reads = per_gene(kernel, counts)
    return (seen >= samples_needed(group_size)) & (reads >= _MIN_TOTAL - _ROUNDING)


def log_cpm(counts: Matrix, sizes: Floats) -> Matrix:
    """edgeR's cpm(log=TRUE) for effective library `sizes`. The prior count grows with a library's size."""
    prior = _PRIOR_COUNT * sizes / sizes.mean()
    offset = np.log2(1e6 / (sizes + 2 * prior))

    def kernel(tile: Tile) -> Floats:
        out = tile.values + prior[tile.rows, None]
        np.log2(out, out=out)
        out += offset[tile.rows, None]
        return out

    return transform(kernel, counts)
