"""P-values for genes against a component that those same genes helped to make."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from expr_pca.core.linear.crossfit import N_FOLDS, Folds, cross_fit, fold, noisy_samples
from expr_pca.core.linear.fit import LinearFit
from expr_pca.core.linear.moderation import Moderation
from expr_pca.core.linear.weighting import Weighted
from expr_pca.core.svd import Pca
from expr_pca.core.types import Floats, Matrix
from expr_pca.messages import InputError, listing
from expr_pca.study.design import FormulaValues

#: Under this correlation with its cross-fitted copies, a component depends on which genes were measured.
_STABLE = 0.9


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """What it takes to fit each tenth of the genes again, with the components of the other nine tenths."""

    values: FormulaValues
    pca: Pca
    #: The matrix that the PCA is of, and the data and result of the fit.
    x: Matrix
    data: Weighted
    fit: LinearFit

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

    def p_values(self, test: Callable[[LinearFit, Moderation], Floats], moderation: Moderation) -> Floats:
        """The p-values of a test in each gene's cross-fitted model, under the prior of the original fit."""
        p = np.empty(len(self.fit.df))
        for number, refit in enumerate(self._refits):
            genes = fold(number)
            prior = moderation.prior_variance[genes], moderation.prior_df[genes]
            p[genes] = test(refit, Moderation.of(refit.variance, refit.df, *prior))
        return p

    @cached_property
    def _folds(self) -> Folds:
        return cross_fit(self.x, self.pca, [number - 1 for number in self.values.components])

    @cached_property
    def _refits(self) -> list[LinearFit]:
        """One pass over the data fits the columns of all folds together; each fold's model lies within that one."""
        original = self.values.design.matrix
        designs = [self.values.with_components(scores).matrix for scores in self._folds.scores]
        union = self.data.fit(np.hstack([original, *(d[:, (d != original).any(axis=0)] for d in designs)]))
        if not np.allclose(union.submodel(original).rss, self.fit.rss, rtol=1e-4, atol=1e-6 * self.fit.rss.max()):
            raise InputError("The data has been changed since this model was fitted. Run ep.tl.lm_fit again.")
        return [union.submodel(designs[number], fold(number)) for number in range(min(N_FOLDS, len(union.df)))]
