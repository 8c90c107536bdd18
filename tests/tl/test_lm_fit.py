import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

import expr_pca as ep
from benchmarks.validation.limma_cases import ARRAY_CASES, COUNT_CASES, differences
from expr_pca.core.linear.zeros import exact_zeros
from expr_pca.study.slots import notes
from tests.support.linear import FIXTURES, stored_study, study, study_with_zeros, table


@pytest.mark.parametrize("name", [*ARRAY_CASES, *COUNT_CASES])
def test_gives_limmas_table(name):
    case = (ARRAY_CASES | COUNT_CASES)[name]
    expected = pd.read_csv(FIXTURES / f"{name.replace(' ', '_')}.csv", index_col=0)
    gaps = differences(case.run(stored_study(name in COUNT_CASES)).iloc[expected.index], expected)
    assert gaps.filter(["t", "F"]).item() < case.tolerance
    assert gaps.get("correlation", 0) < 1e-3
    assert (gaps < 10 * case.tolerance).all()


def test_the_law_counts_separate_the_cell_types(real_data):
    folder = real_data / "batch_datasets" / "law_GSE63310"
    adata = ep.read(folder / "counts.csv", folder / "samples.csv")
    ep.pp.normalize(adata, group="group")
    fit = ep.tl.ebayes(ep.tl.lm_fit(adata, "~ 0 + group + lane"))
    hits = ep.tl.count_significant(fit, contrast=["Basal - LP", "LP - ML"])[["up", "down"]].sum(axis=1)
    assert fit.voom is not None
    assert hits["Basal - LP"] > 9000 > hits["LP - ML"] > 5000


@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize(
    "store", [sparse.csr_matrix, lambda x: da.from_array(x, (5, -1)), lambda x: da.from_array(x, (-1, 250))]
)
def test_sparse_and_lazy_data_give_the_same_table(store, counts):
    adata, other = stored_study(counts), stored_study(counts)
    other.X = store(adata.X)
    if counts:
        other.layers["counts"] = store(adata.layers["counts"])
    pd.testing.assert_frame_equal(table(other, "~ group + age", "group"), table(adata, "~ group + age", "group"))


def test_sample_weights_refuse_lazy_data():
    adata = study()
    adata.X = da.from_array(adata.X)
    with pytest.raises(ep.InputError, match="in memory"):
        ep.tl.lm_fit(adata, "~ group", sample_weights=True)


def test_raw_counts_are_refused():
    adata = stored_study(counts=True)
    raw = ep.read(pd.DataFrame(adata.layers["counts"].T, adata.var_names, adata.obs_names), adata.obs)
    with pytest.raises(ep.InputError, match="normalize"):
        ep.tl.lm_fit(raw, "~ group")


def test_voom_survives_subsetting_but_never_ignores_a_changed_matrix():
    adata = stored_study(counts=True)
    assert ep.tl.lm_fit(adata[2:, 100:], "~ group").voom is not None
    assert ep.tl.lm_fit(adata, "~ group", weights=None).voom is None
    adata.X = adata.X - adata.X.mean(axis=0)
    with pytest.raises(ep.InputError, match="X has been changed"):
        ep.tl.lm_fit(adata, "~ group")
    assert ep.tl.lm_fit(adata, "~ group", weights="voom").amean.min() > 0


def test_voom_follows_quantile_normalisation():
    adata = stored_study(counts=True)
    ep.pp.normalize(adata, quantile=True)
    means = ep.tl.lm_fit(adata, "~ 0 + subject").coefficients.mean()
    assert np.ptp(means) < 1e-3 < np.ptp(ep.tl.lm_fit(stored_study(True), "~ 0 + subject").coefficients.mean())


def test_corrected_data_gets_the_one_step_formula():
    adata = study()
    ep.pp.remove_batch_effect(adata, "batch", keep="group")
    with pytest.raises(ep.InputError, match=r"~ group \+ batch"):
        ep.tl.lm_fit(adata, "~ group", layer="corrected")
    allowed = table(adata, "~ group", fit={"layer": "corrected", "allow_corrected": True})
    assert "too small" in allowed.attrs["caveats"][0]
    assert "corrected_unadjusted" not in allowed


def test_weights_are_matched_by_id_and_zero_is_missing():
    adata = stored_study()
    weights = adata.layers["w"]
    weights[3, :50] = 0
    expected = table(adata, "~ group", fit={"weights": "w"})
    shuffled = pd.DataFrame(weights.T, adata.var_names, adata.obs_names).iloc[::-1, ::-1]
    for given in (weights, weights.T, shuffled):
        pd.testing.assert_frame_equal(table(adata, "~ group", fit={"weights": given}), expected)
    adata.X[3, :50] = np.nan
    np.testing.assert_allclose(table(adata, "~ group", fit={"weights": "w"})["F"], expected["F"])


def test_sample_weights_single_out_the_noisy_sample_and_can_be_given():
    adata = stored_study()
    weights = ep.tl.array_weights(adata, "~ group")
    assert (weights.idxmin(), weights.prod()) == ("s3", pytest.approx(1))
    adata.obs["quality"] = weights
    expected = table(adata, "~ group", fit={"sample_weights": True})
    for option in ({"sample_weights": weights[::-1]}, {"sample_weights": "quality"}, {"weights": weights.to_numpy()}):
        pd.testing.assert_frame_equal(table(adata, "~ group", fit=option), expected)


def test_sample_weights_with_missing_values_are_limmas():
    adata = stored_study()
    adata.X[adata.layers["w"] < 1] = np.nan
    np.testing.assert_allclose(ep.tl.array_weights(adata, "~ group"), np.loadtxt(FIXTURES / "gappy_weights.txt"), 1e-3)


def test_blocking_recovers_the_correlation_with_missing_values():
    adata = study(400, group=list("ab") * 30, subject=[f"p{i % 20}" for i in range(60)])
    rng = np.random.default_rng(1)
    adata.X = rng.normal(8, 1, adata.shape) + np.tile(rng.normal(size=(20, 400)), (3, 1))
    adata.X[rng.random(adata.shape) < 0.2] = np.nan
    adata.X[:, 0], adata.X[:, 1] = np.nan, 3
    fit = ep.tl.lm_fit(adata, "~ group", block="subject", correlation="consensus")
    assert fit.correlation == pytest.approx(0.5, abs=0.03)
    given = ep.tl.lm_fit(adata, "~ group", block="subject", correlation=fit.correlation)
    pd.testing.assert_frame_equal(given.stdev_unscaled, fit.stdev_unscaled)


def test_a_consensus_that_cannot_be_estimated_is_refused_unless_the_subject_is_a_term():
    adata = study()
    assert ep.tl.lm_fit(adata, "~ batch + subject", block="subject", correlation="consensus").correlation is None
    assert "already allows" in notes(adata)[-1]
    with pytest.raises(ep.InputError, match="cannot be estimated"):
        ep.tl.lm_fit(adata, "~ batch + group:sex", block="group", correlation="consensus")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("~ factor(age)", {}, "add replicates"),
        ("~ group", {"weights": np.ones((3, 3))}, "shape"),
        ("~ group", {"weights": -np.ones((12, 80))}, "not negative"),
        ("~ group", {"weights": [[1], [1, 2]]}, "must be numbers"),
        ("~ group", {"weights": "nope"}, "no layer"),
        ("~ group", {"weights": "voom"}, "needs counts"),
        ("~ group", {"sample_weights": np.arange(12)}, "'s0'"),
        ("~ group", {"sample_weights": "group"}, "must be numbers"),
        ("~ group", {"correlation": 0.5}, "block="),
        ("~ group", {"block": "group", "correlation": -0.5}, "between -0.333 and 1"),
        ("~ group", {"block": "donor"}, "no column"),
    ],
)
def test_bad_options_are_refused(formula, options, message):
    with pytest.raises(ep.InputError, match=message):
        ep.tl.lm_fit(study(), formula, **options)


def test_a_fit_does_not_follow_later_changes():
    adata = stored_study()
    fit = ep.tl.lm_fit(adata, "~ group", weights="w")
    expected = table(adata, "~ group", fit={"weights": "w"})
    adata.X[:], adata.layers["w"][:], adata.var["added"] = 0, 1, 1
    pd.testing.assert_frame_equal(ep.tl.top_table(ep.tl.ebayes(fit)).loc[adata.var_names], expected)


@pytest.mark.parametrize("value", [np.nan, 3.21])
def test_voom_notices_one_edited_value(value):
    adata = stored_study(counts=True)
    adata.X[3, 1] = value
    with pytest.raises(ep.InputError, match="X has been changed"):
        ep.tl.lm_fit(adata, "~ group")


@pytest.mark.parametrize(("options", "most"), [({}, 1), ({"block": "subject"}, 2.2)])
def test_voom_holds_neither_log_counts_nor_weights(options, most):
    adata = study(20_000, group=list("ab") * 50, subject=[f"p{i // 4}" for i in range(100)])
    adata.X = np.random.default_rng(0).poisson(np.exp2(adata.X))
    ep.pp.normalize(adata)
    ep.tl.lm_fit(adata[:, :200], "~ group", **options)  # its imports are not the fit's memory
    tracemalloc.start()
    with threadpool_limits(1):
        ep.tl.lm_fit(adata, "~ group", **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < most * adata.X.nbytes


def test_exact_zeros_cost_residual_df_as_in_voomlmfit():
    adata, expected = study_with_zeros(), pd.read_csv(FIXTURES.parent / "mixed" / "voomLmFit.csv", index_col=0)
    fit = ep.tl.lm_fit(adata, "~ group + batch")
    assert expected["df"].nunique() == 3
    np.testing.assert_array_equal(fit.df_residual[expected.index], expected["df"])
    np.testing.assert_allclose(fit.coefficients["groupb"][expected.index], expected["logFC"], atol=2e-3)
    np.testing.assert_allclose(fit.sigma[expected.index], expected["sigma"], rtol=0.01)
    assert (ep.tl.lm_fit(adata, "~ group + batch", weights="voom").df_residual == 8).all()


def test_zeros_that_the_design_cannot_fit_exactly_keep_their_df():
    """A gene seen only in a middle sample lacks a direction of the design, but no line sends both sides to 0."""
    counts = np.random.default_rng(0).poisson(50, (7, 3))
    counts[:, 0], counts[:, 1] = [0, 0, 0, 9, 0, 0, 0], [0, 0, 0, 0, 0, 0, 9]
    found = exact_zeros(counts, np.vander(np.arange(7.0), 2))
    assert found.mask.sum(axis=0).tolist() == [0, 6, 0]


def test_the_weights_of_a_saved_elist_are_used():
    adata = ep.read(FIXTURES.parent / "io" / "weighted.rds")
    ep.pp.normalize(adata, values="log")
    fits = [ep.tl.lm_fit(adata, "~ 1", weights=weights).coefficients for weights in ("auto", "weights", None)]
    assert fits[0].equals(fits[1])
    assert not np.allclose(fits[0], fits[2])
