"""Parallel analysis: the variance that the first component reaches when genes are unrelated."""

from functools import partial

import numpy as np

from expr_pca.core import parallel
from expr_pca.core.svd.centred import Centred
from expr_pca.core.types import Floats

#: The 95% point of the Tracy–Widom law for real matrices.
_TRACY_WIDOM = 0.9793
_LEVEL = 0.05


def noise_floor(gene_variances: Floats, df: float) -> float:
    """What the largest component's variance exceeds in at most 5% of studies of independent genes with these variances.

    It is the upper edge of the Marchenko–Pastur law for unequal variances, plus its Tracy–Widom fluctuation. `df` is
    the divisor of the variances: n − 1, or the residual df after a model. With few samples or genes it errs high.
    """
    largest = float(gene_variances.max())
    if largest <= 0:
        return 0.0
    relative = gene_variances / largest
    low, high = 0.0, 1.0
    for _ in range(24):  # the edge is the minimum over c of (1 + Σ odds / df) / c, where Σ odds² = df
        c = (low + high) / 2
        odds = relative * c / (1 - relative * c)
        low, high = (c, high) if odds @ odds < df else (low, c)
    edge = (1 + odds.sum() / df) / c
    fluctuation = np.cbrt((1 + odds**2 @ odds / df) / df**2) / c
    return largest * float(edge + _TRACY_WIDOM * fluctuation)


def permuted_floor(values: Floats, n_permutations: int, seed: int) -> float:
    """The same by shuffling each gene of a centred matrix on its own; it takes 19 permutations or more."""
    seeds = np.random.SeedSequence(seed).spawn(n_permutations)
    with parallel.threads(n_permutations) as ordered_map:
        tops = np.sort(list(ordered_map(partial(_shuffled_top, np.asfortranarray(values)), seeds)))
    return float(tops[-int(_LEVEL * (n_permutations + 1))])


def _shuffled_top(values: Floats, seed: np.random.SeedSequence) -> float:
    shuffled = Centred(np.random.default_rng(seed).permuted(values, axis=0), np.zeros(values.shape[1]), 0)
    return np.linalg.eigvalsh(shuffled.gram(shuffled.short_side))[-1] / (len(values) - 1)
