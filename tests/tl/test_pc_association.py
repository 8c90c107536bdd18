import numpy as np
import pandas as pd
import pytest
from scipy import stats

import expr_pca as ep
from tests.support.batch import R, bladder


@pytest.fixture
def adata():
    adata = bladder()
    ep.tl.pca(adata)
    return adata


def test_matches_r(adata):
    table = ep.tl.pc_association(adata, "batch")
    np.testing.assert_allclose(table["r2"], R["r2"], rtol=1e-8)
    np.testing.assert_allclose(table["adj_r2"], np.maximum(R["adj_r2"], 0), atol=1e-9)
    np.testing.assert_allclose(table["adj_p_value"], stats.false_discovery_control(table["p_value"]))
    given = ep.tl.pc_association(adata, "batch", given="cancer")
    np.testing.assert_allclose(given["p_value"], R["pc_p"], rtol=1e-6, atol=1e-12)


def test_recoded_levels_change_nothing(adata):
    adata.obs["lane.id (1)"] = adata.obs["batch"].astype(int).map({1: 3, 2: 5, 3: 1, 4: 2, 5: 4})
    recoded, original = (ep.tl.pc_association(adata, name) for name in ("lane.id (1)", "batch"))
    np.testing.assert_allclose(recoded["p_value"], original["p_value"])


def test_missing_values_use_complete_pairs(adata):
    age = np.random.default_rng(0).normal(50, 9, 57)
    adata.obs["age"] = np.where(np.arange(57) < 7, np.nan, age)
    row = ep.tl.pc_association(adata, "age").iloc[0]
    expected = stats.pearsonr(age[7:], adata.obsm["X_pca"][7:, 0])
    assert (row["n"], row["r2"], row["p_value"]) == pytest.approx((50, expected.statistic**2, expected.pvalue))


def test_useless_columns_are_skipped_with_the_reason(adata):
    adata.obs = adata.obs.assign(same="x", tube=adata.obs_names, lone=["a"] + ["b", "c"] * 28)
    table = ep.tl.pc_association(adata, given="outcome", n_pcs=2)
    assert set(table["covariate"]) == {"batch", "lone"} and table["pc"].tolist() == ["PC1", "PC1", "PC2", "PC2"]
    assert set(table.attrs["skipped"]) == {"same", "tube", "cancer"}
    assert "same value" in ep.tl.pc_association(adata, "same").attrs["skipped"]["same"]


def test_the_pca_has_to_belong_to_the_data(adata):
    pd.testing.assert_frame_equal(ep.tl.pc_association(bladder()), ep.tl.pc_association(adata))
    with pytest.raises(ep.InputError, match="no longer belongs"):
        ep.tl.pc_association(adata[:40].copy())
