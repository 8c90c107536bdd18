"""Fill missing values from a low-rank fit: iterative PCA, with each component shrunk by its share of noise."""

from dataclasses import replace
from functools import partial

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.blocks import Tile
from expr_pca.core.svd.centred import Centred
from expr_pca.core.types import Floats
from expr_pca.messages import log

#: The rank of the fit. It does not follow the number of components asked for, so neither do they.
_RANK = 20
_ROUNDS = 200
#: For a large Dask matrix, which each round reads twice.
_LAZY_ROUNDS = 10
#: Stop once a round moves the filled values by this fraction of the noise.
_SETTLED = 0.02
#: Each round, the weakest component that may enter the fill is this much weaker.
_EASING = 0.4


def filled(matrix: Centred, n_missing: int) -> Centred:
    """The same matrix, with a fill for its gaps. It must be shifted by the means of its known values."""
    n, n_genes = matrix.shape
    short, long = min(n - 1, n_genes), max(n - 1, n_genes)
    rank = max(min(_RANK, short // 2), 1)
    known_share = 1 - n_missing / (n * n_genes)
    known_squares = matrix.squares
    large = blocks.is_lazy(matrix.x) and n * n_genes > 2**26
    fill = np.zeros((n, 1)), np.zeros((n_genes, 1))
    loadings = np.random.default_rng(0).standard_normal((n_genes, rank))
    for done in range(1, (_LAZY_ROUNDS if large else _ROUNDS) + 1):
        matrix = replace(matrix, fill=fill)
        # One step of subspace iteration a round: the components and the fill converge together.
        scores, squares = blocks.per_sample(partial(_scores, replace(matrix, x=None), loadings), matrix.x, cells=2**19)
        left = np.linalg.qr(np.column_stack([np.ones(n), scores]))[0]  # the first column carries the gene means
        right = matrix.uncentred_across("samples", left)
        strength, turn = np.linalg.eigh(right[:, 1:].T @ right[:, 1:])
        unexplained = max(squares.sum() - np.vdot(right, right), 0) / known_share
        noise_edge = unexplained / max(short - rank, 1) * (1 + np.sqrt(short / long)) ** 2
        strength = np.maximum(strength, 1e-16 * known_squares)
        left[:, 1:], right[:, 1:] = left[:, 1:] @ turn, right[:, 1:] @ turn
        loadings = right[:, 1:] / np.sqrt(strength)
        # Weak components are let in round by round: at first they would only fit the errors of the fill, and keep them.
        held_back = strength[-1] * _EASING**done
        left[:, 1:] *= np.maximum(1 - max(noise_edge, held_back) / strength, 0)
        moved, fill = _distance(fill, (left, right)), (left, right)
        if large:
            log.info("PCA: filling missing values, round %d of at most %d", done, _LAZY_ROUNDS)
        if done > 2 and moved <= _SETTLED**2 * unexplained + 1e-14 * known_squares:
            break
    matrix = replace(matrix, fill=fill)
    sums, squares = blocks.per_gene(partial(_moments, replace(matrix, x=None)), matrix.x)
    return replace(matrix, offset=sums / n, squares=float(squares.sum() - sums @ sums / n))


def _scores(matrix: Centred, loadings: Floats, tile: Tile) -> tuple[Floats, Floats]:
    values = matrix.values(tile)
    return values @ loadings[tile.cols], np.einsum("ij,ij->i", values, values)


def _moments(matrix: Centred, tile: Tile) -> tuple[Floats, Floats]:
    values = matrix.values(tile)
    return values.sum(axis=0), np.einsum("ij,ij->j", values, values)


def _distance(a: tuple[Floats, Floats], b: tuple[Floats, Floats]) -> float:
    """The sum of squared differences between two factored matrices."""

    def inner(p: tuple[Floats, Floats], q: tuple[Floats, Floats]) -> float:
        return float(np.vdot(p[0].T @ q[0], p[1].T @ q[1]))

    return inner(a, a) - 2 * inner(a, b) + inner(b, b)
