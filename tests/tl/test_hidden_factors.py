import json

import dask.array
import numpy as np
import pandas as pd
import pytest

import expr_pca as ep
from tests.support.samples import add_noise, as_counts, exchange, flagged, roles, study

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def kinds(result):
    return [finding.kind for finding in result.findings]


def unrecorded(n=24, batch_effect=1, **settings):
    adata = study(n, batches=2, batch_effect=batch_effect, **settings)
    return adata, adata.obs.pop("batch") == "b0"


@pytest.mark.parametrize("settings", [{}, {"missing": 0.2}, {"n": 8}, {"lopsided": True}])
def test_an_unrecorded_batch(settings):
    adata, first = unrecorded(**settings)
    result = ep.tl.hidden_factors(adata, phenotype="group")
    assert kinds(result) == ["hidden_factor"]
    assert result.findings[0].severity == ("warning" if "lopsided" in settings else "note")
    assert abs(np.corrcoef(result.scores["HF1"], first)[0, 1]) > 0.95
    assert flagged(result, "hidden_factor") in (set(first.index[first]), set(first.index[~first]))
    assert json.dumps(result.findings[0].evidence)


def test_lazy_and_in_memory_agree():
    adata, _ = unrecorded(60)
    expected = ep.tl.hidden_factors(adata, phenotype="group")
    adata.X = dask.array.from_array(adata.X, chunks=(20, -1))
    pd.testing.assert_frame_equal(ep.tl.hidden_factors(adata, phenotype="group").table, expected.table, rtol=1e-4)


def test_any_recorded_column_explains_a_component():
    adata = study(batches=3, batch_effect=1)
    adata.obs["unrelated"] = np.random.default_rng(0).normal(size=adata.n_obs)
    result = ep.tl.hidden_factors(adata)
    assert set(result.explained_by) == {"group", "batch"}
    assert result.table.empty
    assert not result.findings


def test_library_size_explains_a_component():
    adata, first = unrecorded(effect=0)
    adata = as_counts(adata)
    adata.X[first.to_numpy()] *= 8
    ep.pp.normalize(adata)
    assert ep.tl.hidden_factors(adata).explained_by == ("library size",)


@pytest.mark.parametrize("settings", [{"n": 4}, {"n": 6, "noise": (1, 3)}, {"n": 20, "subject": 3}, {"n": 100}])
def test_noise_makes_no_factor(settings):
    for seed in range(4):
        adata = study(**settings, seed=seed)
        assert ep.tl.hidden_factors(adata, **roles(adata)).table.empty


def test_a_small_smooth_factor_is_listed_but_not_reported():
    result = ep.tl.hidden_factors(study(60, latent=0.3), phenotype="group")
    assert not result.table.empty
    assert kinds(result) == []


def test_a_large_smooth_factor_is_reported():
    result = ep.tl.hidden_factors(study(60, latent=1), phenotype="group")
    assert result.table.loc["HF1", "reported"]
    assert not result.table.loc["HF1", "splits"]


def test_a_small_factor_that_splits_the_samples_is_reported():
    row = ep.tl.hidden_factors(unrecorded(60, batch_effect=0.4)[0], phenotype="group").table.loc["HF1"]
    assert row["variance_share"] < 0.06
    assert (row["splits"], row["reported"], row["smaller_group"]) == (True, True, 30)


@pytest.mark.parametrize("n", [6, 24])
def test_a_component_of_one_sample_is_no_factor(n):
    adata = study(n)
    add_noise(adata, 3, 3.0)
    result = ep.tl.hidden_factors(adata, phenotype="group")
    assert kinds(result) == ["single_sample_component"]
    assert flagged(result, "single_sample_component") == {"s3"}


def test_an_outlier_does_not_hide_a_factor():
    adata, _ = unrecorded()
    add_noise(adata, 3, 3.0)
    assert kinds(ep.tl.hidden_factors(adata, phenotype="group")) == ["hidden_factor", "single_sample_component"]


def test_known_swaps_are_not_reported_again():
    adata = study()
    exchange(adata, "group", 0, 1)
    assert kinds(ep.tl.hidden_factors(adata, phenotype="group", exclude=["s0", "s1"])) == []
    with pytest.raises(ep.InputError, match="'nobody'"):
        ep.tl.hidden_factors(adata, exclude=["nobody"])


def test_without_a_sheet_it_is_a_note():
    adata = study()
    adata.obs = adata.obs[[]]
    (finding,) = ep.tl.hidden_factors(adata).findings
    assert (finding.kind, finding.severity) == ("hidden_factor", "note")


def test_a_factor_that_leans_keeps_its_lean():
    adata = study(40)
    rng, in_second = np.random.default_rng(0), (adata.obs["group"] != adata.obs["group"].iloc[0]).to_numpy()
    truth = np.tile(np.linspace(-1.5, 1.5, 20), 2)[np.argsort(np.argsort(in_second, kind="stable"))] + 1.2 * in_second
    adata.X = adata.X + np.outer(truth, rng.normal(0, 0.5, adata.n_vars))
    result = ep.tl.hidden_factors(adata, phenotype="group")
    assert abs(np.corrcoef(result.scores["HF1"], truth)[0, 1]) > 0.99
    assert result.findings[0].severity == "warning" and result.table.loc["HF1", "variance_inflation"] > 1.2


def test_groups_that_separate_are_no_finding():
    assert not ep.tl.hidden_factors(study(), phenotype="group").findings


def test_the_month_of_gse5859(real_data):
    from benchmarks.validation.samples import gse5859

    adata = gse5859(real_data)
    october = adata.obs.pop("month") == "10"
    result = ep.tl.hidden_factors(adata, phenotype="group")
    assert "hidden_factor" in kinds(result)
    assert abs(np.corrcoef(result.scores["HF1"], october)[0, 1]) > 0.7
