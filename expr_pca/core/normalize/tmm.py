"""The trimmed mean of M values (Robinson and Oshlack 2010)."""

import numpy as np

from expr_pca.core.blocks import Tile, dense, per_sample
from expr_pca.core.types import Floats, Mask, Matrix

_TRIM_M = 0.3
_TRIM_A = 0.05


def tmm(counts: Matrix, sizes: Floats) -> Floats:
    """Each sample's normalisation factor, for counts without all-zero genes. Their geometric mean is 1."""
    index = _reference(counts, sizes)
    reference = dense(counts[index : index + 1])[0]
    seen = reference > 0
    share = reference[seen] / sizes[index]
    log_share, variance = np.log2(share), 1 / reference[seen] - 1 / sizes[index]

    def log_factor(sample: Floats, size: float) -> float:
        sample = sample[seen]
        both = np.flatnonzero(sample)
        sample = sample[both]
        own_share = sample / size
        m = np.log2(own_share / share[both])
        kept = np.flatnonzero(_middle(m, _TRIM_M) & _middle(np.log2(own_share) + log_share[both], _TRIM_A))
        if kept.size == 0 or np.abs(m).max() < 1e-6:
            return 0.0
        weights = 1 / (1 / sample[kept] - 1 / size + variance[both[kept]])
        return float(weights @ m[kept] / weights.sum())

    def kernel(tile: Tile) -> Floats:
        return np.array([log_factor(*pair) for pair in zip(tile.values, sizes[tile.rows], strict=True)])

    logs = per_sample(kernel, counts, whole=True)
    return np.exp2(logs - logs.mean())


def _reference(counts: Matrix, sizes: Floats) -> int:
    """The sample whose upper quartile is most typical; in very sparse data, the one with most genes well covered."""
    below, fraction = divmod(0.75 * (counts.shape[1] - 1), 1)
    around = [int(below), min(int(below) + 1, counts.shape[1] - 1)]

    def upper_quartile(tile: Tile) -> Floats:
        return np.sort(tile.values, axis=1)[:, around] @ np.array([1 - fraction, fraction])

    quartiles = per_sample(upper_quartile, counts, whole=True) / sizes
    if np.median(quartiles) == 0:
        return int(np.argmax(per_sample(lambda tile: np.sqrt(tile.values).sum(axis=1), counts)))
    return int(np.argmin(np.abs(quartiles - quartiles.mean())))


def _middle(values: Floats, trim: float) -> Mask:
    """The values left when a share is trimmed from each end. Ties stay or go together, by their mean rank."""
    n = len(values)
    if n == 0:
        return np.zeros(0, dtype=bool)
    ordered = np.sort(values)
    first = int(n * trim)  # ranks count from 0
    ends = ordered[[first, n - 1 - first]]
    mean_rank = (ordered.searchsorted(ends, "left") + ordered.searchsorted(ends, "right") - 1) / 2
    above = values >= ends[0] if mean_rank[0] >= first else values > ends[0]
    below = values <= ends[1] if mean_rank[1] <= n - 1 - first else values < ends[1]
    return above & below
