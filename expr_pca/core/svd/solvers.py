"""The three routes to the leading singular vectors, and the choice among them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.blocks import Axis
from expr_pca.core.svd import krylov
from expr_pca.core.svd.centred import Centred
from expr_pca.core.svd.eigen import leading_eigen
from expr_pca.core.svd.result import TOLERANCE
from expr_pca.core.types import Floats
from expr_pca.messages import InputError, log

SOLVERS = ("auto", "gram", "qr", "krylov")
#: The longest side whose Gram matrix is built: in memory, and for a Dask matrix.
GRAM_LIMIT = 5_000
_LAZY_GRAM_LIMIT = 2_048
#: The largest Dask matrix that is worth gathering across its chunks.
_GATHER_CELLS = 2**26
#: The most components of a matrix too large for a Gram matrix.
_KRYLOV_LIMIT = 500


@dataclass(frozen=True, eq=False)
class Solution:
    """X ≈ scores · loadingsᵀ, with any signs and perhaps some null components at the end."""

    scores: Floats
    loadings: Floats
    singular: Floats
    #: s² for as many components as were seen.
    spectrum: Floats
    residual: Floats
    solver: str
    #: X Xᵀ, if it was built.
    sample_gram: Floats | None = None


def fits_gram(matrix: Centred) -> bool:
    short, size = min(matrix.shape), matrix.shape[0] * matrix.shape[1]
    if not blocks.is_lazy(matrix.x):
        return short <= GRAM_LIMIT
    return short <= _LAZY_GRAM_LIMIT and (matrix.is_whole(matrix.short_side) or size <= _GATHER_CELLS)


def solve(matrix: Centred, k: int, *, solver: str, max_passes: int, null: float) -> Solution:
    """The `k` leading components. Singular values under `null` need no accuracy."""
    short, width = min(matrix.shape), krylov.block_size(k)
    if fits_gram(matrix):
        if solver == "qr":
            return _by_qr(matrix, k)
        if solver == "krylov" and 4 * width <= short:  # else the basis would span the whole side
            return _by_krylov(matrix, k, max_passes)
        # The Gram matrix costs as much as this many passes; enough of them converge if the components stand out.
        passes = short // (3 * (width + 8))
        if solver == "auto" and passes >= 10 and not blocks.is_lazy(matrix.x):
            attempt = _by_krylov(matrix, k, passes, give_up=True)
            if attempt.residual.max() <= TOLERANCE:
                return attempt
        return _by_gram(matrix, k, null)
    size = f"A matrix of {matrix.shape[0]:,} samples × {matrix.shape[1]:,} genes is too large for"
    if solver in ("gram", "qr"):
        raise InputError(f"{size} the {solver!r} solver. Leave the choice of solver open.")
    if k > (most := min(_KRYLOV_LIMIT, short // 5)):
        raise InputError(f"{size} {k:,} components. Ask for at most {most}.")
    return _by_krylov(matrix, k, max_passes)


def _by_gram(matrix: Centred, k: int, null: float) -> Solution:
    side = matrix.short_side
    gram = matrix.gram(side)
    values, vectors = leading_eigen(gram, k)
    solution = _completed(matrix, side, vectors, values, np.zeros(k), "gram")
    # Squaring buries small components in rounding. Those that the data itself shows to be null do not matter.
    if ((solution.residual > TOLERANCE / 10) & (solution.singular > null)).any():
        del solution
        solution = _by_qr(matrix, k)
    return replace(solution, sample_gram=gram if side == "samples" else None)


def _by_qr(matrix: Centred, k: int) -> Solution:
    side = matrix.short_side
    _, singular, vectors = np.linalg.svd(matrix.triangle(side))
    solution = _completed(matrix, side, vectors[:k].T, singular**2, np.zeros(k), "qr")
    return replace(solution, residual=np.sqrt(solution.residual * np.finfo(float).eps))


def _by_krylov(matrix: Centred, k: int, max_passes: int, *, give_up: bool = False) -> Solution:
    side = _krylov_side(matrix, k)
    estimates = krylov.lanczos(partial(matrix.gram_times, side), matrix.length(side), k, _rough(matrix, side))
    previous = np.full(k, np.inf)
    for done, ritz in enumerate(estimates, start=1):
        excess = ritz.residual / np.maximum(0.9 * TOLERANCE * ritz.values, 10 * matrix.rounding)
        if blocks.is_lazy(matrix.x) or not fits_gram(matrix):
            log.info("PCA: pass %d of at most %d; %d of %d components converged", done, max_passes, sum(excess <= 1), k)
        worst = excess.max()
        hopeless = give_up and done >= 4 and np.log(worst) > max_passes * np.log(previous.max() / worst)
        if worst <= 1 or done >= max_passes or hopeless:
            break
        if 2 * done >= max_passes and not _any_will_converge(previous, excess, max_passes - done):
            break
        previous = excess
    vectors, values, residual = ritz.vectors, ritz.values, ritz.residual
    del ritz, estimates  # the basis
    solution = _completed(matrix, side, vectors, values, residual, "krylov")
    if side == "samples" and worst > 1 and not give_up:
        # Even for approximate components, the scores must be X V and uncorrelated.
        left, singular, turn = np.linalg.svd(matrix.across("genes", solution.loadings), full_matrices=False)
        solution = replace(solution, scores=left * singular, loadings=solution.loadings @ turn.T, singular=singular)
    # The Gram operator cannot tell a component this small from none.
    return replace(solution, singular=np.where(values > 100 * matrix.rounding, solution.singular, 0))


def _any_will_converge(previous: Floats, excess: Floats, passes: int) -> bool:
    """Whether a further component reaches the tolerance in so many passes, at its latest rate. Noise does not."""
    left = excess > 1
    return bool((np.log(excess[left]) <= passes * np.log(np.maximum(previous[left], 1) / excess[left])).any())


def _rough(matrix: Centred, side: Axis) -> krylov.Operator | None:
    """The samples' Gram operator over a tenth of the genes, if they are in memory and many."""
    few = matrix.shape[1] // 10
    if side == "genes" or blocks.is_lazy(matrix.x) or few < 500:
        return None
    return partial(replace(matrix, x=matrix.x[:, :few], offset=matrix.offset[:few]).gram_times, side)


def _krylov_side(matrix: Centred, k: int) -> Axis:
    """The short side, unless only the other needs one reading a pass, not two, and its basis is small enough."""
    other: Axis = "genes" if matrix.short_side == "samples" else "samples"
    fits = 3 * krylov.block_size(k) * matrix.length(other) <= krylov.BASIS_CELLS
    return other if fits and matrix.is_whole(other) and not matrix.is_whole(matrix.short_side) else matrix.short_side


def _completed(matrix: Centred, side: Axis, vectors: Floats, values: Floats, residual: Floats, solver: str) -> Solution:
    """Carry one side's vectors through the data. Their lengths there are better singular values than √values."""
    other = matrix.across(side, vectors)
    squares = np.maximum(np.einsum("ij,ij->j", other, other), 1e-300)
    singular = np.sqrt(squares)
    if side == "samples":
        other /= singular
    scores, loadings = (vectors * singular, other) if side == "samples" else (other, vectors)
    relative = (residual + matrix.rounding) / np.maximum(squares, matrix.rounding * 1e-32)
    return Solution(scores, loadings, singular, np.maximum(values, 0), relative, solver)
