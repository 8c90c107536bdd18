"""P-values for genes against a component that those same genes helped to make."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from expr_pca.core.linear.crossfit import N_FOLDS, Folds, cross_fit, fold, noisy_samples
from expr_pca.core.linear.fit import LinearFit
from expr_pca.core.linear.moderation import Moderation
from expr_pca.core.linear.statistics import ModeratedLinear
from expr_pca.core.linear.weighting import Weighted
from expr_pca.core.mixed.fit import MixedFit
from expr_pca.core.mixed.inference import ModeratedMixed
from expr_pca.core.mixed.terms import RandomTerm
from expr_pca.core.svd import Pca
from expr_pca.core.types import Floats, Ints, Matrix
from expr_pca.messages import listing
from expr_pca.models.data import check_unchanged
from expr_pca.study.design import FormulaValues

#: Under this correlation with its cross-fitted copies, a component depends on which genes were measured.
_STABLE = 0.9

type Moderated = ModeratedLinear | ModeratedMixed


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """What it takes to fit each tenth of the genes again, with the components of the other nine tenths."""

    values: FormulaValues
    pca: Pca
    #: The matrix that the PCA is of, and the data and result of the fit.
    x: Matrix
    data: Weighted
    fit: LinearFit
    terms: tuple[RandomTerm, ...]

    def tested(self, contrasts: Floats) -> list[int]:
        """The numbers of the components that these contrasts involve."""
        terms = self.values.design.terms_in(contrasts)
        names = {name for term in terms for variable in term.variables for name in variable.columns}
        copied = {self.values.copies.get(name) for name in names}
        return [number for number in self.values.components if f"PC{number}" in names or number in copied]

    def noisy(self, numbers: list[int], samples: pd.Index) -> list[str]:
        """A sentence for each of these components that is the noise of one sample, or of some."""
        found = {number: samples[noisy_samples(self.pca.scores, number - 1)] for number in numbers}
        return [
            f"PC{number} is mostly {'one sample' if len(ids) == 1 else 'the noise of some samples'}: {listing(ids)}. "
            "The top genes are those that stand out there, and no p-value can say whether that is more than chance. "
            "Check for a failed or mislabelled sample, and run again without it."
            for number, ids in found.items()
            if len(ids)
        ]

    def unstable(self, numbers: list[int]) -> list[str]:
        """A sentence for each of these components that a tenth of the genes can change."""
        agreement = dict(zip(self.values.components, self._folds.agreement, strict=True))
        return [
            f"PC{number} is not stable: without a tenth of the genes it correlates only {agreement[number]:.2f} with "
            "itself. It may be noise, or a mix of several components."
            for number in numbers
            if agreement[number] < _STABLE
        ]

    def p_values(self, test: Callable[[Moderated], Floats], original: Moderated) -> Floats:
        """The p-values of a test in each gene's cross-fitted model, moderated as the original fit was."""
        p = np.empty(len(self.fit.df))
        for number in range(min(N_FOLDS, len(p))):
            genes = fold(number)
            if isinstance(original, ModeratedMixed):
                trend = None if original.trend is None else original.trend[genes]
                p[genes] = test(ModeratedMixed(self._mixed_refits[number], trend, original.robust))
            else:
                refit, moderation = self._refits[number], original.residual
                prior = moderation.prior_variance[genes], moderation.prior_df[genes]
                p[genes] = test(ModeratedLinear(refit, Moderation.of(refit.variance, refit.df, *prior)))
        return p

    @cached_property
    def _folds(self) -> Folds:
        return cross_fit(self.x, self.pca, [number - 1 for number in self.values.components])

    @cached_property
    def _designs(self) -> list[Floats]:
        return [self.values.with_components(scores).matrix for scores in self._folds.scores[: len(self.fit.df)]]

    @cached_property
    def _refits(self) -> list[LinearFit]:
        """One pass over the data fits the columns of all folds together; each fold's model lies within that one."""
        original = self.values.design.matrix
        added = (design[:, (design != original).any(axis=0)] for design in self._designs)
        union = replace(self.data, zeros=None).fit(np.hstack([original, *added]))
        check_unchanged(union.submodel(original).effects, self.fit.effects)
        refits = [union.submodel(design, fold(number)) for number, design in enumerate(self._designs)]
        if not self.data.zeros:
            return refits
        for number, refit in enumerate(refits):
            if len(zeros := self.data.zeros.take(genes := self._genes(number)).genes):
                discounted = self.data.take(genes[zeros]).fit(self._designs[number])
                refit.rss[zeros], refit.df[zeros] = discounted.rss, discounted.df
        return refits

    @cached_property
    def _mixed_refits(self) -> list[MixedFit]:
        refits = []
        for number, design in enumerate(self._designs):
            refits.append(self.data.take(self._genes(number)).fit_mixed(design, self.terms))
            check_unchanged(refits[-1].linear.mean, self.fit.mean[fold(number)])
        return refits

    def _genes(self, number: int) -> Ints:
        return np.arange(len(self.fit.df))[fold(number)]
