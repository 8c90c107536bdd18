"""The leading eigenvectors of a symmetric matrix with all of its eigenvalues, and the signs that vectors get."""

from contextlib import nullcontext

import numpy as np

from expr_pca.core import parallel
from expr_pca.core.types import Floats

_WORTH_THREADS = 1_800


def leading_eigen(gram: Floats, k: int) -> tuple[Floats, Floats]:
    """Every eigenvalue, largest first, and the first `k` vectors."""
    size = len(gram)
    if size < 256 or 4 * k > size:
        values, vectors = np.linalg.eigh(gram)
        return values[::-1], np.ascontiguousarray(vectors[:, : -k - 1 : -1])
    # No LAPACK driver gives all values and some vectors, so share the reduction to tridiagonal form between the two.
    from scipy.linalg import eigh_tridiagonal, eigvalsh_tridiagonal, lapack

    with parallel.one_thread() if size < _WORTH_THREADS else nullcontext():
        reflectors, diagonal, beside, tau, _ = lapack.dsytrd(gram.T, lower=True, lwork=32 * size)
        values = eigvalsh_tridiagonal(diagonal, beside, lapack_driver="sterf")
        _, vectors = eigh_tridiagonal(diagonal, beside, select="i", select_range=(size - k, size - 1))
        vectors[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], tau, vectors[1:], 64 * size)[0]
    return values[::-1], np.ascontiguousarray(vectors[:, ::-1])


def signs(loadings: Floats) -> Floats:
    """±1 that makes each largest loading positive. Among loadings equal but for rounding, the first gene decides."""
    high, low = loadings.max(axis=0), loadings.min(axis=0)
    chosen = np.where(high >= -low, 1.0, -1.0)
    for tied in np.flatnonzero(np.abs(high + low) < 1e-6 * high):
        column = loadings[:, tied]
        chosen[tied] = np.sign(column[(np.abs(column) > (1 - 2e-6) * high[tied]).argmax()])
    return chosen
