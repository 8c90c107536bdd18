"""Fit a mixed model to every gene, starting from its least-squares fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.linear.fit import LinearFit
from expr_pca.core.mixed.absorbed import AbsorbedModels, Layout
from expr_pca.core.mixed.rotated import RotatedModels, Rotation
from expr_pca.core.mixed.search import maximise
from expr_pca.core.mixed.terms import Parameters, RandomTerm
from expr_pca.core.types import Floats, Mask, Matrix

#: The rotation decomposes a groups × groups matrix. Past this many groups, absorbing them is quicker.
_MAX_ROTATED = 2000
#: The cells in each working array of a stack of genes.
_STACK_CELLS = 2**18
#: A gene is on the boundary if a step past it would lower its deviance by more than this.
_BOUNDARY = 1e-6
#: Under this share of its total, a sum of squares is rounding error.
_EXACT = 1e-12


class Variances(NamedTuple):
    """Each gene's variance parameters, and how well they are known. NaN for a gene that has no fit."""

    #: Genes × parameters, for weights scaled to a mean of 1; and that mean.
    roots: Floats
    mean_weight: Floats
    #: σ², and the number of values less the rank of the design.
    residual: Floats
    df: Floats
    #: −2 × the restricted log likelihood, for the design's orthonormal basis.
    criterion: Floats
    #: The change in the estimate of log σ² for a unit of each ratio, and half the covariance of the ratios.
    residual_slopes: Floats
    uncertainty: Floats
    #: The change in the ratios if variances could be negative: 0 away from the boundary.
    overshoot: Floats
    #: Whether a search was made and failed.
    failed: Mask


@dataclass(frozen=True, eq=False, repr=False)
class MixedFit:
    """Every gene's mixed model."""

    #: The fit without the random terms. It gives the basis, and says what each gene can estimate.
    linear: LinearFit
    terms: tuple[RandomTerm, ...]
    #: Genes × rank.
    effects: Floats
    variances: Variances
    #: From some genes and rank × k directions to genes × (1 + parameters) × k × k: the unscaled covariance of the
    #: effects along them, then its derivative in each ratio.
    covariances: Callable[[slice, Floats], Floats]

    def term_covariances(self) -> list[Floats]:
        """For each term, the genes × width × width covariance of a group's coefficients on its columns."""
        parameters, found = Parameters(self.terms), self.variances
        standard = parameters.matrices(parameters.ratios(found.roots) * (found.residual / found.mean_weight)[:, None])
        return [t.to_standard @ matrices @ t.to_standard.T for t, matrices in zip(self.terms, standard, strict=True)]

    def criterion(self) -> Floats:
        """The REML criterion as lme4 states it, for a design of full rank."""
        return self.variances.criterion + 2 * np.log(np.linalg.svdvals(self.linear.basis.coordinates)).sum()


def mixed_model(
    y: Matrix,
    linear: LinearFit,
    terms: Sequence[RandomTerm],
    *,
    weights: Matrix | None = None,
    uninformative: Matrix | None = None,
) -> MixedFit:
    """Add random terms to `linear`, the least-squares fit of y (samples × genes) under these weights.

    Values where `uninformative` is 1 count towards the effects, but not towards the variances.
    """
    parameters, (n, rank) = Parameters(terms), linear.basis.q.shape
    sample_weights = np.ones(n) if linear.sample_weights is None else linear.sample_weights
    if uninformative is None and _can_rotate(linear, terms):
        rotation = Rotation.of(terms[0], linear.basis.q, sample_weights)
        kernel = partial(_fit_rotated, rotation, parameters, linear, sample_weights)
        shift, *found = blocks.per_gene(kernel, y, whole=True, cells=2 * _STACK_CELLS)
        covariances = partial(_rotated_covariances, rotation, Variances(*found).roots)
    else:
        layout = Layout.of(terms, rank)
        kernel = partial(_fit_absorbed, layout, parameters, linear, sample_weights, weights is not None)
        matrices = [matrix for matrix in (y, weights, uninformative) if matrix is not None]
        cells = n * (_STACK_CELLS // max(layout.cells_per_gene(rank), n))
        shift, packed, *found = blocks.per_gene(kernel, *matrices, whole=True, cells=max(cells, 1))
        covariances = partial(_stored_covariances, packed)
    return MixedFit(linear, tuple(terms), linear.effects + shift, Variances(*found), covariances)


def covariance_bytes(linear: LinearFit, terms: Sequence[RandomTerm]) -> int:
    """The memory in which a mixed fit would keep the genes' covariances."""
    n_genes, rank = linear.effects.shape
    return 0 if _can_rotate(linear, terms) else 8 * n_genes * (1 + Parameters(terms).size) * rank * (rank + 1) // 2


def _can_rotate(linear: LinearFit, terms: Sequence[RandomTerm]) -> bool:
    return linear.is_even and len(terms) == terms[0].width == 1 and terms[0].groups.size <= _MAX_ROTATED


def _fit_rotated(
    rotation: Rotation, parameters: Parameters, linear: LinearFit, w: Floats, tile: blocks.Tile
) -> tuple[np.ndarray, ...]:
    models = RotatedModels(rotation, linear.residuals(tile), linear.rss[tile.cols], linear.df[tile.cols])
    found = _variances(models, parameters, models.rss > 0)
    found = found._replace(mean_weight=found.mean_weight * w.mean(), criterion=found.criterion - np.log(w).sum())
    return models.effects(found.roots), *found


def _fit_absorbed(
    layout: Layout,
    parameters: Parameters,
    linear: LinearFit,
    sample_weights: Floats,
    is_weighted: bool,
    tile: blocks.Tile,
    *more: Floats,
) -> tuple[np.ndarray, ...]:
    q, residuals = linear.basis.q, linear.residuals(tile)
    w = np.isfinite(residuals) * sample_weights[:, None]
    if is_weighted:
        w *= more[0]
    residuals[w == 0] = 0
    mean_weight = w.sum(axis=0) / np.maximum(np.count_nonzero(w, axis=0), 1)
    w /= np.where(mean_weight > 0, mean_weight, 1)
    informative = models = AbsorbedModels(layout, q, residuals, w)
    if len(more) > is_weighted and more[-1].any():
        w = w * (more[-1] == 0)
        informative = AbsorbedModels(layout, q, residuals, w)
    varies = (linear.rss[tile.cols] > 0) & (informative.rss > _EXACT * models.rss)
    found = _variances(informative, parameters, varies & (informative.df > 0))
    shift, covariances = models.estimates(np.nan_to_num(found.roots))
    shift[np.isnan(found.residual)] = np.nan
    mean_weight[np.isnan(found.residual)] = np.nan
    criterion = found.criterion - np.log(np.where(w > 0, w, 1)).sum(axis=0)
    found = found._replace(mean_weight=mean_weight, residual=found.residual * mean_weight, criterion=criterion)
    rows, columns = np.triu_indices(q.shape[1])
    return shift, covariances[:, :, rows, columns] / mean_weight[:, None, None], *found


def _variances(models: AbsorbedModels | RotatedModels, parameters: Parameters, wanted: Mask) -> Variances:
    genes, n, size = np.flatnonzero(wanted), len(wanted), parameters.size
    shapes = [(n, size), n, n, n, n, (n, size), (n, size, size), (n, size)]
    found = Variances._make([*(np.full(shape, np.nan) for shape in shapes), wanted.copy()])
    if not len(genes):
        return found
    with np.errstate(all="ignore"):  # a trial step may go where the likelihood is lost in rounding; it is not taken
        optimum = maximise(models, parameters, genes)
    kept = np.flatnonzero(optimum.converged)
    genes, point = genes[kept], optimum.point.take(kept)
    overshoot, hessian = point.scoring_step(), point.hessian
    # On the boundary the likelihood has no peak whose curvature could be measured, so its expectation stands in.
    inside = (-np.vecdot(overshoot, point.gradient) < _BOUNDARY) & (np.linalg.eigvalsh(hessian)[:, 0] > 0)
    found.roots[genes], found.mean_weight[genes], found.failed[genes] = optimum.roots[kept], 1, False
    found.residual[genes], found.df[genes] = point.rss / point.df, point.df
    found.criterion[genes] = point.deviance + point.df * (1 + np.log(2 * np.pi / point.df))
    found.residual_slopes[genes] = -point.traces / point.df[:, None]
    found.uncertainty[genes] = point.inverse(np.where(inside[:, None, None], hessian, point.information))
    found.overshoot[genes] = np.where(inside[:, None], 0, overshoot)
    return found


def _rotated_covariances(rotation: Rotation, roots: Floats, genes: slice, directions: Floats) -> Floats:
    return rotation.covariances(roots[genes], directions)


def _stored_covariances(packed: Floats, genes: slice, directions: Floats) -> Floats:
    """From the upper triangles, which is all that a fit keeps."""
    rows, columns = np.triu_indices(len(directions))
    if directions.shape[1] == 1:  # one product, with no need to unpack them
        weights = directions[rows] * directions[columns] * np.where(rows == columns, 1, 2)[:, None]
        return (packed[genes] @ weights)[..., None]
    entry = np.empty((len(directions),) * 2, dtype=np.intp)
    entry[rows, columns] = entry[columns, rows] = np.arange(len(rows))
    return directions.T @ packed[genes][:, :, entry] @ directions
