"""Samples of different studies that are too alike to be different specimens."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from expr_pca.core.types import Floats

#: As they stand, two copies are at most this share as far apart as close neighbours within either study are.
_COPY = 0.3
#: Taking out each study's means blurs a sample by one part in its study's size: fewer samples than this are too few.
_LEAST_SAMPLES = 6
#: The patterns of a pair correlate this well, and this many times as well as either does with any other sample's.
_LEAST_LIKENESS, _STANDS_OUT = 0.5, 2.0
#: What the other samples of both studies leave unexplained of each: as a share of what they leave of a typical sample;
#: or, in case most samples are shared, of what its own study leaves of its most ordinary samples.
_BELOW_OTHERS, _BELOW_OWN_STUDY = 0.7, 0.3
#: Added to the eigenvalues, as a share of their median, so that near copies are not blown up.
_RIDGE = 0.02
#: With fewer genes than this for each sample, any sample is a combination of the others.
_GENES_PER_SAMPLE = 2

#: A sample's study and its place in that, by position.
type Sample = tuple[int, int]


def shared_specimens(studies: list[Floats]) -> Iterator[tuple[Sample, Sample]]:
    """Compare complete samples × genes matrices of the same genes. Samples of one study are never compared."""
    prepared = [_Study(x) for x in studies]
    for (i, a), (j, b) in combinations(enumerate(prepared), 2):
        for row, column in sorted(_copies(a, b) | _same_patterns(a, b)):
            yield (i, row), (j, column)


@dataclass(frozen=True, eq=False)
class _Study:
    x: Floats

    @cached_property
    def levelled(self) -> Floats:
        return self.x - self.x.mean(axis=1, keepdims=True)

    @cached_property
    def close(self) -> float:
        """The squared distance between close neighbours; infinite for a lone sample."""
        distances = _squared_distances(self.levelled, self.levelled)
        np.fill_diagonal(distances, np.inf)
        return float(np.quantile(distances.min(axis=1), 0.25, method="higher"))

    @cached_property
    def z(self) -> Floats:
        """Without the genes' means, and with the genes on one scale."""
        z = self.levelled - self.levelled.mean(axis=0)
        variance = np.mean(z**2, axis=0)
        return z / np.sqrt(variance + np.median(variance) / 4 + 1e-12)

    @cached_property
    def gram(self) -> Floats:
        return self.z @ self.z.T

    @cached_property
    def whitener(self) -> Floats:
        """Times `z`, it gives what is peculiar to each sample, at unit length. A group's pattern is spread thinly."""
        sizes, vectors = _spectrum(self.gram, 1)
        root = (vectors / np.sqrt(sizes)) @ vectors.T
        return root / np.sqrt(np.vecdot(root @ self.gram, root) + 1e-12)[:, None]


def _squared_distances(a: Floats, b: Floats) -> Floats:
    return np.vecdot(a, a)[:, None] + np.vecdot(b, b) - 2 * a @ b.T


def _copies(a: _Study, b: _Study) -> set[tuple[int, int]]:
    usual = min(a.close, b.close)
    if not np.isfinite(usual):
        return set()
    rounding = 1e-9 * np.mean(np.vecdot(a.levelled, a.levelled))
    pairs = np.argwhere(_squared_distances(a.levelled, b.levelled) <= max(_COPY**2 * usual, rounding))
    return {(int(row), int(column)) for row, column in pairs}


def _same_patterns(a: _Study, b: _Study) -> set[tuple[int, int]]:
    """Pairs whose patterns match, and that predict each other better than replicates could."""
    n, m = len(a.x), len(b.x)
    if min(n, m) < _LEAST_SAMPLES or a.x.shape[1] < _GENES_PER_SAMPLE * (n + m):
        return set()
    across = a.z @ b.z.T
    likeness = a.whitener @ across @ b.whitener.T
    pairs = [
        (int(row), int(column))
        for row, column in np.argwhere(likeness >= _LEAST_LIKENESS)
        if likeness[row, column]
        >= _STANDS_OUT * max(np.delete(likeness[row], column).max(), np.delete(likeness[:, column], row).max())
    ]
    if not pairs:
        return set()
    left = np.split(_unexplained(np.block([[a.gram, across], [across.T, b.gram]]), 2), [n])
    limits = [
        max(_BELOW_OTHERS * np.median(joint), _BELOW_OWN_STUDY * np.quantile(_unexplained(study.gram, 1), 0.25))
        for joint, study in zip(left, (a, b), strict=True)
    ]
    return {(row, column) for row, column in pairs if left[0][row] <= limits[0] and left[1][column] <= limits[1]}


def _spectrum(gram: Floats, n_means: int) -> tuple[Floats, Floats]:
    """Without the directions of the studies' means, which were taken out."""
    sizes, vectors = np.linalg.eigh(gram)
    sizes = np.maximum(sizes[n_means:], 0)
    return sizes + _RIDGE * np.median(sizes) + 1e-9, vectors[:, n_means:]


def _unexplained(gram: Floats, n_means: int) -> Floats:
    """Each sample's residual sum of squares when it is regressed on all the others."""
    sizes, vectors = _spectrum(gram, n_means)
    return 1 / (vectors**2 @ (1 / sizes))
