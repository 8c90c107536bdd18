"""Samples of one subject or family, which share many small peculiarities whatever else sets them apart."""

from dataclasses import dataclass

import numpy as np

from expr_pca.core.samples.outliers import MAD_TO_SD
from expr_pca.core.svd.eigen import leading_eigen
from expr_pca.core.types import Floats

#: At most this many components, and a quarter of all, are cut down to the size of the next.
_MOST_CAPPED = 15
#: A related pair is this many robust SDs more alike than the usual pair, and this many more than either is to a third
#: sample. In seven real sets of unrelated samples, no pair reached 7.5.
_ALIKE, _APART = 8.0, 4.0
#: With fewer samples, the pairs are too few to tell what is usual.
LEAST_SAMPLES = 12


@dataclass(frozen=True)
class Related:
    first: int
    second: int
    #: In robust SDs over all pairs.
    similarity: float


def similarity(gram: Floats) -> Floats:
    """Samples × samples correlations as robust z-scores, with −inf on the diagonal.

    The largest components are cut down first. They are groups, batches and RNA quality, which unrelated samples share.
    """
    n = len(gram)
    k = int(np.clip(n // 4, 1, _MOST_CAPPED))
    values, vectors = leading_eigen(gram, k)
    capped = gram - (vectors * (values[:k] - values[k])) @ vectors.T
    lengths = np.sqrt(np.maximum(np.diagonal(capped), 1e-300))
    capped /= lengths * lengths[:, None]
    pairs = capped[np.triu_indices(n, 1)]
    middle = np.median(pairs)
    scores = (capped - middle) / max(MAD_TO_SD * np.median(np.abs(pairs - middle)), 1e-12)
    np.fill_diagonal(scores, -np.inf)
    return scores


def find_related(scores: Floats) -> list[Related]:
    """Pairs that are each other's best match in `similarity`, by far."""
    best, (second, first) = scores.argmax(axis=1), np.partition(scores, -2, axis=1)[:, -2:].T
    clear = (first >= _ALIKE) & (first - second >= _APART)
    index = np.arange(len(scores))
    mutual = clear & clear[best] & (best[best] == index) & (index < best)
    return [Related(int(i), int(best[i]), float(first[i])) for i in np.flatnonzero(mutual)]
