import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from statsmodels.nonparametric.smoothers_lowess import lowess as reference_lowess
from statsmodels.stats.multitest import multipletests

from expr_pca.core.linear.lowess import lowess
from expr_pca.core.linear.moderation import moderate
from expr_pca.core.linear.pvalues import ADJUSTMENTS
from tests.support.linear import FIXTURES

OPTIONS = [(trend, robust) for trend in (False, True) for robust in (False, True)]


def variances(df, prior_df=6.0, seed=0):
    return 0.3 * np.random.default_rng(seed).f(np.maximum(df, 1), prior_df)


def test_unequal_df_maximise_the_profile_likelihood():
    df = np.tile([1.0, 4, 9, 14], 300)
    s2 = variances(df)

    def bias(d):
        return np.log(d / 2) - special.digamma(d / 2)

    def scale(d0):
        return np.exp(np.average(np.log(s2) + bias(df), weights=1 / special.polygamma(1, df / 2)) - bias(d0))

    best = optimize.minimize_scalar(lambda d0: -stats.f.logpdf(s2, df, d0, scale=scale(d0)).sum(), bounds=(2, 50)).x
    found = moderate(s2, df)
    assert (found.prior_df[0], found.prior_variance[0]) == pytest.approx((best, scale(best)), rel=1e-4)


@pytest.mark.parametrize("name", ["plain", "trend", "robust", "trend_robust"])
def test_unequal_df_give_the_prior_of_current_limma(name):
    limma = pd.read_csv(FIXTURES / "unequal_df.csv", comment="#", dtype=float)
    trend = limma["average"].to_numpy() if "trend" in name else None
    found = moderate(limma["variance"].to_numpy(), limma["df"].to_numpy(), trend=trend, robust="robust" in name)
    for ours, column in [
        (found.prior_df, "prior_df"),
        (found.prior_variance, "prior_var"),
        (found.variance, "post_var"),
    ]:
        expected = limma[f"{name}_{column}"].dropna()
        np.testing.assert_allclose(ours[expected.index], expected, rtol=2e-4)


def test_unequal_df_follow_a_trend_and_spare_outliers():
    df, average = np.tile([6.0, 10], 1000), np.linspace(0, 4, 2000)
    s2 = variances(df, 20) * np.exp(-average)
    s2[::100] *= 100
    found = moderate(s2, df, trend=average, robust=True)
    np.testing.assert_allclose(found.prior_variance, 0.3 * np.exp(-average), rtol=0.2)
    assert found.prior_df[::100].max() < 3 < 14 < np.median(found.prior_df)


@pytest.mark.parametrize(("trend", "robust"), OPTIONS)
@pytest.mark.parametrize("n", [1, 2, 3, 5, 200])
@pytest.mark.parametrize("kind", ["equal", "unequal", "identical", "some constant", "huge outlier"])
def test_awkward_variances_give_finite_answers(kind, n, trend, robust):
    df = 4.0 + np.arange(n) % 3 * (kind == "unequal")
    s2 = np.ones(n) if kind == "identical" else variances(df)
    s2[1::3] *= kind != "some constant"
    s2[0] *= 1e60 if kind == "huge outlier" else 1
    df, s2 = np.append(df, 0), np.append(s2, np.nan)  # a gene with no residual df
    found = moderate(s2, df, trend=np.arange(n + 1.0) if trend else None, robust=robust)
    assert (np.isfinite(found.variance) & (found.variance > 0)).all()
    assert (found.df <= df.sum()).all()
    assert found.variance[-1] == found.prior_variance[-1]


def test_lowess_is_clevelands():
    rng = np.random.default_rng(0)
    x = rng.gamma(2, size=500)
    y = np.sin(x) + rng.standard_t(2, 500)
    np.testing.assert_allclose(
        lowess(x, y, 0.4).at(x), reference_lowess(y, x, 0.4, delta=np.ptp(x) / 100, return_sorted=False)
    )


@pytest.mark.parametrize(
    ("ours", "theirs"), [("BH", "fdr_bh"), ("BY", "fdr_by"), ("holm", "holm"), ("bonferroni", "b")]
)
def test_adjustments_leave_out_missing_tests(ours, theirs):
    p = np.random.default_rng(0).random(50) ** 4
    adjusted = ADJUSTMENTS[ours](np.append(np.nan, p))
    np.testing.assert_allclose(adjusted, np.append(np.nan, multipletests(p, method=theirs)[1]))


def test_robust_keeps_an_infinite_prior_df_as_limma_does():
    rng = np.random.default_rng(0)
    variance = np.clip(10 / rng.chisquare(10, 400) * rng.chisquare(4, 400) / 4, 0.25, 2.9)
    found = moderate(variance, np.full(400, 4.0), robust=True)
    assert np.isinf(found.prior_df).all()
    np.testing.assert_allclose(found.prior_variance, variance.mean())
