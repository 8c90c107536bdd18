import anndata as ad
import dask.array
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import expr_pca as ep
from expr_pca.core import blocks
from tests.support.samples import as_counts, study


def lanes():
    adata = as_counts(study(6, 200))
    adata.obs = adata.obs.assign(library=["b", "a", "b", "a", None, "c"], run=[1, 1, 2, 1, 2, 2])
    adata.obs["rin"] = [7.5, 8.1, 7.7, 8.1, 9.2, 6.6]
    return adata


@pytest.mark.parametrize("store", [np.array, sparse.csr_matrix, lambda x: dask.array.from_array(x, chunks=(4, 70))])
def test_counts_add_up_in_any_storage(store):
    adata = lanes()
    x = adata.X
    adata.X = store(x)
    summed = ep.pp.sum_replicates(adata, "library")
    assert summed.obs_names.tolist() == ["b", "a", "s4", "c"]
    np.testing.assert_array_equal(blocks.dense(summed.X), [x[0] + x[2], x[1] + x[3], x[4], x[5]])
    assert blocks.is_lazy(summed.X) == blocks.is_lazy(adata.X)


def test_the_sheet_keeps_what_lanes_agree_on(tmp_path):
    summed = ep.pp.sum_replicates(lanes(), "library")
    assert summed.obs["group"].tolist() == ["g0", "g1", "g0", "g1"]
    assert summed.obs["run"].tolist() == ["1+2", "1", "2", "2"]
    np.testing.assert_array_equal(summed.obs["rin"], [np.nan, 8.1, 9.2, 6.6])
    ep.io.write_h5ad(summed, tmp_path / "summed.h5ad")
    assert ep.read(tmp_path / "summed.h5ad").obs_names.equals(summed.obs_names)


def test_several_columns_and_a_series():
    adata = lanes()
    assert ep.pp.sum_replicates(adata, ["group", "run"]).obs_names.tolist() == ["g0_1", "g1_1", "g0_2", "g1_2"]
    by_series = ep.pp.sum_replicates(adata, adata.obs["library"].iloc[::-1])
    np.testing.assert_array_equal(by_series.X, ep.pp.sum_replicates(adata, "library").X)


def test_narrow_integers_do_not_overflow():
    adata = ad.AnnData(np.full((2, 3), 60_000, np.uint16), obs=pd.DataFrame({"library": "a"}, index=["x", "y"]))
    assert ep.pp.sum_replicates(adata, "library", counts=True).X.tolist() == [[120_000] * 3]


def test_bad_input():
    adata = lanes()
    with pytest.raises(ep.InputError, match="no column 'lane'"):
        ep.pp.sum_replicates(adata, "lane")
    with pytest.raises(ep.InputError, match="one entry for each sample"):
        ep.pp.sum_replicates(adata, adata.obs["library"].iloc[1:])
    with pytest.raises(ep.InputError, match="named 's4'"):
        ep.pp.sum_replicates(adata, adata.obs["library"].replace("c", "s4"))
    with pytest.raises(ep.InputError, match="Only counts"):
        ep.pp.sum_replicates(study(), "group")
    ep.pp.normalize(adata)
    with pytest.raises(ep.InputError, match="already normalised"):
        ep.pp.sum_replicates(adata, "library")


@given(st.lists(st.sampled_from(["a", "b", "c", None]), min_size=6, max_size=6))
def test_no_read_is_lost(libraries):
    adata = lanes()
    summed = ep.pp.sum_replicates(adata, pd.Series(libraries, index=adata.obs_names))
    np.testing.assert_array_equal(summed.X.sum(axis=0), adata.X.sum(axis=0))
    assert summed.n_obs == len(set(libraries) - {None}) + libraries.count(None)
