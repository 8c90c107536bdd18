"""Lanes of one library: samples whose counts differ by the noise of counting, and by next to nothing else."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from expr_pca.core import blocks
from expr_pca.core.samples.duplicates import linked
from expr_pca.core.samples.neighbours import Geometry
from expr_pca.core.samples.space import SketchSpace
from expr_pca.core.types import Floats, Ints, Matrix
from expr_pca.core.values import excerpt

#: Lanes vary by less than this coefficient of variation beyond Poisson noise. In three real studies each lane was
#: within 0.015 of another; the closest of 191 biological replicates, two yeast cultures, were 0.028 apart.
_LANE_VARIATION = 0.02
#: A pair must also lie this many standard errors below the variation of very homogeneous biological replicates.
#: Libraries too shallow to tell cannot.
_DEVIATIONS, _REPLICATE_VARIATION = 3.5, 0.04
#: A gene counts for at most this chi-square, since a few have estimated counts that vary far more than reads do.
_CAP = 4.0
#: Below this dispersion, two samples share reads or have been scaled down: adding them up would be wrong.
_LEAST_DISPERSION = 0.7
#: The chi-square approximation needs this binomial variance.
_LEAST_VARIANCE = 2.5
#: The best-expressed genes that are compared, how many of them pick the pairs, and the pairs tried for each sample.
_GENES, _SEARCH_GENES, _TRIED = 2000, 250, 2
#: The most counts held at once, which lowers the number of genes in a very large study.
_CELLS = 2**25
_MEDIAN_CHI_SQUARE = 0.4549


@dataclass(frozen=True, eq=False)
class Lanes:
    #: For each sample, the first sample of its library.
    library: Ints
    #: The typical variance between linked lanes, over that of Poisson noise; NaN if there are none.
    dispersion: float


@dataclass(frozen=True, eq=False)
class _RootShares(SketchSpace):
    """Square roots of the genes' shares, with distances net of Poisson noise, so that shallow lanes are as close."""

    noise: Floats

    def squares(self) -> Floats:
        return super().squares() - self.noise


def find_lanes(counts: Matrix) -> Lanes:
    """Link each sample to the nearest of another library while the two pass for lanes, until no more do."""
    best, library = _best_expressed(counts), np.arange(counts.shape[0])
    dispersions: list[float] = []
    reads = np.maximum(best.sum(axis=1, dtype=np.float64), 1)
    some = best[:, :: max(best.shape[1] // _SEARCH_GENES, 1)]
    roots = np.sqrt(some / reads[:, None])
    space = _RootShares((roots - roots.mean(axis=0)).astype(np.float32), np.count_nonzero(some, axis=1) / (4 * reads))
    geometry = Geometry(space, np.ones(len(library)))
    while True:
        near = geometry.neighbours(library)
        first, rank = np.nonzero(np.isfinite(near.distance[:, :_TRIED]))
        pairs = np.unique(np.sort(np.column_stack([first, near.index[first, rank]])), axis=0)
        dispersion = _dispersion_of_lanes(best, pairs)
        passed = ~np.isnan(dispersion)
        if not passed.any():
            return Lanes(library, float(np.median(dispersions)) if dispersions else np.nan)
        library = linked(library, pairs[passed])
        dispersions += dispersion[passed].tolist()


def _best_expressed(counts: Matrix) -> np.ndarray:
    wanted = min(_GENES, max(_CELLS // counts.shape[0], 2 * _SEARCH_GENES))
    genes = np.sort(np.argsort(-np.nan_to_num(excerpt(counts)).mean(axis=0))[:wanted])
    best = blocks.per_sample(lambda tile: tile.values[:, genes].astype(np.float32), counts, whole=True)
    return np.nan_to_num(best, copy=False, posinf=0).clip(0, out=best)


def _dispersion_of_lanes(counts: np.ndarray, pairs: Ints) -> Floats:
    """Each pair's dispersion if it passes for two lanes, and otherwise NaN."""
    step = max(blocks.TILE_CELLS // counts.shape[1], 1)
    dispersion = np.full(len(pairs), np.nan)
    for start in range(0, len(pairs), step):
        first, second = pairs[start : start + step].T
        dispersion[start : start + step] = _compare(counts[first], counts[second])
    return dispersion


def _compare(first: np.ndarray, second: np.ndarray) -> Floats:
    """An equivalence test for each row. Given their sum, the counts of two lanes are binomial."""
    both = np.maximum(first + second, 1e-6)
    # The first lane's share of the reads, weighted so that a few huge genes do not settle it.
    weights = both / (1 + both * _LANE_VARIATION**2 / 2)
    share = (np.vecdot(weights, first / both) / weights.sum(axis=1))[:, None]
    variance = both * share * (1 - share)
    used = variance >= _LEAST_VARIANCE
    chi_square = (first - share * both) ** 2 / np.maximum(variance, _LEAST_VARIANCE)

    def deviations_below(variation: float) -> Floats:
        # A gene's chi-square would be inflated by this much. The more it is, the more the gene can tell.
        inflation = 1 + 2 * variance * variation**2
        weights = used * (1 - 1 / inflation)
        mean, sd = _capped_moments()
        shortfall = np.vecdot(weights, mean - np.minimum(chi_square / inflation, _CAP))
        return shortfall / (sd * np.maximum(np.linalg.norm(weights, axis=1), 1e-9))

    passed = (deviations_below(_LANE_VARIATION) > 0) & (deviations_below(_REPLICATE_VARIATION) > _DEVIATIONS)
    dispersion = np.full(len(first), np.nan)
    for row in np.flatnonzero(passed):
        dispersion[row] = np.median(chi_square[row, used[row]]) / _MEDIAN_CHI_SQUARE
    return np.where(dispersion >= _LEAST_DISPERSION, dispersion, np.nan)


def _capped_moments() -> tuple[float, float]:
    """The mean and SD of a chi-square on 1 df that is capped at `_CAP`."""
    beyond = special.chdtrc(1, _CAP)
    mean = special.chdtr(3, _CAP) + _CAP * beyond
    square = 3 * special.chdtr(5, _CAP) + _CAP**2 * beyond
    return float(mean), float(np.sqrt(square - mean**2))
