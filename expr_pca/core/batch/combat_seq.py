"""ComBat-seq: move counts to their quantile in a batch-free distribution (Zhang, Parmigiani and Johnson 2020)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.batch import negative_binomial as nb
from expr_pca.core.batch.removal import Removal
from expr_pca.core.linear.basis import Basis, orthonormal
from expr_pca.core.types import Floats, Mask, Matrix

#: A count above this quantile is an outlier, and stays as it is.
_OUTLIER = 1 - 1e-4
#: A batch effect whose standard error (natural log) exceeds this rests on zeros alone, and could be any size.
_UNDETERMINED = 10.0
#: No count may grow to more than this many times the largest that its gene had.
_MAX_GROWTH = 100
_TILE_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class CombatSeq:
    """Each gene's negative binomial model. The rows of genes that are to be left alone are NaN."""

    #: Genes × columns of `Removal.design`, on the natural log scale.
    coefficients: Floats
    #: Genes × batches: each batch's distance from their weighted mean, and its dispersion.
    shift: Floats
    dispersion: Floats

    def apply(self, counts: Matrix, design: Floats, sizes: Floats) -> tuple[np.ndarray, Mask]:
        """Adjusted whole counts for samples with these rows of the design, and the genes that were left alone."""
        batch = design[:, -self.shift.shape[1] :].argmax(axis=1)
        out = np.empty(counts.shape, dtype=np.int64)

        def adjust(tile: blocks.Tile) -> Mask:
            y, shift, dispersion = np.rint(tile.values), self.shift[tile.cols], self.dispersion[tile.cols]
            mean = np.exp(design @ self.coefficients[tile.cols].T + np.log(sizes)[:, None])
            left = np.isnan(shift[:, 0])
            rows, genes = np.nonzero((y > 1) & ~left)  # 0 and 1 stay as they are
            below = nb.cdf(y[rows, genes] - 1, mean[rows, genes], dispersion[genes, batch[rows]])
            rows, genes, below = (values[below <= _OUTLIER] for values in (rows, genes, below))
            free_mean = mean[rows, genes] * np.exp(-shift[genes, batch[rows]])
            adjusted = y.copy()
            adjusted[rows, genes] = 1 + nb.quantile(below, free_mean, dispersion.mean(axis=1)[genes])
            left |= adjusted.max(axis=0) > _MAX_GROWTH * y.max(axis=0)
            out[:, tile.cols] = np.where(left, y, adjusted)
            return left

        return out, blocks.per_gene(adjust, counts, cells=_TILE_CELLS)


def library_sizes(counts: Matrix, removal: Removal) -> Floats:
    """Each sample's reads in the genes that every batch has seen."""
    seen = (_batch_reads(counts, removal) > 0).all(axis=1)
    return blocks.per_sample(lambda tile: np.rint(tile.values) @ seen, counts)


def _batch_reads(counts: Matrix, removal: Removal) -> Floats:
    return blocks.per_gene(lambda tile: np.rint(tile.values).T @ removal.unwanted, counts)


def learn(counts: Matrix, removal: Removal, sizes: Floats) -> CombatSeq:
    """Fit the model for one batch factor to counts in memory, with library `sizes` as offsets."""
    offset = np.log(sizes)
    reads = _batch_reads(counts, removal)
    seen = (reads > 0).all(axis=1)  # a batch with no reads of a gene has no distribution to map from
    batches = []
    for batch, members in enumerate(removal.unwanted.T):
        rows = np.flatnonzero(members)
        model = nb.Model(_dispersion_design(removal.protected[rows]), offset[rows])
        sampled = nb.representative(np.where(seen, reads[:, batch], 0))
        batches.append((rows, model, model.common_dispersion(np.rint(blocks.dense(counts[:, sampled][rows])))))
    fit = partial(_fit_tile, removal, nb.Model(removal.basis.q, offset), batches, seen)
    return CombatSeq(*blocks.per_gene(fit, counts, cells=_TILE_CELLS * min(len(batches), 4)))


def _dispersion_design(protected: Floats) -> Floats:
    """As in sva, a batch's dispersion allows for the protected columns only if that batch alone can fit them all."""
    n, p = protected.shape
    return orthonormal(protected) if n > p and Basis.of(protected).rank == p else np.ones((n, 1))


def _fit_tile(
    removal: Removal, model: nb.Model, batches: list[tuple[np.ndarray, nb.Model, float]], seen: Mask, tile: blocks.Tile
) -> tuple[Floats, ...]:
    n_batches, fitted = len(batches), seen[tile.cols]
    y = np.rint(tile.values[:, fitted])
    dispersion = np.array([within.gene_dispersions(y[rows], common) for rows, within, common in batches])
    each = dispersion[removal.remove[0].values]
    effects = model.fit(y, each)
    # Columns × batches: each batch less the mean of all, weighted by their sizes.
    contrasts = np.zeros((removal.design.shape[1], n_batches))
    contrasts[-n_batches:] = np.eye(n_batches) - removal.unwanted.mean(axis=0)[:, None]
    directions = removal.basis.directions(contrasts)
    determined = model.standard_errors(effects, each, directions).max(axis=1) < _UNDETERMINED
    tables = []
    for values in (removal.basis.to_coefficients @ effects, directions.T @ effects, dispersion):
        table = np.full((len(fitted), len(values)), np.nan)
        table[np.flatnonzero(fitted)[determined]] = values.T[determined]
        tables.append(table)
    return tuple(tables)
