import dask.array
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import expr_pca as ep
from expr_pca.core.blocks import dense
from expr_pca.messages import InputError

NAMES = ["B", "A", "B", None, "A /// C", "B /// B", "---", *(f"G{i}" for i in range(40))]
FORMS = [np.asarray, sparse.csr_array, lambda x: dask.array.from_array(x, chunks=(2, 9))]


def study(x):
    var = pd.DataFrame({"symbol": NAMES, "chromosome": "1"}, index=[f"p{i}" for i in range(len(NAMES))])
    return AnnData(x, obs=pd.DataFrame(index=list("abcde")), var=var)


def counts():
    rng = np.random.default_rng(0)
    return rng.poisson(rng.lognormal(5, 2, len(NAMES)), (5, len(NAMES))).astype(float)


@pytest.mark.parametrize("form", FORMS)
def test_counts_are_summed(form):
    x = counts()
    genes = ep.pp.collapse(study(form(x)))
    assert genes.var_names[:3].tolist() == ["B", "A", "G0"]
    np.testing.assert_array_equal(dense(genes.X), np.column_stack([x[:, [0, 2, 5]].sum(axis=1), x[:, 1], x[:, 7:]]))
    assert genes.var.iloc[0].to_dict() == {"chromosome": "1", "n_rows": 3}


@pytest.mark.parametrize("form", FORMS)
def test_arrays_keep_the_brightest_probe(form, caplog):
    x = np.random.default_rng(0).normal(7, 0.5, (5, len(NAMES)))
    x[:, 2] += 3
    x[0, 2] = np.nan
    genes = ep.pp.collapse(study(form(x)))
    np.testing.assert_array_equal(dense(genes.X)[:, 0], x[:, 2])
    assert genes.var["kept_id"].iloc[0] == "p2"
    assert "2 that name no gene, and 1 that name several" in caplog.text


def test_ensembl_ids_need_no_annotation():
    ids = ["ENSG00000002586", "ENSG00000292348", "ENSG00000141510"]  # CD99 on X and on Y
    adata = AnnData(counts()[:, :3], var=pd.DataFrame(index=ids))
    assert ep.pp.collapse(adata, method="sum").var["n_rows"].to_dict() == {"CD99": 2, "TP53": 1}
    assert adata.var.columns.empty


def test_refusals():
    adata = study(counts())
    with pytest.raises(InputError, match="no column 'gene'"):
        ep.pp.collapse(adata, "gene")
    ep.pp.normalize(adata)
    with pytest.raises(InputError, match=r"before ep\.pp\.normalize"):
        ep.pp.collapse(adata)
    assert "counts" in ep.pp.collapse(adata, method="max_mean").layers
