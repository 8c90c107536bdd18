import json

import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import expr_pca as ep
from benchmarks.validation import batch as validation
from benchmarks.validation.batch import cells
from expr_pca.core.batch import anova, genes, residuals
from tests.support.batch import R, bladder, kinds, simulated, with_effects


def verdict(adata, batch="batch", **options):
    return ep.tl.batch_test(adata, batch, **{"phenotype": "group", **options})


def test_tables_match_r():
    result = verdict(bladder(), phenotype="cancer")
    assert (result.status, result.severity, result.method) == ("batch_effect", "warning", "permutation")
    assert 0 < result.p_value < 0.001
    np.testing.assert_allclose(result.genes["F"], R["gene_F"], rtol=1e-7)
    np.testing.assert_allclose(result.genes["P.Value"], R["gene_p"], rtol=1e-6, atol=1e-12)
    np.testing.assert_allclose(result.pcs["F"], R["pc_F"], rtol=1e-7)
    np.testing.assert_allclose(result.pcs["p_value"], R["pc_p"], rtol=1e-6, atol=1e-12)
    assert "~ cancer + batch" in result.next_step


def test_shares_with_missing_values_match_r():
    result = verdict(bladder(incomplete=True), phenotype="cancer")
    assert result.status == "batch_effect"
    assert result.variance_share == pytest.approx(R["incomplete_share"], rel=1e-8)
    np.testing.assert_allclose(result.genes["variance_share"], R["incomplete_gene_shares"], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "share", "low", "high", "severity"),
    [
        ("GSE5859", 0.090, 0, 0.001, "warning"),
        ("pasilla", 0.233, 0, 0.01, "warning"),
        ("Law", 0.034, 0.01, 0.04, "note"),
    ],
)
def test_known_verdicts(real_data, name, share, low, high, severity):
    adata, phenotype, batch = validation.REAL[name](real_data / "batch_datasets")
    result = verdict(adata, batch, phenotype=phenotype)
    assert (result.status, result.severity, round(result.variance_share, 3)) == ("batch_effect", severity, share)
    assert low < result.p_value < high
    assert result.method == ("rotation" if name == "pasilla" else "permutation")


def test_unbalanced_phenotype_is_not_a_batch_effect():
    adata = simulated([16, 4], [4, 16])
    assert ep.tl.pc_association(adata, "batch")["p_value"].iloc[0] < 0.001
    result = verdict(adata)
    assert (result.status, result.severity, result.reason) == ("none", "ok", "")
    assert result.pcs.loc["PC1", "batch_only"] < 0.01 < result.pcs.loc["PC1", "shared"]
    assert (verdict(adata, phenotype=None).status, verdict(adata, phenotype=None).severity) == ("associated", "warning")


def test_a_small_effect_is_a_note():
    result = verdict(simulated([20, 20], [20, 20], batch=0.3))
    assert (result.status, result.severity) == ("batch_effect", "note")


def test_phenotype_identical_to_batch():
    result = verdict(simulated([6, 0], [0, 6]))
    assert (result.status, result.severity, kinds(result)) == ("confounded", "critical", ["confounded"])
    assert np.isnan(result.p_value) and np.isinf(result.variance_inflation)
    assert result.findings[0].evidence["cross_table"] == [[6, 0], [0, 6]]


def test_nearly_confounded_is_a_warning_whatever_the_status():
    result = verdict(simulated([19, 1], [1, 19]))
    assert result.status in ("none", "inconclusive") and result.severity == "warning"
    assert result.variance_inflation == pytest.approx(1 / (1 - 0.9**2))
    assert kinds(result) == [result.status, "nearly_confounded"]


@pytest.mark.parametrize(
    ("counts", "reason"),
    [
        ([[1, 1], [1, 1]], "too small"),
        ([[2, 1], [1, 2]], "too small"),
        ([[1, 1], [1, 0]], "as many coefficients"),
        ([[5], [5]], "same batch"),
        ([[10, 0], [9, 1]], "single samples"),
    ],
)
def test_inconclusive_says_why(counts, reason):
    result = verdict(simulated(*counts))
    assert result.status == "inconclusive" and reason in result.reason and reason in result.message


def test_a_level_of_one_sample_and_forty_levels():
    assert verdict(simulated([5, 5, 0], [5, 4, 1], batch=0.6)).status == "batch_effect"
    assert verdict(simulated([1] * 40, [1] * 40, batch=0.4)).status == "batch_effect"


def test_several_columns():
    obs = cells([4, 4, 4, 4], [4, 4, 4, 4])
    obs = obs.assign(site=obs["batch"].isin(["b0", "b1"]).astype(int), copy=obs["batch"] + "x", tube=obs.index)
    results = ep.tl.batch_tests(with_effects(obs, batch=0.7), ["batch", "site", "copy", "tube"], phenotype="group")
    assert (results["site"].given, results["batch"].given) == (("group",), ("group", "site"))
    assert [r.status for r in results.values()] == ["batch_effect", "batch_effect", "inconclusive", "inconclusive"]
    assert "exactly as 'batch'" in results["copy"].reason and "of its own" in results["tube"].reason
    assert results["batch"].adj_p_value == 2 * results["batch"].p_value
    assert results["site"].formula == "~ group + batch"


def test_an_innocent_column_is_cleared_by_the_real_one():
    adata, options = validation.innocent(np.random.default_rng(0), 0)
    assert verdict(adata).status == "batch_effect"
    assert verdict(adata, **options).status == "none"


def test_columns_that_hide_each_other_are_reported_together():
    obs = cells([8, 8], [8, 8])
    obs["day"] = obs["batch"].where(obs.index != "s0", "b1")
    results = ep.tl.batch_tests(with_effects(obs, batch=0.7), ["batch", "day"], phenotype="group").values()
    (finding,) = [finding for result in results for finding in result.findings]
    assert (finding.kind, finding.severity, finding.evidence["columns"]) == (
        "batch_effect",
        "warning",
        ["batch", "day"],
    )


def test_confounding_by_two_columns_is_one_finding():
    obs = cells([6, 6]).assign(day=["x", "y"] * 6)
    obs["group"] = (obs["batch"] == "b1") * 1.5 + (obs["day"] == "y") * 1.5
    adata = with_effects(obs)
    assert verdict(adata).status != "confounded"
    results = ep.tl.batch_tests(adata, ["batch", "day"], phenotype="group").values()
    assert [result.status for result in results] == ["confounded"] * 2 and kinds(*results) == ["confounded"]


def test_subjects_are_the_units():
    adata, options = validation.nested([3])(np.random.default_rng(0), 0)
    assert verdict(adata).status == "batch_effect"
    result = verdict(adata, **options)
    assert result.status != "batch_effect" and result.n_genes_affected == 0
    means = adata.to_df().groupby(adata.obs["subject"]).mean()
    by_subject = verdict(ad.AnnData(means, obs=adata.obs.groupby("subject").first()))
    np.testing.assert_allclose(result.genes["F"], by_subject.genes["F"], rtol=1e-6)
    assert "each batch is one subject" in verdict(adata, "subject", **options).reason


@pytest.mark.parametrize("scenario", [validation.nested([2]), validation.crossover])
def test_many_subjects_give_what_few_do(scenario, monkeypatch):
    adata, options = scenario(np.random.default_rng(0), 0.6)
    few = verdict(adata, **options)
    monkeypatch.setattr(genes, "_WIDEST_WITH_SUBJECTS", 0)
    many = verdict(adata, **options)
    assert few.status == "batch_effect"
    pd.testing.assert_frame_equal(many.genes, few.genes, rtol=1e-6)
    monkeypatch.setattr(genes, "can_gather", lambda x: False)
    skipped = verdict(adata, **options)
    assert skipped.genes["F"].isna().all() and skipped.variance_share == pytest.approx(few.variance_share)


def test_pairs_with_missing_values(monkeypatch):
    adata, options = validation.crossover(np.random.default_rng(0), 0.6)
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.1] = np.nan
    few = verdict(adata, **options)
    monkeypatch.setattr(genes, "_WIDEST_WITH_SUBJECTS", 0)
    np.testing.assert_allclose(verdict(adata, **options).genes["F"], few.genes["F"], rtol=1e-6)


@pytest.mark.parametrize("counts", [[[3, 1], [1, 3]], [[5, 4, 3], [3, 4, 5]]])
def test_recoding_changes_nothing_and_the_seed_fixes_the_result(counts):
    adata = simulated(*counts, batch=0.2)
    result = verdict(adata, seed=3)
    adata.obs["lane no. [1]"] = adata.obs["batch"].map({"b0": 30, "b1": 7, "b2": 11}).astype(int)
    adata.obs["group"] = adata.obs["group"].map({"g0": "z", "g1": "a"})
    recoded = verdict(adata, "lane no. [1]", seed=3)
    assert (recoded.p_value, recoded.status) == (result.p_value, result.status)
    assert recoded.variance_share == pytest.approx(result.variance_share)
    assert ep.tl.lm_fit(adata, recoded.formula) is not None and "(`lane no. [1]`)" in recoded.formula


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("store", [np.asfortranarray, sparse.csr_matrix, lambda x: da.from_array(x, chunks=(20, 70))])
def test_every_kind_of_matrix(store, missing):
    adata = bladder(missing)
    expected = verdict(adata, phenotype="cancer")
    result = verdict(ad.AnnData(store(adata.X), obs=adata.obs, var=adata.var), phenotype="cancer")
    assert result.p_value == expected.p_value
    pd.testing.assert_frame_equal(result.genes, expected.genes, rtol=1e-6)


def test_a_sketch_reaches_the_same_verdicts(monkeypatch):
    monkeypatch.setattr(residuals, "_EXACT_SAMPLES", 0)
    for size, status in [(0, "none"), (0.2, "batch_effect")]:
        adata = simulated([150, 60], [60, 150], batch=size)
        adata.X = da.from_array(adata.X, chunks=(150, 300))
        assert verdict(adata).status == status


def test_constant_and_empty_genes_change_nothing():
    adata = simulated([5, 5], [5, 5], batch=0.2)
    expected = verdict(adata)
    padded = verdict(ad.AnnData(np.hstack([adata.X, np.tile([7.3, 0, np.nan], (20, 30))]), obs=adata.obs))
    assert padded.p_value == expected.p_value and padded.variance_share == pytest.approx(expected.variance_share)


def test_corrected_data_gets_no_p_value():
    adata = simulated([6, 3], [3, 6], batch=0.6)
    ep.pp.combat(adata, "batch", keep="group")
    result = verdict(adata, layer="corrected")
    assert result.status == "inconclusive" and "corrected" in result.reason and result.variance_share < 0.01
    assert np.isnan(result.p_value) and result.genes["P.Value"].isna().all() and result.pcs["p_value"].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": "lane"}, "no column 'lane'"),
        ({"batch": ["batch"]}, "batch_tests"),
        ({"batch": "group"}, "two roles"),
        ({"phenotype": "id"}, "cannot be the phenotype"),
        ({"covariates": "gaps"}, "no value for 1 sample: 's0'"),
        ({"block": ["id", "gaps"]}, "one column"),
        ({"seed": -1}, "seed"),
        ({"layer": "counts"}, "normalize"),
    ],
)
def test_bad_input(options, message):
    adata = simulated([3, 3], [3, 3])
    adata.obs = adata.obs.assign(id=adata.obs_names, gaps=[None, *"ab" * 5, "a"])
    adata.layers["counts"] = np.rint(2**adata.X)
    with pytest.raises(ep.InputError, match=message):
        verdict(adata, **options)


def test_names_stay_text():
    adata = simulated([4, 4], [4, 4], batch=1)
    adata.obs["<script>"] = adata.obs["batch"]
    result = verdict(adata, "<script>")
    assert "'<script>': batch_effect" in repr(result) and "<script>" not in result._repr_html_()


@given(st.integers(0, 2**32), st.integers(4, 16), st.sets(st.sampled_from(["covariates", "block", "phenotype"])))
def test_any_design_gets_a_sound_verdict(seed, n, used):
    rng = np.random.default_rng(seed)
    obs = pd.DataFrame({name: rng.integers(rng.integers(1, 5), size=n).astype(str) for name in ("batch", "day")})
    obs = obs.assign(group=rng.permutation(n) % 2, age=rng.normal(size=n), subject=rng.integers(n // 2, size=n))
    options = {"covariates": "age", "block": "subject", "phenotype": "group"}
    results = ep.tl.batch_tests(with_effects(obs.rename(index=str)), ["batch", "day"], **{k: options[k] for k in used})
    for result in results.values():
        assert not result.p_value <= 0 and not result.variance_share > 1 and not result.variance_inflation < 1
        assert result.status in ("confounded", "inconclusive") or np.isfinite(result.p_value)
        assert "nan" not in result.message.split() and "nan%" not in result.message
        json.dumps([finding.evidence for finding in result.findings], allow_nan=False)


@pytest.mark.parametrize("missing", [0.3, 0.8])
def test_many_batches_with_missing_values_give_what_the_general_fit_does(missing, monkeypatch):
    rng, obs = np.random.default_rng(0), cells([2] * 12, [1] * 12)
    adata = with_effects(obs.assign(lane=list("xyzz") * 9, age=rng.choice([0.5, 2.5], 36)), batch=0.3)
    adata.X[rng.random(adata.shape) < missing] = np.nan
    adata.X[:, 0], adata.X[:, 1] = np.nan, 7.3
    absorbed = verdict(adata, covariates="age", other_batches="lane")
    monkeypatch.setattr(anova, "_MANY_LEVELS", np.inf)
    general = verdict(adata, covariates="age", other_batches="lane")
    assert absorbed.p_value == general.p_value
    pd.testing.assert_frame_equal(absorbed.genes, general.genes, rtol=1e-5)


def test_many_groups_give_what_the_general_fit_does(monkeypatch):
    rng, obs = np.random.default_rng(0), cells(*[[2, 1, 0], [0, 1, 2]] * 6)
    adata = with_effects(obs.assign(age=rng.normal(size=36), site=obs["group"] < "g3"), batch=0.3)
    general = verdict(adata, covariates=["age", "site"])
    monkeypatch.setattr(anova, "_VERY_MANY_LEVELS", 10)
    absorbed = verdict(adata, covariates=["age", "site"])
    assert absorbed.p_value == general.p_value
    pd.testing.assert_frame_equal(absorbed.genes, general.genes, rtol=1e-5)
    pd.testing.assert_frame_equal(absorbed.pcs, general.pcs, rtol=1e-5)
