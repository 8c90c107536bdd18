"""Fit with voom, sample weights and blocking, each estimated in the light of the others."""

from dataclasses import dataclass, replace

import numpy as np

from expr_pca.core.groups import Groups
from expr_pca.core.linear.correlation import consensus_correlation
from expr_pca.core.linear.fit import LinearFit, least_squares
from expr_pca.core.linear.normal import Blocking
from expr_pca.core.linear.quality import quality_weights
from expr_pca.core.linear.voom import VoomTrend, voom_weights
from expr_pca.core.types import Floats, Matrix


@dataclass(frozen=True, eq=False, repr=False)
class Weighted:
    """Log-scale values, and all that a fit to them allows for."""

    y: Matrix
    weights: Matrix | None = None
    sample_weights: Floats | None = None
    blocking: Blocking | None = None
    voom: VoomTrend | None = None

    def fit(self, design: Floats) -> LinearFit:
        return least_squares(
            self.y, design, weights=self.weights, sample_weights=self.sample_weights, blocking=self.blocking
        )


def estimate_weighting(
    data: Weighted, design: Floats, *, sizes: Floats | None, quality: bool, subjects: Groups | None
) -> Weighted:
    """Add voom's weights (given library `sizes`), quality weights, and the correlation within `subjects`.

    With voom and either of the others there are two rounds, as limma's authors advise. If the correlation cannot be
    estimated there is no blocking.
    """
    for _ in range(2 if sizes is not None and (quality or subjects) else 1):
        if sizes is not None:
            data = replace(data, weights=None)
            weights, trend = voom_weights(data.y, data.fit(design), sizes)
            data = replace(data, weights=weights, voom=trend)
        if quality:
            data = replace(data, sample_weights=quality_weights(data.y, design, data.weights))
        if subjects:
            data = replace(data, blocking=None)
            correlation = consensus_correlation(data.y, data.fit(design), subjects, data.weights)
            data = replace(data, blocking=None if np.isnan(correlation) else Blocking(subjects, correlation))
    return data
