import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import expr_pca as ep
from benchmarks.validation.batch import cells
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
    with pytest.raises(ep.InputError, match="--phenotype"):
        audit(cells([2, 2]), phenotype=None)


@given(st.integers(0, 2**32), st.integers(2, 5))
def test_the_rescue_works(seed, n_groups):
    rng = np.random.default_rng(seed)
    group, sex = np.arange(40) % n_groups, rng.permutation(40) % 2
    obs = pd.DataFrame({"group": group, "sex": sex, "batch": group // 2 * 2 + rng.integers(2, size=40), "day": sex})
    options = {"batch": ["batch", "day"], "phenotype": ["group", "sex"]}
    before = audit(obs, **options)
    rerun = obs.iloc[list(map(int, before.rerun))].assign(batch=99, day=99)
    assert before.confounded and len(rerun) <= 3 * (n_groups + 2)
    assert audit(pd.concat([obs, rerun]), **options).comparisons["estimable"].all()
