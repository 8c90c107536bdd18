import anndata as ad
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

import expr_pca as ep
from expr_pca.study import pca as module
from expr_pca.study.pca import current_pca, sample_gram, stored_pca
from expr_pca.study.sharing import sharing
from tests.support.pca import STORAGE, factors, plain_pca, study, with_gaps


@pytest.fixture
def adata():
    data = study(factors(20, 60))
    ep.tl.pca(data, 5)
    return data


def edited(adata, index, value):
    adata.X[index] = value
    return adata


CHANGES = {
    "one value": lambda a: edited(a, (3, 7), a.X[3, 7] + 1e-3),
    "a new gap": lambda a: edited(a, (3, 7), np.nan),
    "an infinity": lambda a: edited(a, (3, 7), np.inf),
    "a shifted gene": lambda a: edited(a, np.s_[:, 0], a.X[:, 0] + 1e-3),
    "two samples swapped": lambda a: edited(a, [0, 1], a.X[[1, 0]]),
    "fewer samples": lambda a: a[1:],
    "fewer genes": lambda a: a[:, 1:].copy(),
    "samples reordered": lambda a: a[::-1].copy(),
    "genes reordered": lambda a: a[:, ::-1],
    "normalised again": lambda a: ep.pp.normalize(a, quantile=True, copy=True),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_stale_pca_is_refused(adata, change):
    with pytest.raises(ep.InputError, match=r"no longer belongs.*again"):
        stored_pca(CHANGES[change](adata))


def test_edited_scores_are_refused_but_a_flipped_component_is_not(adata):
    adata.obsm["X_pca"][:, 1] *= -1
    with pytest.raises(ep.InputError, match="has been changed"):
        stored_pca(adata)
    adata.varm["PCs"][:, 1] *= -1
    assert stored_pca(adata).n_comps == 5


def test_no_pca_and_a_lost_layer(adata):
    with pytest.raises(ep.InputError, match=r"no PCA.*first"):
        stored_pca(study(adata.X))
    adata.layers["other"] = adata.X * 0.5
    ep.tl.pca(adata, layer="other")
    del adata.layers["other"]
    with pytest.raises(ep.InputError, match="'other', which is gone"):
        stored_pca(adata)


def test_it_survives_a_float32_h5ad(tmp_path):
    x = with_gaps(factors(400, 30), 0.02)
    x[:, 0], x[:, 1] = 7.1, np.arange(400) % 2 * 7.1  # rounding errors that add up
    adata = study(STORAGE["dask by samples"](x))
    ep.tl.pca(adata, 4, scale=True, n_top_genes=20)
    before = stored_pca(adata)
    adata.X = x.astype(np.float32)
    adata.write_h5ad(tmp_path / "saved.h5ad")
    after = stored_pca(ad.read_h5ad(tmp_path / "saved.h5ad"))
    for name, value in vars(before).items():
        np.testing.assert_equal(getattr(after, name), value)


def test_current_pca_computes_only_what_is_lacking(adata):
    assert current_pca(adata, n_comps=3).scores is adata.obsm["X_pca"]
    assert current_pca(adata, n_comps=8).n_comps == 19
    adata.layers["half"] = adata.X / 2
    assert_allclose(current_pca(adata, "half").variance[:5], adata.uns["pca"]["variance"] / 4)
    assert_allclose(current_pca(adata[2:]).scores[:, :2], plain_pca(adata.X[2:], 2)[0])
    assert adata.obsm["X_pca"].shape == (20, 5)


def test_more_components_keep_the_stored_options(adata):
    ep.tl.pca(adata, 2, scale=True, n_top_genes=30)
    assert_allclose(current_pca(adata, n_comps=6).scores[:, :2], adata.obsm["X_pca"])


def foreign(x, k=4):
    adata = study(x)
    scores, loadings, variance = (part.astype(np.float32) for part in plain_pca(x, k))
    adata.obsm["X_pca"], adata.varm["PCs"], adata.uns["pca"] = scores, loadings, {"variance": variance[:k]}
    return adata


def test_another_programs_pca_is_verified():
    x = factors(20, 60)
    variance = plain_pca(x, 1)[2]
    assert_allclose(stored_pca(foreign(x, 20)).ratio, variance[:19] / variance.sum(), rtol=1e-5)
    for changed in (foreign(x)[1:], foreign(x)[:, 5:], edited(foreign(x.copy()), 0, x[0] + 0.5)):
        with pytest.raises(ep.InputError, match="another program"):
            stored_pca(changed)


def test_a_randomized_pca_is_called_approximate():
    x = np.random.default_rng(0).normal(size=(60, 200))
    adata, solver = foreign(x), PCA(4, svd_solver="randomized", iterated_power=1, random_state=0)
    adata.obsm["X_pca"], adata.varm["PCs"] = solver.fit_transform(x), solver.components_.T
    with pytest.raises(ep.InputError, match="only approximate"):
        stored_pca(adata)


@pytest.mark.peers
def test_scanpys_pca_is_accepted_unless_uncentred(adata):
    import scanpy

    adata.var["highly_variable"] = np.arange(60) < 40
    scanpy.pp.pca(adata, 4)
    assert_allclose(stored_pca(adata).ratio, adata.uns["pca"]["variance_ratio"], rtol=1e-4)
    scanpy.pp.pca(adata, 4, zero_center=False)
    with pytest.raises(ep.InputError, match="another program"):
        stored_pca(adata)


@pytest.mark.parametrize("options", [{}, {"scale": True}, {"n_top_genes": 10}])
def test_the_gram_matrix_is_of_all_genes_unscaled(adata, options):
    centred = adata.X - adata.X.mean(axis=0)
    with sharing(adata):
        ep.tl.pca(adata, **options)
        assert_allclose(sample_gram(adata), centred @ centred.T, atol=1e-9)


def test_a_lazy_matrix_has_no_gram_matrix(adata):
    assert sample_gram(study(STORAGE["dask by samples"](adata.X))) is None


def test_sharing_reads_the_data_no_further_and_ends(adata, monkeypatch):
    with sharing(adata):
        ep.tl.pca(adata)
        with monkeypatch.context() as patch:
            for name in ("matches", "survey", "centred_gram", "decompose"):
                patch.delattr(module, name)
            assert current_pca(adata, n_comps=50) is stored_pca(adata)
            assert sample_gram(adata) is sample_gram(adata)
        adata.X = adata.X * 2
        with pytest.raises(ep.InputError, match="no longer"):
            stored_pca(adata)
        ep.tl.pca(adata)
    with pytest.raises(ep.InputError, match="no longer"):
        stored_pca(edited(adata, (0, 0), 1.0))
