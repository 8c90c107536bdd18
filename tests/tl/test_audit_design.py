import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import expr_pca as ep
from benchmarks.validation.batch import cells
from expr_pca.core.batch.audit import variances
from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.core.linear.basis import Basis
from tests.support.batch import R, bladder, kinds


def audit(obs, batch="batch", **options):
    adata = ad.AnnData(obs=obs.reset_index(drop=True).rename(index=str))
    return ep.tl.audit_design(adata, batch, **{"phenotype": "group", **options})


def test_inflation_matches_r():
    adata = bladder()
    result = ep.tl.audit_design(adata, "batch", phenotype="cancer")
    table = result.comparisons
    np.testing.assert_allclose(table["variance_inflation"][:2], R["inflation"])
    np.testing.assert_allclose(table["effective_n"] * table["variance_inflation"], [49, 17, 48])
    assert table["batches"].tolist() == ["5", "2, 5", "2"]  # Normal meets Biopsy only through Cancer
    np.testing.assert_array_equal(
        result.crosstabs["cancer", "batch"], pd.crosstab(adata.obs["cancer"], adata.obs["batch"])
    )
    assert not result.confounded and result.findings == () and result.rerun == ()


def test_only_some_comparisons_are_lost():
    result = audit(cells([4, 4, 0], [3, 3, 0], [0, 0, 4]))
    assert result.comparisons["estimable"].tolist() == [True, False, False]
    assert result.comparisons["effective_n"].tolist() == pytest.approx([14, 0, 0])
    assert result.rerun == ("0", "1", "4", "14", "15", "16") == result.findings[0].samples
    assert "2 of the 3 comparisons" in result.findings[0].message


def test_numeric_phenotype():
    obs = cells([4, 4]).assign(dose=[0.5, 0.5, 0.5, 0.5, 1, 2, 3, 4], age=np.repeat([30.5, 60.5], 4))
    result = audit(obs, phenotype="dose")
    assert result.variance_inflation == pytest.approx(obs["dose"].var() * 7 / 5)
    assert result.comparisons["batches"].tolist() == ["b1"]
    assert result.crosstabs["dose", "batch"].loc["mean"].tolist() == [0.5, 2.5]
    assert audit(obs, phenotype="age").confounded


def test_subjects_count_once_and_are_not_confounding():
    obs = cells([4, 4], [4, 4]).assign(subject=np.arange(16) // 2)
    result = audit(obs, block="subject")
    assert not result.confounded and result.comparisons["n"].tolist() == [8]
    obs["batch"] = obs["group"]
    assert obs["subject"].iloc[list(map(int, audit(obs, block="subject").rerun))].nunique() == 6


def test_batch_is_not_blamed_for_a_covariate():
    obs = cells([4, 4], [4, 4]).assign(sex=np.repeat(["f", "m"], 8))
    result = audit(obs, covariates="sex")
    assert not result.confounded and not result.comparisons["estimable"].any()
    assert kinds(result) == kinds(audit(obs, None, phenotype=["group", "sex"])) == ["confounded_covariate"]


def test_needs_a_phenotype():
    with pytest.raises(ep.InputError, match="phenotype="):
        audit(cells([2, 2]), phenotype=None)


def rerun_added(obs, result, **new_batch):
    return pd.concat([obs, obs.iloc[list(map(int, result.rerun))].assign(**new_batch)])


@given(st.integers(0, 2**32), st.integers(2, 5))
def test_the_rescue_ends_the_matter(seed, n_groups):
    rng = np.random.default_rng(seed)
    group, sex = np.arange(40) % n_groups, rng.permutation(40) % 2
    obs = pd.DataFrame({"group": group, "sex": sex, "batch": group // 2 * 2 + rng.integers(2, size=40), "day": sex})
    options = {"batch": ["batch", "day"], "phenotype": ["group", "sex"]}
    before = audit(obs, **options)
    after = audit(rerun_added(obs, before, batch=99, day=99), **options)
    assert before.confounded and after.findings == () and after.rerun == ()
    assert before.findings[0].evidence["variance_inflation_after_rerun"] == pytest.approx(after.variance_inflation)


@pytest.mark.parametrize(
    ("counts", "n_rerun"),
    [([[3, 0], [0, 3]], 6), ([[12, 0], [0, 12]], 10), ([[40, 0], [0, 40]], 28), ([[20, 1], [1, 20]], 6)],
)
def test_the_rescue_is_no_larger_than_it_must_be_and_says_what_it_buys(counts, n_rerun):
    obs = cells(*counts)
    before = audit(obs)
    after = audit(rerun_added(obs, before, batch="new"))
    assert len(before.rerun) == n_rerun and after.findings == ()
    assert f"worth about {after.comparisons['effective_n'][0]:.0f} samples" in before.findings[0].next_step


def test_the_rescue_of_a_numeric_phenotype():
    obs = cells([10, 10]).assign(age=np.repeat([30.5, 60.5], 10))
    assert audit(rerun_added(obs, audit(obs, phenotype="age"), batch="new"), phenotype="age").findings == ()


@given(st.integers(0, 2**32))
def test_variances_are_those_of_the_whole_design(seed):
    rng = np.random.default_rng(seed)
    group = Covariate("group", np.arange(14) % 5, tuple("abcde"))
    batch = Covariate("batch", (group.values + (rng.random(14) < 0.15)) % 5, tuple("vwxyz")).take(np.arange(14))
    others = [batch, Covariate("reads", rng.normal(3e7, 1e6, 14))]
    pairs, design = np.column_stack(np.triu_indices(5, 1)), additive_design([group, *others], 14)
    effects = np.eye(design.shape[1], 5) * (np.arange(5) > 0)
    expected = Basis.of(design).unscaled_variance(effects[:, pairs[:, 0]] - effects[:, pairs[:, 1]])
    np.testing.assert_allclose(variances(group, others, pairs), expected, rtol=1e-5)


def test_a_continuous_batch_is_a_quantity():
    obs = cells([6], [6]).assign(reads=np.arange(12) * 1000 + np.repeat([20_000_000, 20_020_000], 6))
    result = audit(obs, batch="reads")
    r2 = np.corrcoef(obs["reads"], obs["group"] == "g1")[0, 1] ** 2
    assert result.variance_inflation == pytest.approx(1 / (1 - r2))
    assert kinds(result) == ["nearly_confounded"] and result.rerun == ()
    assert "~ group + reads" in result.findings[0].next_step
    assert result.crosstabs["group", "reads"].loc["n"].tolist() == [6, 6]
