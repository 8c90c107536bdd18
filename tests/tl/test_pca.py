import anndata as ad
import numpy as np
import pytest
from numpy.testing import assert_allclose

import expr_pca as ep
from expr_pca.study.slots import notes
from tests.support.pca import STORAGE, factors, from_r, plain_pca, study, with_gaps


def like_r(adata, expected):
    k = len(expected["rotation"][0])
    signs = np.sign((adata.varm["PCs"][:, :k] * expected["rotation"]).sum(axis=0))
    assert_allclose(ep.get.loadings(adata, k) * signs, expected["rotation"], atol=1e-10)
    assert_allclose(ep.get.scores(adata, k) * signs, expected["scores"], atol=1e-9)
    sd = ep.get.variance(adata)["sd"]
    assert_allclose(sd, expected["sdev"][: len(sd)], rtol=1e-10)


def test_usarrests_gives_prcomps_figures():
    adata = study(np.array(from_r()["arrests"]["x"]))
    ep.tl.pca(adata, scale=True)
    like_r(adata, from_r()["arrests"])


def test_the_tissue_data_gives_prcomps_figures():
    adata = ep.datasets.tissues()
    ep.tl.pca(adata)
    like_r(adata, from_r()["tissues"])
    assert adata.obsm["X_pca"].shape == (189, 50)
    ep.tl.pca(adata, 3)
    assert_allclose(adata.uns["pca"]["variance_ratio"], [0.3362064, 0.1378382, 0.1029824], atol=1e-7)
    assert adata.uns["pca"]["n_comps_85"] == 14


@pytest.mark.peers
def test_scanpy_plots_it():
    import scanpy

    adata = ep.datasets.tissues()
    ep.tl.pca(adata)
    assert "33.6" in scanpy.pl.pca(adata, color="tissue", annotate_var_explained=True, show=False).get_xlabel()
    scanpy.pl.pca_variance_ratio(adata, show=False)
    scanpy.pl.pca_loadings(adata, show=False)


def test_copy_and_layer():
    adata = study(factors(10, 40))
    adata.layers["other"] = factors(10, 40, seed=1)
    result = ep.tl.pca(adata, "all", layer="other", copy=True)
    assert not adata.uns
    assert_allclose(result.obsm["X_pca"], plain_pca(adata.layers["other"], 9)[0], atol=1e-9)


@pytest.mark.filterwarnings("ignore::anndata.ImplicitModificationWarning")
def test_a_view_leaves_its_parent_alone():
    adata = study(factors(10, 40))
    view = adata[2:]
    ep.tl.pca(view)
    assert_allclose(ep.get.scores(view), plain_pca(adata.X[2:], 7)[0], atol=1e-9)
    assert not adata.uns


@pytest.mark.parametrize("storage", ["C", "csr", "dask by samples"])
def test_top_genes(storage):
    x = factors(15, 80)
    adata, top = study(STORAGE[storage](x)), np.sort(np.argsort(-x.var(axis=0))[:20])
    ep.tl.pca(adata, 3, n_top_genes=20, scale=True)
    scores, loadings, variance = plain_pca(x[:, top], 3, scale=True)
    assert_allclose(adata.obsm["X_pca"], scores, atol=1e-9)
    assert_allclose(adata.varm["PCs"][top], loadings, atol=1e-9)
    assert not np.delete(adata.varm["PCs"], top, axis=0).any()
    assert_allclose(adata.uns["pca"]["variance_ratio"], variance[:3] / 20)


@pytest.mark.parametrize("scale", [False, True])
def test_constant_genes_take_no_part(scale):
    x = factors(13, 40)
    x[:, :3] = [0, 0.1, 7.3]
    adata = ep.tl.pca(study(x), 4, scale=scale, copy=True)
    assert not adata.varm["PCs"][:3].any()
    assert_allclose(adata.obsm["X_pca"], plain_pca(x[:, 3:], 4, scale)[0], atol=1e-9)
    assert any("3 genes with no variance" in note for note in notes(adata)) == scale


def test_it_says_how_much_was_missing_and_leaves_the_gaps():
    x = factors(10, 40)
    x[0, :8] = np.nan
    adata = ep.tl.pca(study(x), copy=True)
    assert "8 values (2% of the matrix) missing" in notes(adata)[0]
    assert np.isnan(adata.X).sum() == 8
    with pytest.warns(ep.StudyWarning, match="depend heavily"):
        ep.tl.pca(study(with_gaps(factors(30, 60), 0.6)))


def test_it_names_approximate_and_null_components():
    adata = ep.tl.pca(study(factors(300, 400)), 10, solver="krylov", max_passes=6, copy=True)
    assert "PC4 to PC10" in notes(adata)[0]
    adata = ep.tl.pca(study(factors(20, 40, noise=0)), 10, copy=True)
    assert "only 3 components" in notes(adata)[0]


def changed(index, value):
    x = factors(6, 300)
    x[index] = value
    return study(x)


@pytest.mark.parametrize(
    ("adata", "options", "message"),
    [
        (study(factors(1, 30)), {}, "at least 2 samples"),
        (study(factors(6, 30)), {"n_comps": 6}, "from 1 to 5"),
        (study(factors(6, 30)), {"n_comps": 0.85}, "whole number"),
        (study(factors(6, 30)), {"n_top_genes": 0}, "n_top_genes"),
        (study(factors(6, 30)), {"scale": "no"}, "True or False"),
        (study(factors(6, 30)), {"solver": "arpack"}, "'krylov'"),
        (study(factors(6, 30)), {"layer": "nope"}, "no layer 'nope'"),
        (changed((2, 5), -np.inf), {}, "infinite values: 'g5'"),
        (changed(4, np.nan), {}, "missing for 's4'"),
        (changed(np.s_[:], 2.5), {}, "No gene varies"),
        (study(np.round(2 ** factors(6, 500))), {}, "normalize"),
        (ad.AnnData(factors(1000, 6)), {}, "genes="),
    ],
)
def test_bad_input_changes_nothing(adata, options, message):
    with pytest.raises(ep.InputError, match=message):
        ep.tl.pca(adata, **options)
    assert not adata.obsm
    assert not adata.uns
