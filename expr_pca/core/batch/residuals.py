"""Compress the genes' residuals into a narrow matrix with the same inner products between samples."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.batch.anova import Submodel
from expr_pca.core.types import Floats, Matrix

#: Up to this many samples the inner products are exact.
_EXACT_SAMPLES = 2_000
_SKETCH_COLUMNS = 256


def can_gather(x: Matrix) -> bool:
    """Whether whole genes can be read at little cost: a large lazy matrix is chunked the other way."""
    return not blocks.is_lazy(x) or x.shape[0] * x.shape[1] <= 2**26


def unit_length(model: Submodel) -> Floats:
    """The scale that gives each gene's residuals length 1, or 0 if it has none."""
    return np.divide(1, np.sqrt(model.rss), out=np.zeros(len(model.rss)), where=model.rss > 0)


def compress(x: Matrix, models: Sequence[tuple[Submodel, Floats]], seed: int) -> list[Floats]:
    """For each model and per-gene scale, a samples × k matrix F with FFᵀ = RRᵀ, R being the scaled residuals.

    A missing value has residual 0. With many samples F is a sketch: the genes, with random signs, summed into k
    random bins. That costs a test some power but not its validity, as the bins know nothing of the batches.
    The data is read once.
    """
    n_samples = x.shape[0]
    if n_samples <= _EXACT_SAMPLES and can_gather(x):
        cells = max(blocks.TILE_CELLS, n_samples * min(n_samples, 1024))
        grams = blocks.total(partial(_grams, models), x, split="genes", whole=True, cells=cells)
        return [square_root(gram) for gram in grams]
    sketchers = [(model, sketcher(scale, _SKETCH_COLUMNS, seed)) for model, scale in models]
    sketches = blocks.per_sample(partial(_sketches, sketchers), x, cells=2**20)
    return [sketches[:, i] for i in range(len(models))]


def square_root(gram: Floats) -> Floats:
    """F with FFᵀ = gram, but for a trace of the identity, which favours no arrangement of the samples."""
    return np.asarray(np.linalg.cholesky(gram + np.eye(len(gram)) * (1e-12 * np.trace(gram) or 1e-300)))


def _residuals(model: Submodel, tile: blocks.Tile) -> Floats:
    residuals = model.q[tile.rows] @ model.effects[tile.cols].T
    np.subtract(tile.values, residuals, out=residuals)
    known = np.isfinite(residuals)
    return residuals if known.all() else np.where(known, residuals, 0.0)


def _grams(models: Sequence[tuple[Submodel, Floats]], tile: blocks.Tile) -> Floats:
    """Models × samples × samples."""
    grams = np.empty((len(models), len(tile.values), len(tile.values)))
    for gram, (model, scale) in zip(grams, models, strict=True):
        residuals = _residuals(model, tile)
        residuals *= scale[tile.cols]
        np.matmul(residuals, residuals.T, out=gram)
    return grams


def sketcher(scale: Floats, n_bins: int, seed: int) -> Any:
    """A sparse columns × bins matrix that scales each column and adds it, with a random sign, to a random bin."""
    from scipy.sparse import csr_array

    rng, n = np.random.default_rng(seed), len(scale)
    return csr_array((scale * rng.choice([-1.0, 1.0], n), rng.permutation(n) % n_bins, np.arange(n + 1)), (n, n_bins))


def _sketches(sketchers: Sequence[tuple[Submodel, Any]], tile: blocks.Tile) -> Floats:
    """Samples × models × bins."""
    return np.stack([_residuals(model, tile) @ into[tile.cols] for model, into in sketchers], axis=1)
