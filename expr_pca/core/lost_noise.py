"""Whether values still have their noise, which every test is measured against.

Measured samples differ in every direction, if only by noise. A reconstruction from a few components has nothing in the
other directions, and a batch correction has nothing, or far too little, in those that separate the batches.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from expr_pca.core.blocks import dense, is_lazy, take_genes
from expr_pca.core.covariate import Covariate
from expr_pca.core.groups import Groups
from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.types import Floats, Ints, Matrix

#: With this many genes for each sample, no direction is short of variance by chance.
_GENES_PER_SAMPLE = 3
#: The samples to look at for empty directions: all of a usual study, and a quarter of a large one.
_SAMPLES, _MOST_SAMPLES = 128, 400
#: A direction is empty if its SD is that of rounding to two decimals, and this small a share of the values' SD.
_ROUNDING, _NEGLIGIBLE = 0.005, 0.04
#: A mean or a mixture of a few samples also leaves a direction empty, but most samples have no part in that.
_MOST_SAMPLES_INVOLVED = 0.7
#: Of the variance in the quietest directions. ComBat leaves 0.05-0.5 of it between strong batches, and the columns of
#: 17 real studies had 1.05 or more.
_TOO_LITTLE = 0.6
_MEDIAN_CHI_SQUARE = 0.455
_MOST_LEVELS, _MOST_SAMPLES_BY_COLUMN, _LEAST_DF = 100, 2000, 4


@dataclass(frozen=True)
class EmptyDirections:
    """Of the directions in which some samples could differ, how many the values have, and how many a model lacks."""

    n_samples: int
    rank: int
    n_lost: int


def empty_directions(y: Matrix, design: Floats) -> EmptyDirections | None:
    """The directions without variance that the design would count as residual degrees of freedom."""
    if is_lazy(y):
        y = y.blocks[0, 0].compute()
    wanted = min(max(_SAMPLES, y.shape[0] // 4), _MOST_SAMPLES, y.shape[0])
    rows = _spaced(y.shape[0], wanted)
    table = _varying_genes(y, rows, max(_GENES_PER_SAMPLE * wanted, 200))
    if table.shape[1] < _GENES_PER_SAMPLE * wanted:
        fewer = _spaced(wanted, table.shape[1] // _GENES_PER_SAMPLE)
        rows, table = rows[fewer], table[fewer]
    if len(rows) < 4:
        return None
    is_whole_study = len(rows) == len(design)
    table = table - table.mean(axis=0)
    gram = table @ table.T / table.shape[1]
    empty = min(_ROUNDING**2, _NEGLIGIBLE**2 * gram.diagonal().mean())
    distinct = _distinct(gram)
    n, rows, gram = len(distinct), rows[distinct], gram[np.ix_(distinct, distinct)]
    gram = gram - gram.mean(axis=0) - gram.mean(axis=1)[:, None] + gram.mean() + 1  # 1: the mean is no lost direction
    if n < 4 or np.linalg.eigvalsh(gram)[0] > empty:
        return None
    variances, directions = np.linalg.eigh(gram)
    lost = directions[:, variances <= empty]
    involvement = np.sum(lost**2, axis=1)
    if np.mean(involvement > 0.02 * involvement.mean()) < _MOST_SAMPLES_INVOLVED:
        return None
    rank = n - 1 - lost.shape[1]
    if is_whole_study:
        lost = _less(lost, orthonormal(design[rows]))
    n_lost = int(np.count_nonzero(np.linalg.svd(lost, compute_uv=False) > 0.1))
    return EmptyDirections(n, rank, n_lost) if n_lost else None


def evened_out(y: Matrix, design: Floats, factors: Sequence[Covariate]) -> list[Covariate]:
    """The factors between whose levels the samples differ far less than noise would make them."""
    n = y.shape[0]
    factors = [factor for factor in factors if factor.known.all() and factor.n_levels <= _MOST_LEVELS]
    if is_lazy(y) or n > _MOST_SAMPLES_BY_COLUMN or not factors:
        return []
    basis = orthonormal(design)
    residuals = _residuals(y, basis, 200)

    def is_evened_out(added: Floats) -> bool:
        df = n - basis.shape[1] - added.shape[1]
        if added.size == 0 or df < _LEAST_DF or _typical_variance(added.T @ residuals) > _TOO_LITTLE:
            return False
        # Beside structure that the design leaves out, noise itself is little: compare with the quietest directions.
        more = _residuals(y, basis, max(8 * n, 1000))
        rest = _less(more, added)
        quietest = np.linalg.eigh(rest @ rest.T)[1][:, -df:][:, : max(df // 4, 1)]
        floor = np.median([_typical_variance(effects[None]) for effects in quietest.T @ rest])
        return bool(floor > 1e-12 and _typical_variance(added.T @ more) < _TOO_LITTLE * floor)

    return [factor for factor in factors if residuals.shape[1] >= 100 and is_evened_out(_added_by(factor, basis))]


def _typical_variance(effects: Floats) -> float:
    """Of directions × genes effects, from their median size, so that the genes with much signal do not decide it."""
    return float(np.median(effects**2)) / _MEDIAN_CHI_SQUARE


def _added_by(factor: Covariate, basis: Floats) -> Floats:
    """Orthonormal directions that a factor adds to a design."""
    indicator = Groups(factor.values).indicator.T.toarray()
    directions, lengths, _ = np.linalg.svd(_less(indicator, basis), full_matrices=False)
    return directions[:, lengths > 1e-6]


def _residuals(y: Matrix, basis: Floats, n_genes: int) -> Floats:
    """Of some genes, each with a mean square of 1."""
    residuals = _less(_varying_genes(y, np.arange(y.shape[0]), n_genes), basis)
    sd = np.sqrt(np.sum(residuals**2, axis=0) / max(len(basis) - basis.shape[1], 1))
    varies = sd > 1e-8
    return residuals[:, varies] / sd[varies]


def _varying_genes(y: Matrix, rows: Ints, n_genes: int) -> Floats:
    """About `n_genes` evenly spaced genes that are complete, and off their least value in most samples."""
    for tried in (n_genes + n_genes // 8, 6 * n_genes):
        table = dense(take_genes(y, _spaced(y.shape[1], tried))[rows])
        usable = np.isfinite(table).all(axis=0) & (np.mean(table == table.min(axis=0), axis=0) <= 0.5)
        if usable.sum() >= n_genes:
            break
    return table[:, usable]


def _distinct(gram: Floats) -> Ints:
    """The samples that are no copy of an earlier one. Copies are a matter for the sample checks."""
    squares = gram.diagonal()
    are_copies = squares + squares[:, None] - 2 * gram <= 1e-12 * squares.mean()
    return np.flatnonzero(~np.tril(are_copies, -1).any(axis=1))


def _less(values: Floats, basis: Floats) -> Floats:
    return values - basis @ (basis.T @ values)


def _spaced(n: int, wanted: int) -> Ints:
    return np.linspace(0, n - 1, min(wanted, n)).round().astype(np.intp)
