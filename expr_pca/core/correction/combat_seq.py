"""ComBat-seq: move counts to their quantile in a batch-free distribution (Zhang, Parmigiani and Johnson 2020)."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.correction import negative_binomial as nb
from expr_pca.core.correction.removal import Removal
from expr_pca.core.linear.basis import Basis
from expr_pca.core.types import Floats, Ints, Mask, Matrix

#: A count above this quantile is an outlier, and stays as it is.
_OUTLIER = 1 - 1e-4
#: A batch effect whose standard error (natural log) exceeds this rests on zeros alone, and could be any size.
_UNDETERMINED = 10.0
#: No count may grow to more than this many times the largest that its gene had.
_MAX_GROWTH = 10
#: Means are held within this factor of 1, so that their quantiles are whole numbers in floating point.
_MEAN_RANGE = 1e12
#: The arrays of a tile's size that mapping and fitting hold, and the cells that a gene's search for a dispersion takes.
_MAPPING_ARRAYS, _FITTING_ARRAYS, _SEARCH_CELLS = 8, 2, 40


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
            log_mean = design @ self.coefficients[tile.cols].T + np.log(sizes)[:, None]
            left = np.isnan(shift[:, 0])
            rows, genes = np.nonzero((y > 1) & ~left)  # 0 and 1 stay as they are
            below = nb.cdf(y[rows, genes] - 1, _mean(log_mean[rows, genes]), dispersion[genes, batch[rows]])
            usual = below <= _OUTLIER
            rows, genes, below = rows[usual], genes[usual], below[usual]
            free_mean = _mean(log_mean[rows, genes] - shift[genes, batch[rows]])
            adjusted = y.copy()
            adjusted[rows, genes] = 1 + nb.quantile(below, free_mean, dispersion.mean(axis=1)[genes])
            left |= adjusted.max(axis=0) > _MAX_GROWTH * y.max(axis=0)
            out[:, tile.cols] = np.where(left, y, adjusted)
            return left

        return out, blocks.per_gene(adjust, counts, cells=blocks.tile_cells(counts.shape, _MAPPING_ARRAYS))


def _mean(log_mean: Floats) -> Floats:
    return np.exp(log_mean.clip(-np.log(_MEAN_RANGE), np.log(_MEAN_RANGE)))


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
    seen = np.asarray((reads > 0).all(axis=1))  # a batch with no reads of a gene has no distribution to map from
    batches = [
        _Batch.of(counts, np.flatnonzero(members), np.where(seen, batch_reads, 0), removal.protected, offset)
        for members, batch_reads in zip(removal.unwanted.T, reads.T, strict=True)
    ]
    fit = partial(_fit_tile, removal, nb.Model(removal.basis.q, offset), batches, seen)
    n_genes = blocks.tile_cells(counts.shape, _FITTING_ARRAYS) // max(
        len(sizes), _SEARCH_CELLS, removal.basis.rank**2 // 4
    )
    return CombatSeq(*blocks.per_gene(fit, counts, cells=n_genes * len(sizes)))


@dataclass(frozen=True, eq=False)
class _Batch:
    """How one batch's dispersions are estimated.

    As in sva, a batch too small or too uniform to fit all the protected columns gets one dispersion for all genes,
    estimated without those columns.
    """

    rows: Ints
    common: float
    model: nb.Model | None

    @classmethod
    def of(cls, counts: Matrix, rows: Ints, reads: Floats, protected: Floats, offset: Floats) -> Self:
        basis = Basis.of(protected[rows])
        fits_all = len(rows) > basis.rank == protected.shape[1]
        model = nb.Model(basis.q if fits_all else np.ones((len(rows), 1)), offset[rows])
        common = model.common_dispersion(np.rint(blocks.dense(counts[:, nb.representative(reads)][rows])))
        return cls(rows, common, model if fits_all else None)

    def dispersions(self, counts: Floats) -> Floats:
        if self.model is None:
            return np.full(counts.shape[1], self.common)
        return self.model.gene_dispersions(counts[self.rows], self.common)


def _fit_tile(
    removal: Removal, model: nb.Model, batches: list[_Batch], seen: Mask, tile: blocks.Tile
) -> tuple[Floats, ...]:
    n_batches, fitted = len(batches), seen[tile.cols]
    y = np.rint(tile.values[:, fitted])
    dispersion = np.array([batch.dispersions(y) for batch in batches])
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
