"""The result of `lm_fit` and `ebayes`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from expr_pca.core.linear.fit import LinearFit
from expr_pca.core.linear.moderation import Moderation
from expr_pca.core.linear.voom import VoomTrend
from expr_pca.core.types import Floats
from expr_pca.formula.design import Design
from expr_pca.messages import InputError, counted, listing
from expr_pca.models.calibration import Calibration


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit:
    """A linear model of every gene. The per-gene properties bear limma's names."""

    formula: str
    samples: pd.Index
    #: The gene annotation, indexed by gene.
    genes: pd.DataFrame
    model: Design
    linear: LinearFit
    #: voom's mean-variance trend, if it was used.
    voom: VoomTrend | None = None
    #: The subject column and the correlation within subjects, if the fit allows for one.
    block: str | None = None
    correlation: float | None = None
    #: What every table from this fit should say.
    caveats: tuple[str, ...] = ()
    calibration: Calibration | None = None
    #: Set by `ebayes`.
    moderation: Moderation | None = None
    trend: bool = False
    robust: bool = False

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
        return self._per_gene(np.sqrt(self.linear.variance))

    @property
    def df_residual(self) -> pd.Series:
        return self._per_gene(self.linear.df)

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
            self.linear.sample_weights is not None and "sample weights",
            self.correlation is not None and f"a correlation of {self.correlation:.3f} within {self.block}",
            self.moderation and "empirical Bayes moderation" + (options and f" ({options})"),
        ]
        return ", ".join(["least squares", *(step for step in steps if isinstance(step, str))])

    def moderated(self) -> Moderation:
        if self.moderation is None:
            raise InputError("This fit has not been moderated yet. Run fit = ep.tl.ebayes(fit) first.")
        return self.moderation

    def __repr__(self) -> str:
        size = f"{counted(len(self.genes), 'gene')} in {counted(len(self.samples), 'sample')}"
        return f"Fit({self.formula!r}: {size}; {self.method}; coefficients {listing(self.model.names)})"

    @cached_property
    def _estimates(self) -> tuple[Floats, Floats]:
        return self.linear.contrasts(np.eye(len(self.model.names)))

    def _per_gene(self, values: Floats) -> pd.Series:
        return pd.Series(values, self.genes.index, copy=True)


def check_fit(fit: object) -> None:
    if not isinstance(fit, Fit):
        raise InputError(f"Expected the result of ep.tl.lm_fit, not a {type(fit).__name__}.")
