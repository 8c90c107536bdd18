"""Samples of one subject or family, which share many small peculiarities whatever else sets them apart."""

from dataclasses import dataclass

import numpy as np

from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.samples.outliers import MAD_TO_SD
from expr_pca.core.svd.eigen import leading_eigen
from expr_pca.core.types import Floats, Ints

#: At most this many components, and a quarter of all, are cut down to the size of the next.
_MOST_CAPPED = 15
#: A related pair is this many robust SDs more alike than the usual pair, and this many more than either is to a third
#: sample. In seven real sets of unrelated samples, no pair reached 7.5.
_ALIKE, _APART = 8.0, 4.0
#: With fewer samples, the pairs are too few to tell what is usual; with more, too many to compare quickly.
LEAST_SAMPLES, MOST_SAMPLES = 12, 2000
#: In fewer genes, samples match by chance.
LEAST_GENES = 200


@dataclass(frozen=True)
class Related:
    first: int
    second: int
    #: In robust SDs over all pairs.
    similarity: float
    #: Whether the first matches no other sample of the subject that it is recorded for, though most samples do.
    stray: bool


def similarity(gram: Floats, scores: Floats | None = None) -> Floats:
    """Samples × samples correlations as robust z-scores, with −inf on the diagonal.

    The largest components are cut down first. They are groups, batches and RNA quality, which unrelated samples share.
    Given the `scores` of a PCA, they are sought among those, which is quicker.
    """
    n = len(gram)
    k = int(np.clip(n // 4, 1, _MOST_CAPPED))
    if scores is None or (axes := orthonormal(scores)).shape[1] <= k:
        values, vectors = leading_eigen(gram, k)
    else:
        values, vectors = leading_eigen(axes.T @ gram @ axes, k)
        vectors = axes @ vectors
    capped = gram - (vectors * (values[:k] - values[k])) @ vectors.T
    lengths = np.sqrt(np.maximum(np.diagonal(capped), 1e-300))
    capped /= lengths * lengths[:, None]
    some = capped[:: max(n // 300, 1), :: max(n // 300, 1)]
    pairs = some[np.triu_indices(len(some), 1)]
    middle = np.median(pairs)
    capped -= middle
    capped /= max(MAD_TO_SD * np.median(np.abs(pairs - middle)), 1e-12)
    np.fill_diagonal(capped, -np.inf)
    return capped


def find_related(scores: Floats, subjects: Ints) -> list[Related]:
    """For each two subjects that match in `similarity` far better than either does a third, their closest samples."""
    together = subjects == subjects[:, None]
    own, others = np.where(together, scores, -np.inf).max(axis=1), np.where(together, -np.inf, scores)
    best, first = others.argmax(axis=1), others.max(axis=1)
    second = np.where(together[best], -np.inf, others).max(axis=1)
    clear = (first >= _ALIKE) & (first >= second + _APART)
    repeated = np.isfinite(own)
    stray = repeated & (first >= own + _ALIKE) & (2 * np.sum(own > first) > repeated.sum())
    found: dict[frozenset[int], Related] = {}
    for i in sorted(np.flatnonzero(clear & (clear[best] | stray)).tolist(), key=lambda i: (not stray[i], -first[i])):
        pair = Related(i, int(best[i]), float(first[i]), bool(stray[i]))
        found.setdefault(frozenset(subjects[[i, best[i]]].tolist()), pair)
    return list(found.values())
