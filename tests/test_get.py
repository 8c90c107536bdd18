import numpy as np
import pytest
from numpy.testing import assert_allclose

import expr_pca as ep
from tests.support.pca import factors, study


@pytest.fixture
def adata():
    return ep.tl.pca(study(factors(12, 30)), 4, scale=True, n_top_genes=25, copy=True)


def test_the_two_kinds_of_loadings(adata):
    used = adata.uns["pca"]["used"]
    assert_allclose(np.linalg.norm(ep.get.loadings(adata), axis=0), 1)
    correlations = np.corrcoef(adata.X.T, ep.get.scores(adata).T)[:30, 30:]
    assert_allclose(ep.get.scaled_loadings(adata)[used], correlations[used])


def test_tables_are_labelled_copies(adata):
    scores = ep.get.scores(adata, 2)
    assert list(scores) == ["PC1", "PC2"]
    assert scores.index.equals(adata.obs_names)
    scores.iloc[0, 0] = 99
    assert_allclose(ep.get.variance(adata)["variance"], ep.get.scores(adata).var())


def test_ranked_genes(adata):
    adata.var["symbol"] = adata.var_names.str.upper()
    table = ep.get.ranked_genes(adata, 2)
    assert len(table) == 25
    assert table["loading"].is_monotonic_decreasing
    assert_allclose(table["scaled_loading"], ep.get.scaled_loadings(adata).loc[table.index, "PC2"])
    assert list(table["symbol"]) == list(table.index.str.upper())
    with pytest.raises(ep.InputError, match="from 1 to 4"):
        ep.get.ranked_genes(adata, 0)
