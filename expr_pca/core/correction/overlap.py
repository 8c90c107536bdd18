"""How much of an unprotected column's effect goes when other columns are removed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from expr_pca.core.correction.removal import Removal
from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.core.linear.basis import Basis
from expr_pca.core.types import Floats


@dataclass(frozen=True, eq=False)
class Overlap:
    """A column against the removed ones, both beyond the protected ones."""

    #: Samples × df: the column's comparisons, each overlapping the removed columns independently of the others.
    directions: Floats
    #: The share of each that lies within the removed columns, the largest first. A correction takes that much of it.
    shares: Floats
    #: Samples × df: what is left of each direction outside the removed columns.
    outside: Floats

    @classmethod
    def of(cls, removal: Removal, column: Covariate) -> Self:
        own, removed = (_beyond(removal.protected, side) for side in ((column,), removal.remove))
        inside = removed @ (removed.T @ own)
        shares, turn = np.linalg.eigh(inside.T @ inside)
        turn = turn[:, ::-1]
        return cls(own @ turn, np.clip(shares[::-1], 0, 1), (own - inside) @ turn)

    @property
    def is_confounded(self) -> bool:
        return bool((self.shares > 1 - 1e-9).any())

    def lost(self, x: Floats) -> float:
        """The share of its effects that goes, with each comparison weighted by its effects in the joint fit."""
        complete = x[:, np.isfinite(x).all(axis=0)]
        sizes = np.sum((self.outside.T @ complete) ** 2, axis=1) / (1 - self.shares) ** 2
        return float(self.shares @ sizes / sizes.sum() if sizes.any() else self.shares.mean())


def _beyond(protected: Floats, columns: tuple[Covariate, ...]) -> Floats:
    """Samples × df orthonormal directions that the columns add to the protected ones."""
    basis = Basis.of(np.hstack([protected, additive_design(columns, len(protected))]))
    return basis.q @ basis.added_by(slice(protected.shape[1], None))
