"""Faults that can be mistaken for each other, each told from the rest."""

import dask.array
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import expr_pca as ep
from benchmarks.validation import planting
from expr_pca.checks.samples.markers import inferred_sex
from expr_pca.checks.samples.replicates import find_replicates
from expr_pca.study.roles import Roles
from tests.support.samples import add_noise, as_counts, exchange, roles, study
from tests.tl.test_check_samples import check, found, with_sexes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def mix(adata, i, source, fraction):
    adata.X[i] = np.log2((1 - fraction) * 2 ** adata.X[i] + fraction * 2 ** adata.X[source])


def lazily(adata):
    adata.X = dask.array.from_array(adata.X, chunks=(7, -1))
    return adata


def with_gaps(adata):
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.1] = np.nan
    return adata


STORED = pytest.mark.parametrize("stored", [lambda adata: adata, lazily, with_gaps])


def split_library():
    counts = as_counts(study(8))
    counts.X = np.random.default_rng(0).poisson(20.0 * counts.X)
    return planting.split_lanes(counts, 2, np.random.default_rng(0), ["s2"])


def test_a_split_library_is_named_before_and_after_normalising():
    adata = split_library()
    replicates = find_replicates(adata, Roles.of("group"))
    assert replicates.sets == [["s2_L1", "s2_L2"]]
    assert ep.pp.sum_replicates(adata, replicates.library).obs_names.tolist() == [f"s{i}" for i in range(8)]
    ep.pp.normalize(adata, group="group")
    result = check(adata)
    assert found(result) == {"technical_replicates": {"s2_L1", "s2_L2"}}
    assert result.flagged == ()


def test_lanes_under_two_labels_are_not_joined():
    adata = split_library()
    adata.obs.loc["s2_L2", "group"] = "g1"
    assert find_replicates(adata, Roles.of("group")).sets == []
    ep.pp.normalize(adata, group="group")
    finding = check(adata).findings[0]
    assert (finding.kind, finding.samples, finding.alternative) == ("duplicate", ("s2_L1", "s2_L2"), None)


@STORED
def test_a_fault_in_few_genes_that_several_samples_share(stored):
    adata = study(40, latent=0.5)
    adata.X[[0, 2, 4], ::25] += np.array([[4], [3], [5]])
    for i in (0, 2, 4):
        add_noise(adata, i, 0.2)
    result = check(stored(adata))
    assert found(result) == {"outlier": {"s0", "s2", "s4"}}
    assert result.table["extreme_share"].drop(["s0", "s2", "s4"]).max() < 0.005


def test_a_tight_subgroup_is_no_set_of_outliers():
    adata = study(40)
    adata.X[0:12:2, ::10] += 3
    assert check(adata).flagged == ()


def test_a_shallower_library_is_no_outlier_for_its_counting_noise():
    adata = as_counts(study(12))
    adata.X[3] = np.random.default_rng(0).binomial(adata.X[3], 1 / 4)
    ep.pp.normalize(adata, group="group")
    assert check(adata).table.loc["s3", "extreme_share"] < 0.005


@STORED
def test_a_mixture_with_its_fraction_and_source(stored):
    adata = study(18, groups=3, effect=3)
    mix(adata, 0, 2, 0.25)
    result = check(stored(adata))
    assert found(result) == {"mixture": {"s0"}}
    assert result.table.loc["s0", "mixed_with"] == "group = g2"
    assert "Do not relabel" in result.findings[0].next_step
    assert result.findings[0].alternative.without == ("s0",)


@settings(max_examples=10)
@given(st.floats(0.1, 0.8), st.sampled_from([6, 12]), st.integers(0, 99))
def test_the_fraction_is_recovered(fraction, n, seed):
    adata = study(n, effect=3, seed=seed)
    mix(adata, 0, 1, fraction)
    assert check(adata).table.loc["s0", "mixture_fraction"] == pytest.approx(fraction, abs=0.1)


def test_a_mixture_in_a_group_of_two():
    adata = study(4, effect=3)
    mix(adata, 0, 1, 0.25)
    assert found(check(adata)) == {"mixture": {"s0"}}


def test_neither_a_swap_nor_a_weak_response_is_a_mixture():
    swapped, weak = study(18, groups=3, effect=3), study(12, effect=3)
    exchange(swapped, "group", 0, 1)
    weak.X[0] = 0.7 * weak.X[0] + 0.3 * weak.X[1]
    assert found(check(swapped)) == {"possible_swap": {"s0", "s1"}}
    assert not check(weak).table["mixture"].any()


@pytest.mark.parametrize(("host", "source", "fraction", "sex"), [(20, 0, 0.03, "male"), (0, 20, 0.25, "female")])
def test_rna_of_the_other_sex_is_a_mixture_and_no_swap(host, source, fraction, sex):
    adata = with_sexes(["XIST", "RPS4Y1", "DDX3Y"])
    adata.X[:12, :3] += [-4, 4, 4]
    mix(adata, host, source, fraction)
    result = check(adata)
    assert found(result) == {"mixture": {f"s{host}"}}
    assert result.findings[0].evidence["source"] == f"sex = {sex}"
    assert result.findings[0].evidence["fraction"] == pytest.approx(fraction, rel=0.6)
    assert inferred_sex(adata).iloc[[host, 1, 21]].tolist() == ["", "male", "female"]


def leaning(effect):
    adata = study(24, effect=effect)
    batch = (np.arange(24) % 2 == 1) ^ (np.arange(24) < 4)
    adata.X[batch] += np.random.default_rng(1).normal(0, 1.5, adata.n_vars)
    return adata


@STORED
def test_a_leaning_batch_is_not_called_mislabelling(stored):
    result = check(stored(leaning(effect=0.6)))
    assert found(result) == {"leaning_batch": {"s0", "s1", "s2", "s3"}}
    assert result.flagged == ()
    assert np.bincount(result.findings[0].alternative.adding[0].values).tolist() == [12, 12]


def test_samples_that_their_recorded_batch_explains_are_no_swap():
    adata = study(16, effect=0.3)
    second = (np.arange(16) % 2 == 1) ^ (np.arange(16) < 2)
    adata.X[second] += np.random.default_rng(1).normal(0, 1.5, adata.n_vars)
    adata.obs["batch"] = np.where(second, "b2", "b1")
    assert not check(adata).findings


def test_with_no_effect_of_the_label_both_readings_are_given():
    result = check(leaning(effect=0))
    assert found(result) == {"possible_swap": {"s0", "s1", "s2", "s3"}}
    assert "exchanged" in result.findings[0].message and "unrecorded batch" in result.findings[0].message


@pytest.mark.parametrize("pair", [[0, 1], [0, 3]])
def test_tubes_exchanged_in_four_pairs_whose_subjects_differ_more_than_the_groups(pair):
    adata = study(8, effect=0.6, subject=1.3, latent=0.2)
    assert not check(adata).findings
    adata.X[pair] = adata.X[pair[::-1]]
    assert set(adata.obs_names[pair]) <= found(check(adata))["possible_swap"] <= {"s0", "s1", "s2", "s3"}


def test_related_samples_ask_for_a_block_and_are_no_fault():
    adata = study(40, subject=1.2, latent=0.5)
    unnamed = check(adata, block=None)
    assert [(f.kind, f.severity) for f in unnamed.findings] == [("related_samples", "warning")]
    assert all(adata.obs.loc[pair, "subject"].nunique() == 1 for pair in unnamed.findings[0].evidence["pairs"])
    assert unnamed.flagged == () and not check(adata).findings
    one_pair = check(adata[[0, *range(1, 40, 4), *range(2, 40, 4)]].copy(), block=None)
    assert [(f.severity, set(f.samples)) for f in one_pair.findings] == [("note", {"s0", "s1"})]


def test_a_sample_taken_from_another_subject():
    adata = study(42, subject=1.2, latent=0.5)
    adata.obs.loc["s0", "subject"] = "p20"
    adata = adata[adata.obs_names != "s40"].copy()
    (finding,) = check(adata).findings
    assert (finding.kind, finding.samples, finding.evidence["resembles"]) == ("related_samples", ("s0",), "p0")


@pytest.mark.parametrize("written", [lambda dose: dose / 10, lambda dose: f"{dose} mg"])
def test_the_far_end_of_a_range_is_no_outlier_but_a_fault_there_is(written):
    adata, dose = study(24, groups=4), np.arange(24) // 4
    adata.obs["dose"] = [written(each) for each in dose]
    adata.X += np.outer(np.where(np.arange(24) == 20, 25, dose), np.random.default_rng(1).normal(0, 0.08, 1000))
    add_noise(adata, 21, 1.5)
    result = ep.tl.check_samples(adata, **roles(adata), covariates="dose")
    assert found(result) == {"far_end_of_range": {"s20"}, "outlier": {"s21"}}
    assert result.flagged == ("s21",)


@pytest.mark.parametrize(
    ("name", "sheet", "expected"),
    [
        ("yeast48", "samples.csv", {"outlier": set(planting.BAD_YEAST) - {"Snf2_rep25"}}),
        ("yeast_arrays", "samples.csv", {"possible_swap": {"b1", "c2"}}),
        ("mammary", "samples.csv", {}),
        ("mammary", "samples_swapped.csv", {"possible_swap": {"MCL1.DG", "MCL1.LA"}}),
        ("airway", "samples.csv", {}),
        ("pine", "samples.csv", {}),
        ("geuvadis", "samples.csv", {"mixture": {"NA20804"}}),
        ("chemostat", "samples.csv", {}),
    ],
)
@pytest.mark.usefixtures("real_studies")
def test_real_studies_come_out_as_is_known(name, sheet, expected):
    adata, named = planting.load(name, sheet), planting.roles(name)
    ep.pp.normalize(adata, group=named["phenotype"])
    result = ep.tl.check_samples(adata, **named)
    assert {kind: samples for kind, samples in found(result).items() if samples <= set(result.flagged)} == expected
