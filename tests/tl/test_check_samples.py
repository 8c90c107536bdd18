import json
import pickle

import dask.array
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import expr_pca as ep
from expr_pca.checks.findings import SAMPLE_FAULTS
from tests.support.samples import add_noise, as_counts, exchange, flagged, overwrite, roles, study

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def check(adata, **more):
    return ep.tl.check_samples(adata, **(roles(adata) | more))


def found(result):
    return {kind: flagged(result, kind) for kind in {finding.kind for finding in result.findings}}


def faulty(n=36, **settings):
    adata = study(n, **{"batches": 3, "batch_effect": 1, "seed": 5} | settings)
    exchange(adata, "group", 2, 21)
    overwrite(adata, 8, 4, sd=0.05)
    add_noise(adata, 13, 1.0)
    add_noise(adata, 30, 3.0)
    return adata


FAULTS = {"possible_swap": {"s2", "s21"}, "duplicate": {"s4", "s8"}, "outlier": {"s13", "s30"}}


@pytest.mark.parametrize("batch_effect", [0, 1, 6])
def test_no_fault_hides_another_nor_does_a_batch(batch_effect):
    result = check(faulty(batch_effect=batch_effect))
    assert found(result) == FAULTS
    assert result.table.loc["s2", "resembles"] == "group = g0"
    assert result.table.loc["s8", "duplicate_of"] == "s4"
    assert result.table.loc["s30", "flags"] == "outlier"
    assert set(result.flagged) == set().union(*FAULTS.values())


def test_an_unrecorded_batch_hides_nothing():
    assert found(check(faulty(batch_effect=5), batch=None)) == FAULTS


@pytest.mark.parametrize(
    "store",
    [
        np.asfortranarray,
        lambda x: x.astype(np.float32),
        sparse.csr_matrix,
        sparse.csc_array,
        lambda x: dask.array.from_array(x, chunks=(10, -1)),
        lambda x: dask.array.from_array(x, chunks=(-1, 333)),
    ],
)
def test_any_storage(store):
    adata = faulty()
    expected = check(adata).table["distance"]
    adata.X = store(adata.X)
    result = check(adata)
    assert found(result) == FAULTS
    np.testing.assert_allclose(result.table["distance"], expected, rtol=1e-3)


@pytest.mark.parametrize("share", [0.05, 0.3])
def test_missing_values(share):
    adata = faulty()
    adata.X[np.random.default_rng(0).random(adata.shape) < share] = np.nan
    assert found(check(adata)) == FAULTS


def test_samples_that_are_mostly_filled_in_are_not_duplicates():
    adata = study(batches=2, batch_effect=1)
    adata.X[0, 100:], adata.X[2, :900] = np.nan, np.nan
    assert not flagged(check(adata), "duplicate")


def test_thousands_of_lazy_samples():
    adata = faulty(4500, genes=500)
    adata.X = dask.array.from_array(adata.X, chunks=(1500, -1))
    ep.tl.pca(adata, 10)
    assert found(check(adata)) == FAULTS


@pytest.mark.parametrize(
    "settings",
    [
        {"n": 4},
        {"n": 4, "noise": (1, 3)},
        {"n": 6, "noise": (1, 3)},
        {"n": 12, "groups": 6},
        {"n": 30, "groups": 3, "noise": (1, 1, 3)},
        {"n": 20, "subject": 4},
        {"n": 12, "batches": 6, "batch_effect": 3},
        {"n": 24, "batches": 2, "batch_effect": 3, "effect": 0, "lopsided": True},
        {"n": 24, "effect": 0, "latent": 0.5},
    ],
)
def test_clean_studies_are_left_alone(settings):
    studies = [study(**settings, genes=500, seed=seed) for seed in range(4)]
    assert [check(adata).findings for adata in studies] == [()] * 4
    assert [ep.tl.check_samples(adata).flagged for adata in studies] == [()] * 4


def test_without_a_sheet():
    adata = faulty()
    adata.obs = adata.obs[[]]
    result = ep.tl.check_samples(adata)
    assert found(result) == {kind: FAULTS[kind] for kind in ("duplicate", "outlier")}
    assert "no phenotype" in result.skipped["possible_swap"]


@pytest.mark.parametrize("n", [4, 6, 8])
def test_faults_in_the_smallest_studies(n):
    noisy, copied = study(n), study(n)
    add_noise(noisy, 1, 1.5)
    overwrite(copied, 0, 2, sd=0.02)
    assert found(check(noisy)) == {"outlier": {"s1"}}
    assert found(check(copied)) == {"duplicate": {"s0", "s2"}}


@pytest.mark.parametrize(("n", "groups"), [(6, 2), (9, 3)])
def test_an_exchange_between_groups_of_three(n, groups):
    adata = study(n, groups=groups)
    exchange(adata, "group", 0, 1)
    result = check(adata)
    assert found(result) == {"possible_swap": {"s0", "s1"}}
    assert "may have been exchanged" in result.findings[0].message
    assert {finding.alternative.without for finding in result.findings} == {("s0", "s1")}


def test_groups_that_differ_in_a_few_genes():
    adata = study(24, 3000, effect=0, latent=0.5)
    adata.X[::2, :6] += 3
    exchange(adata, "group", 4, 9)
    assert found(check(adata)) == {"possible_swap": {"s4", "s9"}}


def test_a_swap_in_a_confounded_study():
    adata = study()
    exchange(adata, "group", 0, 1)
    adata.obs["batch"] = adata.obs["group"]
    assert found(check(adata)) == {"possible_swap": {"s0", "s1"}}


def test_whole_columns_exchanged_across_strong_batches():
    adata = study(36, batches=3, batch_effect=3)
    adata.X[[0, 35]] = adata.X[[35, 0]]
    assert found(check(adata)) == {"possible_swap": {"s0", "s35"}}


def test_a_sample_rerun_in_another_batch():
    adata = study(48, batches=2)
    overwrite(adata, 40, 0, sd=0.03)
    adata.X[24:] += np.random.default_rng(1).normal(size=adata.n_vars)
    assert found(check(adata)) == {"duplicate": {"s0", "s40"}}


def test_a_copy_under_another_label_says_so():
    adata = study()
    overwrite(adata, 1, 0)
    finding = check(adata).findings[0]
    assert (finding.kind, finding.samples) == ("duplicate", ("s0", "s1"))
    assert "differ in 'group'" in finding.message


def test_copies_and_like_outliers_do_not_vouch_for_each_other():
    adata = study(30)
    adata.X[[0, 2]] += np.random.default_rng(1).normal(size=adata.n_vars)
    add_noise(adata, 5, 1.5)
    overwrite(adata, 7, 5)
    overwrite(adata, 9, 5)
    assert found(check(adata)) == {"outlier": {"s0", "s2", "s5", "s7", "s9"}, "duplicate": {"s5", "s7", "s9"}}


def test_samples_of_one_subject_are_not_duplicates_unless_copied():
    adata = study(20, effect=0.1, subject=5)
    adata = adata[[0, 1, 2, 3, *range(4, 20, 2)]].copy()
    assert flagged(check(adata, block=None), "duplicate") == {"s0", "s1", "s2", "s3"}
    assert not check(adata).findings
    overwrite(adata, 1, 0)
    assert flagged(check(adata), "duplicate") == {"s0", "s1"}


def test_samples_exchanged_between_subjects():
    adata = study(24, subject=3)
    adata.X[[0, 2]] = adata.X[[2, 0]]
    result = check(adata)
    assert found(result) == {"possible_swap": {"s0", "s1", "s2", "s3"}}
    assert result.table.loc["s0", "resembles"] == "subject = p1"


def test_labels_exchanged_within_a_pair():
    adata = study(20, subject=2)
    exchange(adata, "group", 4, 5)
    assert found(check(adata)) == {"possible_swap": {"s4", "s5"}}


def with_sexes(ids, levels=("M", "F"), n_male=12):
    adata = study()
    male = np.arange(adata.n_obs) < n_male
    adata.X[:, :3] += 4 * np.outer(male, [-1, 1, 1])
    adata.var_names = [*ids, *adata.var_names[3:]]
    adata.obs["Sex"] = np.where(male, *levels)
    return adata


@pytest.mark.parametrize(
    ("ids", "levels"),
    [
        (["XIST", "RPS4Y1", "DDX3Y"], ("male", "Female")),
        (["Xist", "Eif2s3y", "Ddx3y"], ("M", "F")),
        (["ENSG00000229807.13", "ENSG00000129824.16", "ENSG00000067048.17"], (2, 1)),
        (["214218_s_at", "201909_at", "205000_at"], (0, 1)),
    ],
)
def test_sex_markers_against_a_sex_column(ids, levels):
    adata = with_sexes(ids, levels)
    assert not check(adata).findings
    adata.obs.loc["s3", "Sex"] = levels[1]
    result = check(adata)
    assert found(result) == {"possible_swap": {"s3"}}
    assert "say male" in result.findings[0].message
    assert result.table["marker_sex"].tolist() == ["male"] * 12 + ["female"] * 12


def test_sex_markers_from_the_annotation_in_a_study_of_one_sex():
    adata = with_sexes(["a", "b", "c"], ("F", "F"), n_male=1)
    assert "XIST" in check(adata).skipped["sex"]
    adata.var["gene_name"] = ["XIST", "RPS4Y1", "KDM5D", *adata.var_names[3:]]
    assert found(check(adata)) == {"possible_swap": {"s0"}}
    assert not check(adata[1:].copy()).findings


def test_a_library_hundreds_of_times_smaller():
    adata = as_counts(study(12))
    adata.X[3] = np.random.default_rng(0).binomial(adata.X[3], 1 / 300)
    ep.pp.normalize(adata, group="group")
    result = check(adata)
    assert found(result) == {"small_library": {"s3"}, "outlier": {"s3"}}
    assert result.table.loc["s3", "flags"] == "outlier, small_library"
    assert np.isfinite(result.table["distance_ratio"]).all()


def test_many_faults_give_few_findings():
    adata = study(120, 500)
    for i in range(0, 80, 10):
        add_noise(adata, i, 2.0)
        overwrite(adata, i + 1, i + 3)
        exchange(adata, "group", i + 4, i + 5)
    result = check(adata)
    assert {f.kind: len(f.samples) for f in result.findings} == {"duplicate": 16, "possible_swap": 16, "outlier": 8}
    assert len(result.findings) == 3
    assert all(len(finding.message) < 600 and json.dumps(finding.evidence) for finding in result.findings)


def test_incomplete_sheets_and_odd_columns():
    adata = faulty()
    adata.obs.loc["s0", "group"], adata.obs.loc["s1", "batch"], adata.obs.loc["s3", "group"] = None, None, "alone"
    adata.obs["age"] = [np.nan, *np.random.default_rng(0).uniform(20, 80, 35)]
    result = check(adata, phenotype=["group", "age"])
    assert found(result) == FAULTS
    assert "'age' is a quantity" in result.skipped["possible_swap"]
    assert "1 sample had no other" in result.skipped["outlier"]


def test_nothing_is_written_and_names_stay_text():
    adata = faulty()
    adata.obs_names = [f"<script>{name}" for name in adata.obs_names]
    before = pickle.dumps(adata)
    result = check(adata)
    assert pickle.dumps(adata) == before
    assert "<script>" not in result._repr_html_()
    assert "6 flagged" in repr(result)


def test_bad_input():
    with pytest.raises(ep.InputError, match="no column 'lane'"):
        check(study(), batch="lane")
    with pytest.raises(ep.InputError, match="normalize"):
        check(as_counts(study()))


def test_the_tissue_data_holds_copied_arrays():
    result = ep.tl.check_samples(ep.datasets.tissues(), phenotype="tissue")
    copies = result.table.query("nearest_distance < 1e-4")
    assert len(copies) == 8
    assert copies["duplicate"].all()
    assert not flagged(result, "possible_swap")


def test_an_exchange_in_real_counts(real_data):
    folder = real_data / "batch_datasets" / "law_GSE63310"
    adata = ep.read(folder / "counts.csv", samples=folder / "samples.csv")
    ep.pp.normalize(adata, group="group")
    assert not check(adata, batch="lane").findings
    exchange(adata, "group", 0, 3)
    assert found(check(adata, batch="lane")) == {"possible_swap": set(adata.obs_names[[0, 3]])}


@given(st.integers(2, 14), st.integers(1, 5), st.integers(1, 5), st.sampled_from([2, 3, 40]), st.integers(0, 99))
def test_any_small_design_gives_whole_results(n, groups, batches, genes, seed):
    rng, adata = np.random.default_rng(seed), study(n, genes, seed=seed)
    sizes = {"group": groups, "batch": batches, "subject": n}
    adata.obs = pd.DataFrame({c: rng.integers(k, size=n).astype(str) for c, k in sizes.items()}, index=adata.obs_names)
    result, hidden = check(adata), ep.tl.hidden_factors(adata, **roles(adata))
    assert set(result.flagged) == {name for f in result.findings if f.kind in SAMPLE_FAULTS for name in f.samples}
    assert np.isfinite(hidden.scores.to_numpy(float)).all()
    assert (hidden.table["variance_share"] > hidden.table["noise_share"]).all()
