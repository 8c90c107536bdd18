import subprocess
import sys

import numpy as np
import pytest

import expr_pca as ep
from tests.support.linear import stored_study
from tests.support.mixed import LMER_CASES, lmer_study


@pytest.mark.parametrize(
    ("counts", "options", "kind"),
    [
        (False, {}, "OLS"),
        (False, {"weights": "w", "sample_weights": True}, "WLS"),
        (True, {}, "WLS"),
        (True, {"block": "subject", "correlation": 0.4}, "GLS"),
    ],
)
def test_least_squares_models_have_the_fits_estimates(counts, options, kind):
    fit = ep.tl.lm_fit(stored_study(counts), "~ group + age", **options)
    result = ep.tl.gene_model(fit, "g7")
    assert type(result.model).__name__ == kind
    assert list(result.resid.index) == list(fit.samples)
    np.testing.assert_allclose(result.params[fit.design.columns], fit.coefficients.loc["g7"])
    np.testing.assert_allclose(result.bse, fit.stdev_unscaled.loc["g7"] * fit.sigma["g7"])


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize("name", LMER_CASES)
def test_mixed_models_have_the_fits_estimates(name):
    formula, uneven = LMER_CASES[name]
    fit = ep.tl.lm_fit(lmer_study(uneven), formula, weights="w" if uneven else None)
    result = ep.tl.gene_model(fit, "g1")
    np.testing.assert_allclose(result.fe_params, fit.coefficients.loc["g1"], atol=1e-4)
    assert result.scale == pytest.approx(fit.sigma["g1"] ** 2, rel=1e-3)
    assert "subject" in str(result.summary())


def test_columns_that_repeat_others_are_named():
    fit = ep.tl.lm_fit(stored_study(), "~ group + subject")
    with pytest.warns(ep.StudyWarning, match="'subjectp3', 'subjectp5' repeat others"):
        assert ep.tl.gene_model(fit, "g0").df_resid == 6


def test_what_cannot_be_handed_over_is_refused():
    adata = lmer_study(uneven=False)
    fit = ep.tl.lm_fit(adata, "~ time + (time | subject) + (1 | run)")
    for gene, message in [("g0", "cannot hold"), ("nope", "no gene 'nope'")]:
        with pytest.raises(ep.InputError, match=message):
            ep.tl.gene_model(fit, gene)
    adata.X[0, 0] += 1
    with pytest.raises(ep.InputError, match="changed since"):
        ep.tl.gene_model(fit, "g0")


def test_statsmodels_is_not_imported_before_it_is_used():
    code = "import sys, expr_pca as ep; ep.tl.gene_model; sys.exit('statsmodels' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
