import dask.array as da
import numpy as np
import pandas as pd
import pytest

import expr_pca as ep
from benchmarks.validation.batch import cells
from tests.support.batch import R, bladder, simulated, with_effects


@pytest.mark.parametrize("lazy", [False, True])
def test_matches_r_in_any_order(lazy):
    adata = bladder(incomplete=True)
    adata.X = da.from_array(adata.X, chunks=(20, -1)) if lazy else adata.X
    for columns in (["cancer", "batch"], ["batch", "cancer"]):
        result = ep.tl.variance_shares(adata, columns)
        assert result.table.loc["batch", "share"] == pytest.approx(R["incomplete_share"])
        np.testing.assert_allclose(result.genes["batch"], R["incomplete_gene_shares"], atol=1e-9)
        assert result.table["share"].sum() + result.shared + result.residual == pytest.approx(1)


def test_many_levels_earn_nothing_by_chance():
    assert ep.tl.variance_shares(simulated([1] * 30, [1] * 30), ["group", "batch"]).table.loc["batch", "share"] < 0.04


def test_confounded_columns_share_all_they_explain():
    result = ep.tl.variance_shares(simulated([6, 0], [0, 6]), ["group", "batch"])
    assert result.table["share"].tolist() == [0, 0]
    assert result.table["alone"].tolist() == pytest.approx([result.shared] * 2) and result.shared > 0.2


def test_nested_columns_agree_with_the_batch_test():
    obs = cells([3, 3, 3, 3], [3, 3, 3, 3])
    obs = obs.assign(
        site=obs["batch"].isin(["b0", "b1"]), made=obs["batch"].map({"b0": 17, "b1": 4, "b2": 9, "b3": 60})
    )
    adata = with_effects(obs, site=0.5, batch=0.3)
    table = ep.tl.variance_shares(adata, ["group", "made", "site"], factors="made").table
    tests = ep.tl.batch_tests(adata, ["made", "site"], phenotype="group")
    assert table["share"].iloc[1:].tolist() == pytest.approx([test.variance_share for test in tests.values()])
    pd.testing.assert_series_equal(table["df"], pd.Series([1, 2, 1], table.index, name="df"))
    assert table.loc["site", "nested"] == "made"


@pytest.mark.parametrize(
    ("columns", "factors", "message"), [([], None, "at least one"), ("tube", None, "left over"), ("group", "x", "'x'")]
)
def test_bad_input(columns, factors, message):
    adata = simulated([3, 3], [3, 3])
    adata.obs["tube"] = adata.obs_names
    with pytest.raises(ep.InputError, match=message):
        ep.tl.variance_shares(adata, columns, factors=factors)
