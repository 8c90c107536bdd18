"""From a matrix to its PCA: choose the genes, centre, fill, solve, fix the signs."""

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.svd import missing, solvers
from expr_pca.core.svd.centred import Centred
from expr_pca.core.svd.eigen import signs
from expr_pca.core.svd.result import Pca
from expr_pca.core.svd.survey import Survey, survey
from expr_pca.core.types import Floats, Mask, Matrix
from expr_pca.messages import InputError

DEFAULT_PASSES = 16


def decompose(
    x: Matrix,
    n_comps: int,
    *,
    scale: bool = False,
    n_top_genes: int | None = None,
    solver: str = "auto",
    max_passes: int = DEFAULT_PASSES,
    genes: Survey | None = None,
) -> tuple[Pca, Floats | None]:
    """The PCA of finite or missing values, and the samples' Gram matrix if the solver built it.

    It has `n_comps` components, or as many as are not null. `genes` is the survey of `x`, if already made.
    """
    genes = genes or survey(x)
    n = x.shape[0]
    used = chosen_genes(genes, n_top_genes)
    spread = np.ones(len(used))
    if scale:
        spread[used] = np.sqrt(genes.squares[used] / (genes.count[used] - 1))
    matrix = centre(x, genes, used, spread if scale else None)
    # Below this, a singular value is the rounding of the data itself.
    size = np.sqrt(matrix.squares + (genes.count * (genes.mean / spread) ** 2)[used].sum())
    null = max(1e-11 * np.sqrt(matrix.squares), 64 * np.finfo(float).eps * size)
    rank = min(n - 1, int(used.sum()))
    found = solvers.solve(matrix, min(n_comps, rank), solver=solver, max_passes=max_passes, null=null)
    k = max(int(np.cumprod(found.singular > null).sum()), 1)

    loadings, mean = found.loadings[:, :k], genes.mean.copy()
    if matrix.shape[1] < len(used):
        loadings = np.zeros((len(used), k))
        loadings[used] = found.loadings[:, :k]
    loadings[~used] = 0
    if matrix.fill is not None:
        mean[used] += matrix.offset * spread[used]
    flips = signs(loadings)
    loadings *= flips
    variance = found.singular[:k] ** 2 / (n - 1)
    beyond = found.spectrum[k:rank] / (n - 1) if k == n_comps else []
    pca = Pca(
        scores=found.scores[:, :k] * flips,
        loadings=loadings,
        variance=variance,
        total_variance=matrix.squares / (n - 1),
        spectrum=np.concatenate([variance, beyond]),
        mean=mean,
        scale=spread,
        used=used,
        residual=found.residual[:k],
        solver=found.solver,
        n_missing=int((n - genes.count[used]).sum()),
    )
    return pca, found.sample_gram


def centred_gram(x: Matrix, genes: Survey | None = None) -> Floats:
    """Samples × samples inner products of the gene-centred data, with missing values filled."""
    genes = genes or survey(x)
    return centre(x, genes, chosen_genes(genes)).gram("samples")


def spectrum(x: Matrix, pca: Pca) -> Floats:
    """The variances of all components of the matrix that gave this PCA."""
    n = x.shape[0]
    matrix = centre(x, survey(x), pca.used, None if (pca.scale == 1).all() else pca.scale)
    values = np.linalg.eigvalsh(matrix.gram(matrix.short_side))[::-1]
    return np.maximum(values[: min(n - 1, pca.used.sum())], 0) / (n - 1)


def chosen_genes(genes: Survey, n_top_genes: int | None = None) -> Mask:
    """The genes that vary, or the most variable of them."""
    used = genes.squares > 0
    if not used.any():
        raise InputError("No gene varies between the samples, so there are no components. Check the matrix.")
    if n_top_genes is not None:
        used[np.argsort(-genes.squares / np.maximum(genes.count - 1, 1), kind="stable")[n_top_genes:]] = False
    return used


def centre(x: Matrix, genes: Survey, used: Mask, spread: Floats | None = None) -> Centred:
    """The used genes, centred, divided by `spread` and filled in. Constant genes stay where they do no harm."""
    n = x.shape[0]
    harmless = spread is None and (genes.count == n).all() and not genes.squares[~used].any()
    columns = slice(None) if harmless or used.all() else np.flatnonzero(used)
    x = x if isinstance(columns, slice) else x[:, columns]
    x = blocks.sliceable(x, blocks.long_side(x))
    mean, weight = genes.mean[columns], None if spread is None else 1 / spread[columns]
    squares = float((genes.squares[columns] * (1 if weight is None else weight**2)).sum())
    n_missing = int((n - genes.count[columns]).sum())
    if weight is None and not n_missing and n * mean @ mean < 1e4 * squares:
        return Centred(x, mean, squares)
    matrix = Centred(x, np.zeros(len(mean)), squares, shift=mean, weight=weight)
    return missing.filled(matrix, n_missing) if n_missing else matrix
