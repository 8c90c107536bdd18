"""Check scores and loadings from another program against the data."""

from enum import Enum, auto

import numpy as np

from expr_pca.core.svd.decompose import centre
from expr_pca.core.svd.result import Pca
from expr_pca.core.svd.survey import survey
from expr_pca.core.types import Floats, Matrix

#: Other programs often work in float32.
_SLACK = 1e-3


class Mismatch(Enum):
    #: They are projections of this data, but on axes that are not quite its principal ones.
    APPROXIMATE = auto()
    OTHER_DATA = auto()


def verified(x: Matrix, scores: Floats, loadings: Floats) -> Pca | Mismatch:
    """The PCA that they make up, if they are principal components of the centred, unscaled `x`."""
    genes, used = survey(x), np.asarray(loadings.any(axis=1))
    n, k = scores.shape
    if not k or k != loadings.shape[1] or not (np.isfinite(genes.squares) & (genes.count == n)).all():
        return Mismatch.OTHER_DATA
    squares, total = (scores**2).sum(axis=0), genes.squares[used].sum()
    k = int(np.cumprod(squares > 1e-9 * total).sum())  # without null components
    if not k:
        return Mismatch.OTHER_DATA
    scores, loadings, squares = scores[:, :k], loadings[:, :k], squares[:k]
    matrix = centre(x[:, np.flatnonzero(used)] if not used.all() else x, genes.take(used), np.ones(used.sum(), bool))
    misfit = np.linalg.norm(matrix.across("genes", loadings[used]) - scores, axis=0) / np.sqrt(squares)
    residual = np.linalg.norm(matrix.across("samples", scores) / squares - loadings[used], axis=0)
    exact = [bool((error <= _SLACK).all()) for error in (misfit, residual)]
    if not any(exact) or (np.diff(squares) > _SLACK * squares[1:]).any():
        return Mismatch.OTHER_DATA
    if not all(exact):  # a randomized solver gets one side from the other, exactly
        return Mismatch.APPROXIMATE
    variance = squares / (n - 1)
    return Pca(
        scores=scores,
        loadings=loadings,
        variance=variance,
        total_variance=float(total / (n - 1)),
        spectrum=variance,
        mean=genes.mean,
        scale=np.ones(len(used)),
        used=used,
        residual=residual,
        solver="other",
        n_missing=0,
    )
