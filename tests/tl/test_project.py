import numpy as np
import pytest
from numpy.testing import assert_allclose

import expr_pca as ep
from expr_pca.study.slots import set_record
from tests.support.pca import STORAGE, factors, plain_pca, study, with_gaps

X = factors(50, 300, noise=0.1)


def reference(**options):
    return ep.tl.pca(study(X[:40]), 3, copy=True, **options)


@pytest.mark.parametrize("storage", ["C", "csr", "dask by genes"])
@pytest.mark.parametrize("scale", [False, True])
def test_genes_are_matched_by_id(storage, scale):
    order = np.random.default_rng(0).permutation(300)
    new = study(STORAGE[storage](np.column_stack([X[40:, order], np.full(10, np.nan)])))
    new.var_names = [*(f"g{j}" for j in order), "extra"]
    standard = (X[40:] - X[:40].mean(axis=0)) / (X[:40].std(axis=0, ddof=1) if scale else 1)
    assert_allclose(ep.tl.project(new, reference(scale=scale)), standard @ plain_pca(X[:40], 3, scale)[1], atol=1e-8)


def test_a_reference_sample_lands_on_its_own_score():
    adata = reference(n_top_genes=100)
    assert_allclose(ep.tl.project(adata[[5]], adata), ep.get.scores(adata).iloc[[5]], atol=1e-9)


def test_absent_genes_and_gaps_do_not_shrink_the_scores():
    whole = ep.tl.project(study(X[40:]), reference())
    partial = ep.tl.project(study(with_gaps(X[40:], 0.1))[:, 90:], reference())
    assert np.abs(partial - whole).max(axis=None) < 0.02 * np.abs(whole).max(axis=None)


def test_what_cannot_be_projected():
    with pytest.raises(ep.InputError, match="only 100 of the PCA's 300 genes"):
        ep.tl.project(study(X[40:, :100]), reference())
    new = study(X[40:].copy())
    new.X[2, 100:] = np.nan
    with pytest.raises(ep.InputError, match="no value in 's2'"):
        ep.tl.project(new, reference())
    new.var_names = ["g1", *new.var_names[1:]]
    with pytest.raises(ep.InputError, match="repeats 'g1'"):
        ep.tl.project(new, reference())
    with pytest.raises(ep.InputError, match="raw counts"):
        ep.tl.project(study(np.round(2 ** X[40:])), reference())


def test_unlike_normalisations_get_a_warning():
    new, old = study(X[40:]), reference()
    set_record(new, "normalize", {"values": "linear"})
    set_record(old, "normalize", {"values": "counts"})
    with pytest.warns(ep.StudyWarning, match="not comparable"):
        ep.tl.project(new, old)


@pytest.mark.parametrize("storage", ["C", "csr", "dask by samples"])
def test_reconstruction_and_its_error(storage):
    result, (scores, loadings, _) = ep.tl.reconstruct(study(STORAGE[storage](X)), 2), plain_pca(X, 2)
    expected = X.mean(axis=0) + scores @ loadings.T
    assert hasattr(result.values, "dask") == storage.startswith("dask")
    assert_allclose(np.asarray(result.values), expected)
    assert_allclose(result.sample_rmse, np.sqrt(((X - expected) ** 2).mean(axis=1)))
    assert_allclose(result.rmse, np.sqrt(((X - expected) ** 2).mean()))
    assert_allclose(result.relative_error, np.linalg.norm(X - expected) / np.linalg.norm(X - X.mean(axis=0)))


def test_all_components_of_a_scaled_pca_give_the_data_back():
    assert_allclose(ep.tl.reconstruct(reference(scale=True), 39).values, X[:40])


def test_reconstruction_fills_gaps():
    result = ep.tl.reconstruct(study(with_gaps(X, 0.1)), 3)
    assert np.sqrt(np.mean((result.values - X) ** 2)) < 0.11
    assert 0.09 < result.rmse < 0.1
