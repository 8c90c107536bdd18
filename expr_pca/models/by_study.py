"""Fit one formula to each study alone, and estimate the same comparison in each."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np
from anndata import AnnData

from expr_pca.core.linear.basis import Basis
from expr_pca.core.linear.statistics import Estimate
from expr_pca.core.types import Floats, Mask
from expr_pca.formula.design import Design
from expr_pca.formula.parsing import Formula, parse
from expr_pca.messages import InputError
from expr_pca.models.ebayes import ebayes
from expr_pca.models.fit import Fit
from expr_pca.models.fitting import lm_fit
from expr_pca.study.design import FormulaValues

_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class StudyEffects:
    fit: Fit
    estimate: Estimate


class ByStudy:
    """A comparison, given as weights on the columns of the design of all the samples."""

    def __init__(self, adata: AnnData, formula: str, values: FormulaValues, weights: Floats) -> None:
        self.adata, self.values, self.weights = adata, values, weights
        self.formula = parse(formula, map(str, adata.obs.columns))

    def why_not(self, rows: Mask) -> str | None:
        """Why these samples cannot make the comparison, if they cannot."""
        basis = Basis.of(self.values.design.matrix[rows])
        if not basis.estimable(self.weights[:, None])[0]:
            return "it lacks a group of the comparison, or confounds it with another term"
        return "it has no replicates to measure its noise by" if basis.rank >= rows.sum() else None

    def effects(self, rows: Mask, *, trend: bool, robust: bool) -> StudyEffects:
        fit = ebayes(lm_fit(self.adata[rows].copy(), self._formula_for(rows)), trend=trend, robust=robust)
        return StudyEffects(fit, fit.estimate(self._weights_in(fit.model, rows)))

    def _formula_for(self, rows: Mask) -> str:
        """Without what does not vary in the study, and the random effects whose groups do not recur in it."""
        texts = dict.fromkeys(chain(*self.formula.terms))
        varies = {
            text: bool(np.ptp(variable.values[rows], axis=0).any())
            for text, variable in zip(texts, self.values.design.variables, strict=True)
        }
        fixed = _written(self.formula, (tuple(filter(varies.get, term)) for term in self.formula.terms))
        random = [
            f"({_written(part.varying, part.varying.terms)} | {':'.join(part.group)})"
            for part, effect in zip(self.formula.random, self.values.random, strict=True)
            if 1 < len(np.unique(effect.codes[rows])) < rows.sum()
        ]
        return "~ " + " + ".join([fixed, *random])

    def _weights_in(self, own: Design, rows: Mask) -> Floats:
        """The same comparison in a study's own design, whose reference levels may be others."""
        whole = self.values.design
        columns = whole.matrix[rows]
        mapping = np.linalg.lstsq(own.matrix, columns)[0]
        misfit = np.abs(own.matrix @ mapping - columns).max(axis=0) > _TOLERANCE * np.abs(whole.matrix).max(axis=0)
        # A spline has knots of its own in each study. It can be adjusted for, but not compared.
        mapping[:, misfit] = np.array(own.names)[:, None] == np.array(whole.names)[misfit]
        weights = np.linalg.lstsq(mapping.T, self.weights)[0]
        if self.weights[misfit].any() or not np.allclose(mapping.T @ weights, self.weights, atol=_TOLERANCE):
            raise InputError(
                "The comparison does not mean the same in this study's own model. Compare two levels of a factor, or "
                "test the slope of a number, written numeric(x)."
            )
        return np.where(np.abs(weights) > _TOLERANCE * np.abs(weights).max(), weights, 0)


def _written(formula: Formula, terms: Iterable[tuple[str, ...]]) -> str:
    written = list(dict.fromkeys(":".join(term) for term in terms if term))
    if formula.intercept:
        return " + ".join(written) or "1"
    return " + ".join(["0", *written])
