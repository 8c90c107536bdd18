"""The columns of a top table: moderated t and F, B (Smyth 2004), and treat (McCarthy and Smyth 2009)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.linear.fit import LinearFit
from expr_pca.core.linear.moderation import Moderation, f_test
from expr_pca.core.linear.pvalues import t_two_sided, t_upper
from expr_pca.core.types import Floats

#: For B: the share of genes taken to differ, and the bounds on the SD of their log fold changes.
_PROPORTION = 0.01
_SD_LIMITS = np.array([0.1, 4.0])


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """One contrast in each gene: its value, its unscaled standard error, and the moderated variance to scale that."""

    value: Floats
    error: Floats
    moderation: Moderation

    @property
    def standard_error(self) -> Floats:
        return self.error * np.sqrt(self.moderation.variance)

    @property
    def df(self) -> Floats:
        return self.moderation.df

    @property
    def t(self) -> Floats:
        return self.value / self.standard_error


def t_test(estimate: Estimate, lfc: float = 0) -> tuple[Floats, Floats]:
    """The moderated t, and the p-value that the truth is within ±lfc."""
    if not lfc:
        t = estimate.t
        return t, t_two_sided(t, estimate.df)
    size, se = np.abs(estimate.value), estimate.standard_error
    near, far = (size - lfc) / se, (size + lfc) / se
    return np.sign(estimate.value) * np.maximum(near, 0) + 0.0, t_upper(near, estimate.df) + t_upper(far, estimate.df)


@dataclass(frozen=True, eq=False, repr=False)
class ModeratedLinear:
    """A least-squares fit, whose moderated residual variance scales every contrast."""

    fit: LinearFit
    residual: Moderation

    def estimates(self, contrasts: Floats) -> list[Estimate]:
        """One for each of columns × k contrasts."""
        values, errors = self.fit.contrasts(contrasts)
        return [Estimate(value, error, self.residual) for value, error in zip(values.T, errors.T, strict=True)]

    def joint_test(self, contrasts: Floats) -> tuple[Floats, Floats, Floats]:
        """The F that all the contrasts are 0, its p-value and denominator df; NaN unless a gene can estimate all."""
        directions = orthonormal(self.fit.basis.directions(contrasts))
        ss, df = self.fit.hypothesis_ss(directions)
        f, p = f_test(ss, np.where(df == directions.shape[1], df, 0), self.fit.df, self.residual)
        return f, p, self.residual.prior_df + self.fit.df


def margin_of_error(estimate: Estimate, level: float) -> Floats:
    """Half the width of each confidence interval."""
    df, which = np.unique(estimate.df, return_inverse=True)
    return special.stdtrit(df, (1 + level) / 2)[which] * estimate.standard_error


def log_odds(t: Floats, p: Floats, error: Floats, moderation: Moderation) -> Floats:
    """B, the log odds that a gene differs."""
    if np.isnan(p).all():
        return p
    ratio = 1 + _effect_variance(t, p, error, moderation) / error**2
    df, squared = moderation.df, t * t
    evidence = (1 + df) / 2 * np.log((squared + df) / (squared / ratio + df))
    if (normal := moderation.prior_df > 1e6).any():
        evidence = np.where(normal, squared * (1 - 1 / ratio) / 2, evidence)
    return math.log(_PROPORTION / (1 - _PROPORTION)) - np.log(ratio) / 2 + evidence


def _effect_variance(t: Floats, p: Floats, error: Floats, moderation: Moderation) -> float:
    """The unscaled variance of the true effects, from how far the top t-statistics exceed their null quantiles."""
    n = np.count_nonzero(~np.isnan(p))
    n_top = math.ceil(_PROPORTION / 2 * n)
    top = np.flatnonzero(p <= np.partition(p, n_top - 1)[n_top - 1])
    top = top[np.lexsort((-np.abs(t[top]), p[top]))[:n_top]]
    df, share = np.nanmax(moderation.df), max(n_top / n, _PROPORTION)
    as_given = (moderation.df[top] == df) | (p[top] < 1e-200)
    on_one_scale = np.where(as_given, t[top], special.stdtrit(df, p[top] / 2))
    target = ((np.arange(n_top) + 0.5) / n - (1 - share) * p[top]) / share
    beyond = target > p[top]
    quantile = special.stdtrit(df, np.where(beyond, target, 0.5) / 2)
    variances = np.where(beyond, error[top] ** 2 * ((on_one_scale / quantile) ** 2 - 1), 0)
    return float(np.clip(variances, *(_SD_LIMITS**2 / np.nanmedian(moderation.prior_variance))).mean())
