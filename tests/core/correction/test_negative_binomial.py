import numpy as np
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from expr_pca.core.correction import negative_binomial as nb


@given(seed=st.integers(0, 1000))
def test_quantile_equals_scipy(seed):
    rng = np.random.default_rng(seed)
    mean, dispersion = 10 ** rng.uniform(-3, 6, 200), 10 ** rng.uniform(-4, 1.5, 200)
    p = np.concatenate([rng.uniform(0, 0.9999, 150), 10 ** rng.uniform(-30, -1, 50)])
    expected = stats.nbinom.ppf(p, 1 / dispersion, 1 / (1 + dispersion * mean))
    assert_allclose(nb.quantile(p, mean, dispersion), expected, rtol=1e-6)


def test_quantile_inverts_the_cdf():
    counts, mean, dispersion = np.arange(60.0), np.full(60, 20.0), np.full(60, 0.3)
    assert_array_equal(nb.quantile(nb.cdf(counts, mean, dispersion), mean, dispersion), counts)


def test_fit_equals_statsmodels():
    rng = np.random.default_rng(0)
    design, offset = np.column_stack([np.ones(20), rng.normal(size=(20, 2))]), rng.normal(size=20)
    counts = rng.negative_binomial(2, 0.05, (20, 5)).astype(float)
    family = sm.families.NegativeBinomial(alpha=0.4)
    expected = [sm.GLM(y, design, family, offset=offset).fit().params for y in counts.T]
    assert_allclose(nb.Model(design, offset).fit(counts, 0.4).T, expected, atol=1e-3)
