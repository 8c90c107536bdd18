"""The space that a design spans, and what can be estimated in it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from expr_pca.core.types import Floats, Mask

#: A direction this much smaller than the largest is rounding error, once every column has unit length.
_RANK_TOLERANCE = 1e-10
_ESTIMABLE_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class Basis:
    """Orthonormal axes for a design of any rank. A fit's coordinates on them are its *effects*."""

    #: Samples × rank, with qᵀ diag(sample weights) q = I.
    q: Floats
    #: Columns × rank: turns effects into coefficients, the shortest ones where several fit equally well.
    to_coefficients: Floats
    #: Rank × columns: design = q @ coordinates.
    coordinates: Floats
    #: The length of each column (1 for a column of zeros), and orthonormal rows for the design so scaled.
    lengths: Floats
    row_space: Floats

    @classmethod
    def of(cls, design: Floats, sample_weights: Floats | None = None) -> Self:
        root = 1.0 if sample_weights is None else np.sqrt(sample_weights)[:, None]
        weighted = design * root
        lengths = np.linalg.norm(weighted, axis=0)
        lengths[lengths == 0] = 1
        u, s, vt = np.linalg.svd(weighted / lengths, full_matrices=False)
        rank = int(np.sum(s > _RANK_TOLERANCE * s.max(initial=0)))
        to_coefficients = vt[:rank].T / s[:rank] / lengths[:, None]
        return cls(
            np.ascontiguousarray(u[:, :rank] / root), to_coefficients, u[:, :rank].T @ weighted, lengths, vt[:rank]
        )

    @property
    def rank(self) -> int:
        return self.q.shape[1]

    def directions(self, contrasts: Floats) -> Floats:
        """Contrasts of coefficients (columns × k) as contrasts of effects (rank × k)."""
        return self.to_coefficients.T @ contrasts

    def inestimable_part(self, contrasts: Floats) -> Floats:
        """Columns × k: how much of each contrast the design cannot see, by column; all zero if it is estimable."""
        scaled = contrasts / self.lengths[:, None]
        lost = scaled - self.row_space.T @ (self.row_space @ scaled)
        return np.where(np.abs(lost) > _ESTIMABLE_TOLERANCE * np.linalg.norm(scaled, axis=0), lost, 0.0)

    def estimable(self, contrasts: Floats) -> Mask:
        """Which contrasts (columns × k) have one value, whichever solution is taken."""
        return ~np.any(self.inestimable_part(contrasts), axis=0)

    def unscaled_variance(self, contrasts: Floats) -> Floats:
        """cᵀ (XᵀX)⁻ c for each contrast (columns × k); infinite if it is not estimable."""
        return np.where(self.estimable(contrasts), np.sum(self.directions(contrasts) ** 2, axis=0), np.inf)

    def added_by(self, columns: Mask | slice | list[int] | np.ndarray) -> Floats:
        """Rank × df orthonormal directions that these columns add to the others. `q @` them gives samples × df."""
        return complement(np.delete(self.coordinates, columns, axis=1))


def orthonormal(design: Floats) -> Floats:
    """Samples × rank orthonormal columns with the span of a design of any rank."""
    return Basis.of(design).q


def complement(vectors: Floats) -> Floats:
    """Orthonormal columns for all that is orthogonal to these columns. It is square in their length: keep it small."""
    inside = orthonormal(vectors)
    return np.linalg.qr(inside, mode="complete")[0][:, inside.shape[1] :]
