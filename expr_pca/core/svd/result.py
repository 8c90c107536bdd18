"""A finished decomposition."""

from dataclasses import dataclass

import numpy as np

from expr_pca.core.blocks import Tile
from expr_pca.core.types import Floats, Mask

#: The relative residual that the iterative solver aims for. The error of a variance goes with its square.
TOLERANCE = 1e-7
#: Components with a larger relative residual are called approximate.
APPROXIMATE = 1e-6
#: The share of variance for the cumulative rule.
DEFAULT_SHARE = 0.85


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pca:
    """The leading components of (X − mean) / scale = U S Vᵀ."""

    #: Samples × components: U S.
    scores: Floats
    #: Genes × components: the unit vectors V, zero for the genes that were not used.
    loadings: Floats
    #: s² / (n − 1) of each component, and the sum over all components, kept or not.
    variance: Floats
    total_variance: float
    #: The variances of as many components as the solver saw: all of them, unless it was iterative.
    spectrum: Floats
    #: Per gene. `scale` is 1 without scaling.
    mean: Floats
    scale: Floats
    used: Mask
    #: Per component, ‖C v − λ v‖ / λ: some true variance lies within this fraction of the reported one.
    residual: Floats
    solver: str
    #: The cells of the used genes that were filled in.
    n_missing: int

    @property
    def n_comps(self) -> int:
        return len(self.variance)

    @property
    def names(self) -> list[str]:
        return component_names(self.n_comps)

    @property
    def ratio(self) -> Floats:
        """Each component's share of the total variance."""
        return self.variance / self.total_variance

    @property
    def scaled_loadings(self) -> Floats:
        """V S / √(n − 1): each gene's covariance with the standardised scores."""
        return self.loadings * np.sqrt(self.variance)

    @property
    def n_accurate(self) -> int:
        """How many components come before the first approximate one."""
        return int(np.cumprod(self.residual <= APPROXIMATE).sum())

    def n_reaching(self, share: float = DEFAULT_SHARE) -> int | None:
        """The fewest components that hold this share of the variance; None if more than the solver saw."""
        reached = np.cumsum(self.spectrum) >= share * self.total_variance * (1 - 1e-10)
        return int(reached.argmax()) + 1 if reached.any() else None

    def standardise(self, tile: Tile) -> Floats:
        """A tile of the data as the PCA saw it: centred, scaled, unused genes zero, gaps filled by the components."""
        values = (tile.values - self.mean[tile.cols]) * (self.used[tile.cols] / self.scale[tile.cols])
        gaps = np.isnan(values)
        return np.where(gaps, self.scores[tile.rows] @ self.loadings[tile.cols].T, values) if gaps.any() else values

    def __repr__(self) -> str:
        leading = ", ".join(f"{name} {share:.1%}" for name, share in zip(self.names[:3], self.ratio, strict=False))
        return f"Pca({self.n_comps} components of {len(self.scores):,} samples × {self.used.sum():,} genes: {leading})"


def component_names(n_comps: int) -> list[str]:
    return [f"PC{number}" for number in range(1, n_comps + 1)]
