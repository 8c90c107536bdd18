"""The restricted likelihood of some genes near one point, with the residual variance profiled out.

The samples' covariance is σ²V, with V = W⁻¹ + Σ γⱼVⱼ. P is the usual V⁻¹ − V⁻¹X(XᵀV⁻¹X)⁻¹XᵀV⁻¹.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from expr_pca.core.types import Floats, Ints

#: Added to the information, relative to its diagonal. A ratio that a gene's values cannot show then has a huge
#: variance, and whatever depends on it has no df.
_RIDGE = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Point:
    """Genes come first in every array."""

    #: The values used, less the rank of the design.
    df: Floats
    #: log |V| + log |XᵀV⁻¹X| + log |W|, and yᵀPy.
    log_determinant: Floats
    rss: Floats
    #: tr(PVⱼ) and yᵀPVⱼPy.
    traces: Floats
    squares: Floats
    #: tr(PVⱼPVₖ) and yᵀPVⱼPVₖPy.
    cross_traces: Floats
    cross_squares: Floats

    @property
    def deviance(self) -> Floats:
        """−2 × the log likelihood, but for a constant."""
        return self.log_determinant + self.df * np.log(self.rss)

    @property
    def gradient(self) -> Floats:
        """Of the deviance, in the ratios γ."""
        return self.traces - self.squares * (self.df / self.rss)[:, None]

    @property
    def hessian(self) -> Floats:
        shares = self.squares / self.rss[:, None]
        curvature = 2 * self.cross_squares / self.rss[:, None, None] - _outer(shares)
        return self.df[:, None, None] * curvature - self.cross_traces

    @property
    def information(self) -> Floats:
        """The expectation of the Hessian."""
        return self.cross_traces - _outer(self.traces) / self.df[:, None, None]

    def inverse(self, curvature: Floats) -> Floats:
        """The inverse of the Hessian or of the information."""
        diagonal = np.abs(np.einsum("gjj->gj", self.cross_traces))
        ridge = _RIDGE * (diagonal + _RIDGE)
        return np.linalg.inv(curvature + ridge[:, :, None] * np.eye(ridge.shape[1]))

    def scoring_step(self) -> Floats:
        """The change in γ by Fisher scoring, whatever its sign. In a balanced design it ends at ANOVA's estimates."""
        return -np.matvec(self.inverse(self.information), self.gradient)

    def take(self, genes: Ints) -> Point:
        return Point(**{name: values[genes] for name, values in vars(self).items()})

    def put(self, genes: Ints, other: Point) -> None:
        for name, values in vars(self).items():
            values[genes] = getattr(other, name)


class Likelihood(Protocol):
    def at(self, roots: Floats, genes: Ints) -> Point:
        """These genes' likelihoods, each at its own row of roots."""


def _outer(vectors: Floats) -> Floats:
    return vectors[:, :, None] * vectors[:, None, :]
