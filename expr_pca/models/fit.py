"""The result of `lm_fit` and `ebayes`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from expr_pca.core.linear.fit import LinearFit
from expr_pca.core.linear.moderation import Moderation
from expr_pca.core.linear.statistics import Estimate
from expr_pca.core.linear.voom import VoomTrend
from expr_pca.core.linear.weighting import Weighted
from expr_pca.core.mixed.fit import MixedFit
from expr_pca.core.mixed.inference import each_contrast
from expr_pca.core.types import Floats
from expr_pca.formula.design import Design
from expr_pca.formula.random import RandomEffect
from expr_pca.messages import InputError, counted, listing
from expr_pca.models.calibration import Calibration, Moderated
from expr_pca.models.caveats import Caveat
from expr_pca.study.units import Unit


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit:
    """A linear model of every gene. The per-gene properties bear limma's names."""

    formula: str
    samples: pd.Index
    #: The gene annotation, indexed by gene.
    genes: pd.DataFrame
    model: Design
    #: The values and weights that were fitted. They are not copied, and only `gene_model` and calibration read them.
    data: Weighted
    unit: Unit
    #: The least-squares fit. It leaves out any random effects, which `mixed` adds.
    linear: LinearFit
    random: tuple[RandomEffect, ...] = ()
    mixed: MixedFit | None = None
    #: The subject column, if one was given and allowed for.
    block: str | None = None
    #: What every table from this fit should say.
    cautions: tuple[Caveat, ...] = ()
    calibration: Calibration | None = None
    #: Set by `ebayes`.
    tests: Moderated | None = None
    trend: bool = False
    robust: bool = False

    @property
    def voom(self) -> VoomTrend | None:
        """voom's mean-variance trend, if it was used."""
        return self.data.voom

    @property
    def correlation(self) -> float | None:
        """The correlation within subjects, if all genes share one."""
        return self.data.blocking.correlation if self.data.blocking else None

    @property
    def caveats(self) -> tuple[str, ...]:
        return tuple(caveat.text for caveat in self.cautions)

    @property
    def moderation(self) -> Moderation | None:
        """Of the residual variance. In a mixed model each comparison has its own: see `estimate`."""
        return self.tests.residual if self.tests else None

    @property
    def design(self) -> pd.DataFrame:
        """Samples × coefficients."""
        return pd.DataFrame(self.model.matrix, self.samples, self.model.names, copy=True)

    @property
    def sample_weights(self) -> pd.Series | None:
        weights = self.linear.sample_weights
        return None if weights is None else pd.Series(weights, self.samples, name="weight", copy=True)

    @property
    def coefficients(self) -> pd.DataFrame:
        """Genes × coefficients; NaN where one cannot be estimated."""
        return pd.DataFrame(self._estimates[0], self.genes.index, self.model.names, copy=True)

    @property
    def stdev_unscaled(self) -> pd.DataFrame:
        """Genes × coefficients: standard errors for a residual SD of 1."""
        return pd.DataFrame(self._estimates[1], self.genes.index, self.model.names, copy=True)

    @property
    def amean(self) -> pd.Series:
        """Average expression."""
        return self._per_gene(self.linear.mean)

    @property
    def sigma(self) -> pd.Series:
        """The residual SD."""
        return self._per_gene(np.sqrt(self.mixed.variances.residual if self.mixed else self.linear.variance))

    @property
    def df_residual(self) -> pd.Series:
        return self._per_gene(self.linear.df)

    @property
    def df_coefficients(self) -> pd.DataFrame:
        """Genes × coefficients: the df of each standard error before moderation; Satterthwaite's in a mixed model."""
        return pd.DataFrame(self._estimates[2], self.genes.index, self.model.names, copy=True)

    @property
    def variance_components(self) -> pd.DataFrame:
        """Genes × the variance of each random effect, the covariance of each pair in one term, and `residual`."""
        matrices = self.mixed.term_covariances() if self.mixed else []
        columns = {
            name: matrix[:, row, column]
            for effect, matrix in zip(self.random, matrices, strict=True)
            for name, row, column in effect.components()
        }
        table = pd.DataFrame(columns, self.genes.index)
        table.insert(len(columns), "residual", self.sigma**2, allow_duplicates=True)
        return table

    @property
    def converged(self) -> pd.Series:
        """False for a gene whose variances were searched for and not found. It has no results."""
        return self._per_gene(~self.mixed.variances.failed if self.mixed else np.ones(len(self.genes), dtype=bool))

    @property
    def reml_criterion(self) -> pd.Series:
        """−2 × the restricted log likelihood of a mixed model, as lme4's `REMLcrit` gives it."""
        if self.mixed is None:
            raise InputError("This fit has no random effect, so it was not made by REML.")
        return self._per_gene(self.mixed.criterion())

    @property
    def s2_prior(self) -> pd.Series:
        return self._per_gene(self.moderated().prior_variance)

    @property
    def df_prior(self) -> pd.Series:
        return self._per_gene(self.moderated().prior_df)

    @property
    def s2_post(self) -> pd.Series:
        return self._per_gene(self.moderated().variance)

    @property
    def method(self) -> str:
        """How the model was fitted, in words."""
        options = " and ".join(name for name, on in (("trend", self.trend), ("robust", self.robust)) if on)
        steps = [
            self.voom and "voom weights",
            self.data.by_study and "each study's precision weights",
            self.data.zeros and "no residual df for exact zeros",
            self.linear.sample_weights is not None and "sample weights",
            self.correlation is not None and f"a correlation of {self.correlation:.3f} within {self.block}",
            self.tests and "empirical Bayes moderation" + (options and f" ({options})"),
        ]
        random = " + ".join(f"({effect.label})" for effect in self.random)
        fitting = f"REML for each gene with {random}, Satterthwaite's df" if random else "least squares"
        return ", ".join([fitting, *(step for step in steps if isinstance(step, str))])

    def estimate(self, weights: Floats) -> Estimate:
        """Each gene's `value`, moderated `standard_error`, `t` and `df`, for one weight on each coefficient."""
        return self.moderated_tests().estimates(np.asarray(weights, dtype=np.float64)[:, None])[0]

    def moderated(self) -> Moderation:
        return self.moderated_tests().residual

    def moderated_tests(self) -> Moderated:
        if self.tests is None:
            raise InputError("This fit has not been moderated yet. Run fit = ep.tl.ebayes(fit) first.")
        return self.tests

    def __repr__(self) -> str:
        size = f"{counted(len(self.genes), 'gene')} in {counted(len(self.samples), 'sample')}"
        return f"Fit({self.formula!r}: {size}; {self.method}; coefficients {listing(self.model.names)})"

    @cached_property
    def _estimates(self) -> tuple[Floats, Floats, Floats]:
        """Genes × coefficients: values, unscaled standard errors and df."""
        unit = np.eye(len(self.model.names))
        if self.mixed is None:
            values, errors = self.linear.contrasts(unit)
            return values, errors, np.where(np.isnan(errors), np.nan, self.linear.df[:, None])
        found = each_contrast(self.mixed, unit)
        values, errors, df = np.array([(one.value, one.standard_error, one.df) for one in found]).transpose(1, 2, 0)
        return values, errors / np.sqrt(self.mixed.variances.residual)[:, None], df

    def _per_gene(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values, self.genes.index, copy=True)


def check_fit(fit: object) -> None:
    if not isinstance(fit, Fit):
        raise InputError(f"Expected the result of ep.tl.lm_fit, not a {type(fit).__name__}.")
