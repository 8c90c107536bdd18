"""Meta-analysis of every gene at once, by inverse-variance weights (Viechtbauer 2005; Knapp and Hartung 2003).

Arrays are studies × genes. A study that lacks a gene has NaN there.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from expr_pca.core.types import Floats, Ints

type Estimator = Literal["fixed", "reml", "dl"]

#: REML stops when a step changes τ² by less than this share of τ² plus the typical sampling variance.
_TOLERANCE = 1e-10
_MAX_STEPS = 200
#: The most changes of sign to try, and the most studies for which to: with more, t's own df are enough.
_MOST_FLIPS, _MOST_CALIBRATED = 15, 8


@dataclass(frozen=True, eq=False)
class Pooled:
    """Per gene."""

    effect: Floats
    #: The standard error if every variance were known.
    error: Floats
    #: The variance of the true effects between studies, and its share of the whole.
    tau2: Floats
    i2: Floats
    #: Cochran's Q, and its p-value.
    q: Floats
    q_p_value: Floats
    n_studies: Ints
    #: Studies × genes: each study's share of the weight.
    shares: Floats
    #: The weighted scatter of the studies about `effect`, over what their variances and τ² predict.
    scatter: Floats

    def hartung_knapp(self, *, truncated: bool) -> tuple[Floats, Floats]:
        """The standard error and df that allow for τ² being estimated. `truncated` never lets the error shrink."""
        scale = np.maximum(self.scatter, 1) if truncated else self.scatter
        return self.error * np.sqrt(scale), np.where(self.n_studies > 1, self.n_studies - 1.0, np.nan)

    def meier(self, df: Floats) -> tuple[Floats, Floats]:
        """The standard error and df that allow for each study's variance being estimated on `df` (Meier 1953)."""
        per_df = np.where(self.shares > 0, self.shares / df, 0)
        with np.errstate(divide="ignore"):
            pooled_df = 1 / np.sum(per_df * self.shares, axis=0)
        return self.error * np.sqrt(1 + 4 * np.sum(per_df * (1 - self.shares), axis=0)), pooled_df


def pool(effects: Floats, variances: Floats, estimator: Estimator) -> Pooled:
    known = np.isfinite(effects) & (variances > 0)
    y, v, k = np.where(known, effects, 0), np.where(known, variances, np.inf), known.sum(axis=0)
    df = np.where(k > 1, k - 1.0, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        w = 1 / v
        q = np.where(k > 1, np.sum(w * (y - _mean(y, w)) ** 2, axis=0), np.nan)
        typical = df / (w.sum(axis=0) - np.sum(w**2, axis=0) / w.sum(axis=0))
        tau2 = np.where(k > 1, np.maximum(q / df - 1, 0) * typical, 0)  # DerSimonian and Laird's
        if estimator == "reml":
            tau2[k > 1] = _reml(y[:, k > 1], v[:, k > 1], typical[k > 1])
        i2 = tau2 / (tau2 + typical)
        if estimator != "fixed":
            w = 1 / (v + tau2)
        effect, total = _mean(y, w), np.where(k > 0, w.sum(axis=0), np.nan)
        scatter = np.sum(w * (y - effect) ** 2, axis=0) / df
    tau2 = np.where(k > 1, tau2, np.nan)
    return Pooled(effect, total**-0.5, tau2, i2, q, special.chdtrc(df, q), k, w / total, scatter)


def calibrated_p(effects: Floats, variances: Floats, estimator: Estimator, t: Floats) -> Floats:
    """For the truncated Hartung-Knapp t: the share of all genes that reach it once some studies' signs are changed.

    With no average effect, a study's effect is as likely to have either sign, however much the studies differ. So this
    learns from all genes how heavy t's tails are, where k − 1 df assume the worst. It is never below the normal's p.
    """
    known = np.isfinite(effects) & (variances > 0)
    n_studies, p = known.sum(axis=0), np.full(len(t), np.nan)
    known_first = np.argsort(~known, axis=0, kind="stable")
    for k in np.unique(n_studies[(n_studies > 1) & (n_studies <= _MOST_CALIBRATED)]).tolist():
        genes = n_studies == k
        y, v = (np.take_along_axis(values, known_first[:k], axis=0)[:, genes] for values in (effects, variances))
        flipped = []
        for pattern in np.random.default_rng(0).permutation(np.arange(1, 2 ** (k - 1)))[:_MOST_FLIPS]:
            pooled = pool(y * (1 - 2 * (pattern >> np.arange(k) & 1))[:, None], v, estimator)
            flipped.append(np.abs(pooled.effect) / pooled.hartung_knapp(truncated=True)[0])
        null = np.sort(np.concatenate(flipped))
        p[genes] = (1 + len(null) - np.searchsorted(null, np.abs(t[genes]))) / (1 + len(null))
    return np.maximum(p, 2 * special.ndtr(-np.abs(t)))


def _mean(y: Floats, w: Floats) -> Floats:
    return np.sum(w * y, axis=0) / w.sum(axis=0)


def _reml(y: Floats, v: Floats, typical: Floats) -> Floats:
    """Newton's method from Hedges' estimate. The likelihood may have a second peak at 0, which wins if it is higher."""
    known = np.isfinite(v)
    k = known.sum(axis=0)
    spread = np.sum(known * (y - _mean(y, known.astype(np.float64))) ** 2, axis=0) / (k - 1)
    tau2 = np.maximum(spread - np.sum(v, axis=0, where=known) / k, 0)
    active = np.arange(len(tau2))
    for _ in range(_MAX_STEPS):
        weights = 1 / (v[:, active] + tau2[active])
        step = _step(y[:, active], weights)
        updated = np.maximum(tau2[active] + step, 0)
        moving = np.abs(updated - tau2[active]) > _TOLERANCE * (updated + typical[active])
        tau2[active], active = updated, active[moving]
        if not len(active):
            break
    return np.where(_log_likelihood(y, 1 / v) > _log_likelihood(y, 1 / (v + tau2)), 0, tau2)


def _step(y: Floats, w: Floats) -> Floats:
    """Newton's step, but at most twice that of Fisher scoring, which is always uphill."""
    total, squared = w.sum(axis=0), w * w
    ratio = squared.sum(axis=0) / total
    r = w * (y - _mean(y, w))
    score = np.sum(r * r, axis=0) - (total - ratio)
    expected = ratio * total - 2 * np.sum(squared * w, axis=0) / total + ratio**2
    observed = 2 * (np.sum(w * r * r, axis=0) - np.sum(w * r, axis=0) ** 2 / total) - expected
    return score / np.maximum(observed, expected / 2)


def _log_likelihood(y: Floats, w: Floats) -> Floats:
    """Twice the restricted one, less a constant."""
    log_weights = np.log(np.where(w > 0, w, 1)).sum(axis=0)
    return log_weights - np.log(w.sum(axis=0)) - np.sum(w * (y - _mean(y, w)) ** 2, axis=0)
