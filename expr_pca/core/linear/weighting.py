"""Fit with voom, sample weights and blocking, each estimated in the light of the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from expr_pca.core.groups import Groups
from expr_pca.core.linear.correlation import consensus_correlation
from expr_pca.core.linear.fit import LinearFit, least_squares
from expr_pca.core.linear.normal import Blocking
from expr_pca.core.linear.quality import quality_weights
from expr_pca.core.linear.voom import VoomTrend, voom_weights
from expr_pca.core.linear.zeros import ExactZeros, blank
from expr_pca.core.mixed.fit import MixedFit, mixed_model
from expr_pca.core.mixed.terms import RandomTerm
from expr_pca.core.types import Floats, Ints, Matrix


@dataclass(frozen=True, eq=False, repr=False)
class Weighted:
    """Log-scale values, and all that a fit to them allows for."""

    y: Matrix
    weights: Matrix | None = None
    sample_weights: Floats | None = None
    blocking: Blocking | None = None
    voom: VoomTrend | None = None
    zeros: ExactZeros | None = None
    #: Whether the weights are from the mean-variance trends of several merged studies.
    by_study: bool = False

    def fit(self, design: Floats) -> LinearFit:
        """The effects are from all the values; the residual variance and its df are from all but the exact zeros."""
        fit = least_squares(
            self.y, design, weights=self.weights, sample_weights=self.sample_weights, blocking=self.blocking
        )
        if not self.zeros:
            return fit
        genes, rss, df = self.zeros.genes, fit.rss.copy(), fit.df.copy()
        rest = replace(self.take(genes), y=self.zeros.blanked(self.y), zeros=None).fit(design)
        rss[genes], df[genes] = rest.rss, rest.df
        return replace(fit, rss=rss, df=df)

    def fit_mixed(self, design: Floats, terms: Sequence[RandomTerm], linear: LinearFit | None = None) -> MixedFit:
        """`linear` is `fit(design)`, if that has been made."""
        zeros = self.zeros.mask if self.zeros else None
        return mixed_model(self.y, linear or self.fit(design), terms, weights=self.weights, uninformative=zeros)

    def take(self, genes: Ints) -> Weighted:
        weights = None if self.weights is None else self.weights[:, genes]
        return replace(self, y=self.y[:, genes], weights=weights, zeros=self.zeros.take(genes) if self.zeros else None)

    def informative(self) -> Matrix:
        """The values that say something of the variance: exact zeros are missing."""
        return blank(self.y, self.zeros.mask) if self.zeros else self.y


def estimate_weighting(
    data: Weighted,
    design: Floats,
    *,
    sizes: Floats | None,
    quality: bool,
    subjects: Groups | None,
    random: Sequence[RandomTerm] = (),
) -> Weighted:
    """Add voom's weights (given library `sizes`), quality weights, and the correlation within `subjects`.

    With voom and either of the others there are two rounds, as limma's authors advise. If the correlation cannot be
    estimated there is no blocking. Of the `random` terms that are to be fitted, voom allows for that of most groups.
    """
    finest = max((term.groups for term in random), key=lambda groups: groups.size, default=None)
    for _ in range(2 if sizes is not None and (quality or subjects) else 1):
        if sizes is not None:
            data = replace(data, weights=None)
            weights, trend = voom_weights(data.y, data.fit(design), sizes, data.zeros, finest)
            data = replace(data, weights=weights, voom=trend)
        if quality:
            data = replace(data, sample_weights=quality_weights(data.informative(), design, data.weights))
        if subjects:
            data = replace(data, blocking=None)
            correlation = consensus_correlation(data.informative(), data.fit(design), subjects, data.weights)
            data = replace(data, blocking=None if np.isnan(correlation) else Blocking(subjects, correlation))
    return data
