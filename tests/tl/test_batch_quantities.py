"""Numbers in the batch test: curves that are not batch, and batches that are measurements."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import expr_pca as ep
from benchmarks.validation.batch import cells, noise
from expr_pca.study.roles import batch_column


def curved_study(ages, seed=0):
    """Batches that differ in age, whose effect rises and falls. There is no batch effect."""
    rng, n = np.random.default_rng(seed), len(ages)
    batch = np.digitize(np.argsort(np.argsort(ages + rng.normal(0, 4, n))), [n / 3, 2 * n / 3])
    obs = pd.DataFrame({"group": np.tile(["a", "b"], n // 2), "age": ages, "batch": batch}).rename(index=str)
    return ad.AnnData(8 + noise(rng, n) + np.outer(np.sin((ages - 20) / 13), rng.normal(0, 1, 400)), obs=obs)


@pytest.mark.parametrize("ages", [np.repeat([20.0, 30, 36, 42, 50, 60], 6), np.linspace(20, 60, 36)])
@pytest.mark.parametrize("roles", [{"phenotype": "group", "covariates": "age"}, {"phenotype": "age"}])
def test_a_curve_is_not_blamed_on_batch(ages, roles):
    adata = curved_study(ages)
    result = ep.tl.batch_test(adata, "batch", **roles)
    assert result.status != "batch_effect" and result.variance_share < 0.02
    assert result.given.count("age") == 1
    shares = ep.tl.variance_shares(adata, ["age", "batch"], factors="batch").table
    assert shares.loc["batch", "share"] < 0.02 < shares.loc["age", "share"]


def test_a_number_of_few_values_gives_what_its_labels_give():
    adata = curved_study(np.repeat([20.0, 30, 36, 42, 50, 60], 6))
    adata.obs["stage"] = adata.obs["age"].astype(str) + " days"
    number, labels = (ep.tl.batch_test(adata, "batch", phenotype="group", covariates=c) for c in ("age", "stage"))
    assert (number.p_value, number.variance_share) == pytest.approx((labels.p_value, labels.variance_share))


def test_a_batch_effect_is_still_found_beside_a_curve():
    adata = curved_study(np.linspace(20, 60, 36))
    adata.X += np.random.default_rng(1).normal(0, 0.5, (3, 400))[adata.obs["batch"]]
    assert ep.tl.batch_test(adata, "batch", phenotype="group", covariates="age").status == "batch_effect"


def test_a_continuous_batch_is_tested_and_modelled_as_a_slope():
    rng = np.random.default_rng(0)
    obs = cells([10], [10]).assign(reads=rng.integers(20e6, 60e6, 20), idle=rng.normal(size=20))
    adata = ad.AnnData(8 + noise(rng, 20) + np.outer(obs["reads"] / 2e7, rng.normal(0, 0.5, 400)), obs=obs)
    result = ep.tl.batch_test(adata, "reads", phenotype="group")
    assert (result.status, result.formula) == ("batch_effect", "~ group + reads")
    assert ep.tl.batch_test(adata, "idle", phenotype="group", other_batches="reads").status == "none"


@pytest.mark.parametrize(
    ("name", "values", "is_factor"),
    [
        ("x", [1, 1, 2, 2, 3, 3], True),
        ("x", [1, 1, 2, 3, 4, 5], True),
        ("x", [1.1, 1.1, 1.2, 1.2, 2.1, 2.1], True),
        ("x", [20190301, 20190302, 20190415, 20190416, 20200101, 20200101], True),
        ("plate", [501, 502, 517, 640, 641, 700], True),
        ("x", [42452222, 54503162, 20190301, 31000000, 29999999, 47106938], False),
        ("SV1", [0.1, -0.3, 0.25, 0.4, -0.2, -0.25], False),
        ("RIN", np.tile(np.arange(60, 95, 3) / 10, 4), False),
    ],
)
def test_which_numbers_are_labels(name, values, is_factor):
    adata = ad.AnnData(obs=pd.DataFrame({name: values}).rename(index=str))
    assert batch_column(adata, name).is_factor is is_factor


def test_a_covariate_of_few_values_is_a_factor_in_the_design_unless_that_costs_the_comparison():
    adata = curved_study(np.repeat([20.0, 30, 36, 42, 50, 60], 6))
    assert ep.tl.batch_test(adata, "batch", phenotype="group", covariates="age").formula.endswith("factor(age)")
    adata.obs["group"] = np.where(adata.obs["age"].isin([20, 36, 50]), "a", "b")
    assert ep.tl.batch_test(adata, "batch", phenotype="group", covariates="age").formula.endswith("+ age")
