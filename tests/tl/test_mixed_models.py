import pickle

import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import expr_pca as ep
from benchmarks.validation.lmer_cases import gaps
from expr_pca.models.caveats import CaveatKind
from tests.support.linear import study_with_zeros, table
from tests.support.mixed import FIXTURES, LMER_CASES, lmer_study, repeated

BY_SUBJECT = "~ group + (1 | subject)"


@pytest.mark.parametrize("name", LMER_CASES)
def test_gives_the_fit_of_lmertest(name):
    formula, uneven = LMER_CASES[name]
    fit = ep.tl.lm_fit(lmer_study(uneven), formula, weights="w" if uneven else None)
    found = gaps(fit, pd.read_csv(FIXTURES / f"{name}.csv"))
    assert found["compared"] >= 4
    assert found["criterion"] < 1e-6
    assert found[["coef", "se", "df", "var"]].max() < 1e-4


def test_a_block_is_a_random_intercept():
    adata = repeated(n_genes=60)
    expected = table(adata, BY_SUBJECT)
    assert list(expected.columns) == ["logFC", "AveExpr", "t", "df", "P.Value", "adj.P.Val", "B"]
    for formula in ("~ group", BY_SUBJECT):
        pd.testing.assert_frame_equal(table(adata, formula, fit={"block": "subject"}), expected)
    fit = ep.tl.lm_fit(adata, "~ group", block="subject")
    assert (fit.block, fit.correlation, list(fit.variance_components)) == ("subject", None, ["subject", "residual"])
    assert "(1 | subject)" in fit.method


@given(st.lists(st.integers(1, 5), min_size=4, max_size=8), st.integers(0, 99), st.floats(1e-3, 1e3))
def test_weights_by_sample_and_by_value_agree_on_any_scale(visits, seed, scale):
    """The first are fitted by one rotation, and the second by absorbing the subjects."""
    adata = repeated([3, 2, *visits], 5, seed)
    w = adata.layers["w"][:, 0]
    rotated = ep.tl.lm_fit(adata, BY_SUBJECT, sample_weights=w)
    absorbed = ep.tl.lm_fit(adata, BY_SUBJECT, weights=np.outer(w * scale, np.ones(5)))
    for member in ("coefficients", "df_coefficients", "reml_criterion"):
        np.testing.assert_allclose(getattr(absorbed, member), getattr(rotated, member), 1e-4, 1e-6)
    np.testing.assert_allclose(absorbed.variance_components, rotated.variance_components * [1, scale], 1e-4, 1e-8)


@pytest.mark.parametrize("coef", ["visit", "visitv2"])
def test_a_balanced_comparison_within_subjects_is_that_with_fixed_subjects(coef):
    adata = repeated([3] * 6, 300)
    mixed, fixed = table(adata, "~ visit + (1 | subject)", coef), table(adata, "~ visit + subject", coef)
    np.testing.assert_allclose(mixed["P.Value"], fixed["P.Value"], 1e-3)


def test_a_balanced_comparison_between_subjects_is_that_of_their_means():
    adata = repeated([2] * 8, 40, subject_sd=3)  # too few genes for the residual variance to inform the prior
    means = ad.AnnData(adata.X.reshape(8, 2, -1).mean(axis=1), adata.obs[::2], adata.var)
    np.testing.assert_allclose(table(adata, BY_SUBJECT)["P.Value"], table(means, "~ group")["P.Value"], 0.02)


def test_a_variance_of_zero_does_not_give_subjects_the_df_of_samples():
    fit = ep.tl.lm_fit(repeated([5] * 6, 100, subject_sd=0), BY_SUBJECT)
    assert (fit.variance_components["subject"] < 1e-8).sum() > 30
    np.testing.assert_allclose(fit.df_coefficients["groupb"], 4, 1e-4)


@pytest.mark.parametrize("visits", [[2] * 6, [1, 8, 2, 1, 6, 3, 2, 9]])
@pytest.mark.parametrize("coef", ["group", "site"])
def test_null_genes_keep_their_level(visits, coef):
    p = table(repeated(visits, 4000), f"~ {coef} + (1 | subject)")["P.Value"]
    assert 0.035 < (p < 0.05).mean() < 0.07
    assert (p < 0.001).mean() < 0.004


def test_tests_do_not_depend_on_the_coding_or_the_units():
    adata = lmer_study(uneven=True)
    expected = table(adata, "~ site + time + (time | subject)", "site")
    adata.obs["time"] = 2000 + 365 * adata.obs["time"]
    found = table(adata, "~ 0 + site + time + (time | subject)", "site", fit={"reference": {"site": "site2"}})
    np.testing.assert_allclose(found[["F", "df"]], expected[["F", "df"]], 1e-3)


def test_lfc_and_confidence_limits_use_each_genes_df():
    adata = repeated(n_genes=80, uneven=True)
    plain = table(adata, BY_SUBJECT, confint=0.6)
    assert (((plain["CI.L"] > 0) | (plain["CI.R"] < 0)) == (plain["P.Value"] < 0.4)).all()
    assert (table(adata, BY_SUBJECT, lfc=0.2)["P.Value"] > plain["P.Value"]).all()
    estimate = ep.tl.ebayes(ep.tl.lm_fit(adata, BY_SUBJECT)).estimate([0, 1])
    np.testing.assert_allclose([estimate.t, estimate.df], plain[["t", "df"]].T)


@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize("options", [{}, {"correlation": "consensus"}])
@pytest.mark.parametrize("store", [sparse.csr_matrix, lambda x: da.from_array(x, (5, 400))])
def test_sparse_and_lazy_data_give_the_same_table(store, options, counts):
    adata = study_with_zeros()
    fitting = {"block": "subject", "weights": "auto" if counts else None, **options}
    expected = table(adata, "~ group", fit=fitting)
    adata.X, adata.layers["counts"] = store(adata.X), store(adata.layers["counts"])
    pd.testing.assert_frame_equal(table(adata, "~ group", fit=fitting), expected, rtol=1e-4, atol=1e-5)


def test_genes_without_a_fit_are_counted_and_get_no_p_value():
    adata = repeated([3] * 8, 60)
    adata.X[:, 0] = np.repeat(adata.X[::3, 0], 3)  # no residual variance, so the likelihood has no peak
    adata.X[:, 1], adata.X[:, 2] = 5, np.nan
    adata.X[adata.obs["group"] == "a", 3] = np.nan
    adata.X[6:, 4] = np.nan  # one subject in each group, so it gets the prior
    adata.X[np.arange(24) % 3 > 0, 5] = np.nan  # one sample of each subject, which still compares the groups
    with pytest.warns(ep.StudyWarning, match="did not converge for 1 gene.*'g0'"):
        fit = ep.tl.ebayes(ep.tl.lm_fit(adata, BY_SUBJECT))
    found = ep.tl.top_table(fit).loc[adata.var_names]
    assert list(fit.converged.index[~fit.converged]) == ["g0"]
    assert list(found.index[found["P.Value"].isna()]) == ["g0", "g1", "g2", "g3"]
    assert found.attrs["caveat_kinds"] == [CaveatKind.NOT_CONVERGED, CaveatKind.UNTESTED]
    assert fit.df_coefficients.loc["g4", "groupb"] < 1e-3
    assert fit.df_coefficients.loc["g5", "groupb"] == pytest.approx(6, abs=1e-3)
    assert ep.tl.top_table(fit, contrast=["groupb", "2 * groupb"])["F"].isna().sum() == 4


def test_exact_zeros_do_not_shrink_a_mixed_models_variance():
    adata = study_with_zeros()
    fit, plain = (ep.tl.lm_fit(adata, BY_SUBJECT, weights=weights) for weights in ("auto", "voom"))
    assert fit.df_coefficients["groupc"].iloc[:50].median() == pytest.approx(2, abs=0.2)  # 4 subjects, less 2 means
    assert (fit.variance_components["subject"] / plain.variance_components["subject"]).iloc[:50].median() > 1.1
    assert (fit.coefficients["groupb"].iloc[:50] < -3).all()


def test_a_gene_that_treatment_switches_on_is_found_in_pairs():
    """Its zeros say nothing of the variance within subjects, which the prior then gives."""
    adata, rng = repeated([2] * 4, 400), np.random.default_rng(0)
    adata.X = rng.poisson(np.exp2(adata.X))
    adata.X[::2, :30] = 0
    ep.pp.normalize(adata, group="visit")
    assert (table(adata, "~ visit + (1 | subject)")["adj.P.Val"].iloc[:30] < 0.01).all()


def test_a_component_is_calibrated_in_a_mixed_model():
    adata = repeated([3] * 15, 600, subject_sd=0.3)
    ep.tl.pca(adata)
    found = table(adata, "~ PC1 + (1 | subject)")
    assert (found["P.calibrated"] < 0.05).mean() < 0.075 < (found["P.Value"] < 0.05).mean()


def test_a_model_too_wide_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("expr_pca.models.random._MAX_BYTES", 100)
    assert ep.tl.lm_fit(repeated(), BY_SUBJECT).converged.all()  # the genes share their matrices
    with pytest.raises(ep.InputError, match="correlation='consensus'"):
        ep.tl.lm_fit(repeated(), BY_SUBJECT, weights="w")


def test_a_fit_can_be_pickled():
    fit = ep.tl.ebayes(ep.tl.lm_fit(study_with_zeros(), BY_SUBJECT))
    pd.testing.assert_frame_equal(ep.tl.top_table(pickle.loads(pickle.dumps(fit))), ep.tl.top_table(fit))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("~ group + (1 | id)", {}, "Every sample has its own 'id'"),
        ("~ group", {"block": "id"}, "Every sample has its own 'id'"),
        ("~ group", {"block": "id", "correlation": "consensus"}, "Every sample has its own 'id'"),
        ("~ group + (1 | study)", {}, "the same 'study'"),
        ("~ group + (1 | group)", {}, "coincides with the fixed term 'group'"),
        ("~ time + subject", {"block": "subject"}, "coincides with the fixed term 'subject'"),
        ("~ group + (1 | subject) + (1 | alias)", {}, "cannot be told apart"),
        ("~ group + (visit | subject)", {}, "too few distinct samples"),
        ("~ group + (time + I(2 * time) | subject)", {}, "repeat the others"),
        ("~ group + (1 | log(time))", {}, "names groups"),
        ("~ group + (run + site | subject)", {}, "the limit"),
        ("~ group + 1 | subject", {}, "out of place"),
        ("~ group * (1 | subject)", {}, "out of place"),
        ("~ group + (1 | 1)", {}, "no column of groups"),
        ("~ group + (1 | donor)", {}, "no column 'donor'"),
        (BY_SUBJECT, {"block": "subject", "correlation": 0.3}, "not both"),
        ("~ group", {"block": "subject", "correlation": "limma"}, '"consensus" or lie between'),
    ],
)
def test_a_model_that_cannot_be_estimated_is_refused(formula, options, message):
    adata = repeated([2] * 10)
    adata.obs = adata.obs.assign(id=adata.obs_names, study="x", alias=adata.obs["subject"] + "x")
    with pytest.raises(ep.InputError, match=message):
        ep.tl.lm_fit(adata, formula, **options)
