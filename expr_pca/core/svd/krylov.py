"""Leading eigenvectors from few products with the matrix: block Lanczos with thick restarts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from expr_pca.core.types import Floats

type Operator = Callable[[Floats], Floats]

#: Cells in the Krylov basis, which bounds the memory whatever the number of passes.
BASIS_CELLS = 2**24


@dataclass(frozen=True, eq=False)
class Ritz:
    """The estimates after some pass. Take `vectors` before the next pass, which may overwrite the basis."""

    values: Floats
    #: ‖A v − λ v‖ for each.
    residual: Floats
    basis: Floats
    coordinates: Floats

    @property
    def vectors(self) -> Floats:
        return self.basis.T @ self.coordinates


def block_size(k: int) -> int:
    """A few spare vectors let the last wanted one converge; BLAS works on eight at a time."""
    return 8 * -(-(k + max(2, k // 5)) // 8)


def lanczos(times: Operator, length: int, k: int, rough: Operator | None = None) -> Iterator[Ritz]:
    """Ever better estimates of the `k` leading eigenpairs of a positive semidefinite operator, one for each product.

    `rough` is a cheap likeness of the operator. A few products with it improve the start, which saves about two.
    """
    width = block_size(k)
    room = min(max(min(BASIS_CELLS // length, 24 * width), 3 * width), length - width)
    basis, projected = np.empty((room, length)), np.zeros((room, room))  # a vector a row
    rng = np.random.default_rng(0)
    block, filled = _orthonormal(rng.standard_normal((width, length))), 0
    if rough is not None:
        guess = block
        for _ in range(3):
            guess = _orthonormal(rough(guess.T).T)
        block = _orthonormal(guess + 0.01 * block)  # keeps a foothold in any direction that `rough` lacks
    while True:
        start, filled = filled, filled + width
        basis[start:filled] = block
        known = basis[:filled]
        block = times(block.T).T
        overlap = block @ known.T
        projected[start:filled, :filled] = overlap
        values, coordinates = np.linalg.eigh(projected[:filled, :filled])  # reads the lower triangle
        values, coordinates = values[::-1], coordinates[:, ::-1].copy()
        block = block - overlap @ known  # the part of the product outside the basis
        residual = np.linalg.norm(coordinates[start:, :k].T @ block, axis=1)
        yield Ritz(values[:k], residual, known, coordinates[:, :k])
        # A trace of noise gives new directions once the basis holds the operator's whole range.
        block = _orthonormal(block + rng.random(block.shape) * (1e-16 * values[0] / np.sqrt(length)))
        block = _orthonormal(block - (block @ known.T) @ known)
        if filled + width > room:
            filled = max(width, min(2 * width, room - 2 * width))
            basis[:filled] = coordinates[:, :filled].T @ known
            projected[:filled, :filled] = np.diag(values[:filled])


def _orthonormal(rows: Floats) -> Floats:
    return np.linalg.qr(rows.T)[0].T
