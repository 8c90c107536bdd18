"""Removal of unwanted variation, by control genes (Risso et al. 2014) or replicates (Molania et al. 2019)."""

from dataclasses import dataclass

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.groups import Groups
from expr_pca.core.linear.fit import least_squares
from expr_pca.core.svd.eigen import leading_eigen, signs
from expr_pca.core.types import Floats, Ints, Matrix

#: A component with under this share of the uncentred sum of squares is rounding error.
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Ruv:
    """A sample's factors are its values, less `centre`, times `weights`."""

    #: Per gene: the mean of the samples that were learned from.
    centre: Floats
    #: Genes × k; 0 but for the control genes that have no gaps.
    weights: Floats
    #: Genes × k: what a unit of each factor adds to the gene, if replicates tell that. NaN for a gene with gaps.
    loadings: Floats | None

    @property
    def k(self) -> int:
        return self.weights.shape[1]

    def factors(self, x: Matrix) -> Floats:
        """Samples × k, for these samples or new ones."""
        used = np.flatnonzero(self.weights.any(axis=1))
        weights, centre = self.weights[used], self.centre[used]

        def project(tile: blocks.Tile) -> Floats:
            deviations = tile.values - centre[tile.cols]
            return np.where(np.isfinite(deviations), deviations, 0) @ weights[tile.cols]

        return blocks.per_sample(project, x if len(used) == x.shape[1] else blocks.take_genes(x, used))

    def effects(self, x: Matrix, factors: Floats, protected: Floats) -> Floats:
        """Genes × k. Without replicates they are fitted to the samples, beside the `protected` columns."""
        if self.loadings is not None:
            return self.loadings
        design = np.hstack([protected, factors])
        return least_squares(x, design).contrasts(np.eye(design.shape[1])[:, protected.shape[1] :])[0]


def replicate_df(sets: Ints) -> int:
    """How many differences there are between replicates: the most factors that they can give."""
    return len(sets) - len(np.unique(sets))


def learn(x: Matrix, k: int, controls: Ints | None, sets: Ints | None) -> Ruv:
    """At most k factors, from the `controls` (None: all genes) and each sample's set of replicates, if there are any.

    With controls alone, the factors are their leading components (RUVg). With replicates, the patterns of unwanted
    variation are the leading components of the differences between replicates, and a sample's factors are the
    regression of its controls on those (RUV-III; RUVs). A gene with a missing value is no control.
    """
    n, n_genes = x.shape
    chosen = np.arange(n_genes) if controls is None else controls
    if sets is None:
        values = blocks.take_genes(x, chosen)
        vectors, sizes = _leading(values, np.zeros(n, dtype=np.intp), k)
        means, patterns = _means_and_patterns(values, vectors)
        complete = np.isfinite(means)
        centre, weights = np.zeros(n_genes), np.zeros((n_genes, len(sizes)))
        centre[chosen[complete]], weights[chosen[complete]] = means[complete], patterns[complete] / sizes
        return Ruv(centre, weights * signs(weights), None)
    vectors, _ = _leading(x, sets, k)
    means, loadings = _means_and_patterns(x, vectors)
    loadings = loadings * signs(np.nan_to_num(loadings))
    used = chosen[np.isfinite(means[chosen])]
    weights = np.zeros(loadings.shape)
    weights[used] = loadings[used] @ np.linalg.pinv(loadings[used].T @ loadings[used], hermitian=True)
    return Ruv(np.where(np.isfinite(means), means, 0), weights, loadings)


def _leading(x: Matrix, sets: Ints, k: int) -> tuple[Floats, Floats]:
    """Samples × k leading components of what varies within the sets, and their sums of squares."""
    _, codes, counts = np.unique(sets, return_inverse=True, return_counts=True)
    rows = np.flatnonzero(counts[codes] > 1)
    groups = Groups(np.unique(sets[rows], return_inverse=True)[1])

    def cross_products(tile: blocks.Tile) -> Floats:
        values = tile.values if len(rows) == len(sets) else tile.values[rows]
        with np.errstate(invalid="ignore"):
            gram = values @ values.T
        if np.isfinite(gram).all():
            return gram
        values = values[:, np.isfinite(values).all(axis=0)]
        return values @ values.T

    gram = blocks.total(cross_products, x, split="genes", whole=True, cells=4 * blocks.TILE_CELLS)
    sizes, within = leading_eigen(groups.less_means(groups.less_means(gram).T), min(k, len(rows)))
    real = np.flatnonzero(sizes[:k] > _ROUNDING * np.trace(gram))
    vectors = np.zeros((len(sets), len(real)))
    vectors[rows] = groups.less_means(within[:, real])
    return vectors, sizes[real]


def _means_and_patterns(x: Matrix, vectors: Floats) -> tuple[Floats, Floats]:
    """Each gene's mean, and genes × k of its products with the vectors. A gap spoils only what it enters."""
    used = vectors.any(axis=1)
    columns = np.column_stack([np.full(len(vectors), 1 / len(vectors)), vectors])

    def products(tile: blocks.Tile) -> Floats:
        with np.errstate(invalid="ignore"):
            sums = tile.values.T @ columns[tile.rows]
            if not np.isfinite(sums).all():
                sums[:, 1:] = tile.values[used[tile.rows]].T @ vectors[tile.rows][used[tile.rows]]
        return np.where(np.isfinite(sums), sums, np.nan)

    sums = blocks.per_gene(products, x)
    return sums[:, 0], sums[:, 1:]
