import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from threadpoolctl import threadpool_limits

from expr_pca import InputError
from expr_pca.core import blocks
from expr_pca.core.svd import centred_gram, decompose, krylov, solvers
from expr_pca.core.svd.centred import Centred
from expr_pca.core.svd.eigen import leading_eigen
from tests.support.pca import STORAGE, factors, plain_pca, with_gaps, with_singular_values


def check(pca, x, scale=False, atol=1e-6):
    scores, loadings, variance = plain_pca(x, pca.n_comps, scale)
    assert_allclose(pca.variance, variance[: pca.n_comps], rtol=1e-10)
    assert_allclose(pca.total_variance, variance.sum(), rtol=1e-10)
    assert_allclose(pca.loadings, loadings, atol=atol)
    assert_allclose(pca.scores, scores, atol=atol * np.abs(scores).max())


@pytest.fixture
def too_large(monkeypatch):
    """Every matrix is treated as one with no room for a Gram matrix, and building one fails."""
    monkeypatch.setattr(solvers, "fits_gram", lambda matrix: False)
    monkeypatch.delattr(Centred, "gram")


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("solver", ["gram", "qr", "krylov"])
@pytest.mark.parametrize(("shape", "scale"), [((60, 200), False), ((200, 60), False), ((60, 200), True)])
def test_every_solver_and_storage_gives_the_same_components_and_signs(storage, solver, shape, scale):
    x = factors(*shape)
    pca, _ = decompose(STORAGE[storage](x), 3, solver=solver, scale=scale)
    assert pca.solver == solver
    assert pca.n_accurate == 3
    check(pca, x, scale)


@given(st.integers(2, 12), st.integers(1, 30), st.booleans(), st.sampled_from(solvers.SOLVERS))
def test_small_shapes_give_every_component_but_the_null_one(n, genes, scale, solver):
    x = factors(n, genes, seed=n * genes)
    pca, _ = decompose(x, 50, scale=scale, solver=solver)
    assert pca.n_comps == min(n - 1, genes)
    assert_allclose(pca.scores @ pca.loadings.T * pca.scale + pca.mean, x, atol=1e-9)
    assert_allclose(pca.ratio.sum(), 1)


@pytest.mark.parametrize("dtype", [np.float32, np.int16, bool])
def test_other_dtypes_are_computed_in_float64(dtype):
    x = (factors(20, 80) - 8).round(0 if dtype is bool else 3).astype(dtype)
    check(decompose(x, 3)[0], x.astype(float), atol=1e-9)


@pytest.mark.parametrize("solver", ["gram", "krylov"])
def test_thin_sparse_data_is_never_made_dense_whole(solver, monkeypatch):
    x = sparse.random(200, 6000, density=0.01, format="csr", random_state=0).toarray()
    x[:50, :40] += 3
    x[50:80, 40:60] += 3
    sizes, dense = [], blocks.dense
    monkeypatch.setattr(blocks, "dense", lambda tile: sizes.append(np.prod(tile.shape)) or dense(tile))
    check(decompose(sparse.csr_matrix(x), 2, solver=solver)[0], x)
    assert max(sizes) < x.size / 2


@pytest.mark.parametrize("shape", [(30, 400), (400, 30)])
@pytest.mark.parametrize("mean", [0, 8])
def test_singular_values_over_eight_orders_of_magnitude(shape, mean):
    singular = np.logspace(2, -6, 29)
    pca, _ = decompose(with_singular_values(singular, *shape, mean), 29)
    assert_allclose(np.sqrt(pca.variance * (shape[0] - 1)), singular, rtol=1e-6)
    assert_allclose(pca.loadings.T @ pca.loadings, np.eye(29), atol=1e-5)


def test_a_huge_mean_costs_no_accuracy():
    x = factors(20, 100) + 1e7
    check(decompose(x, 3)[0], x - 1e7, atol=1e-8)


@pytest.mark.parametrize("solver", ["gram", "qr", "krylov"])
def test_null_components_are_left_out(solver):
    pca, _ = decompose(factors(80, 200, rank=4, noise=0), 10, solver=solver)
    assert pca.n_comps == 4
    assert pca.n_reaching(1.0) == 4


def test_duplicated_samples_keep_the_fast_solver():
    pca, _ = decompose(factors(12, 3000)[[*range(12), 0, 1]], 13)
    assert (pca.n_comps, pca.solver) == (11, "gram")


@pytest.mark.parametrize("solver", ["gram", "qr"])
def test_the_first_of_tied_loadings_is_positive(solver):
    for seed in range(10):
        pca, _ = decompose(factors(15, 2, seed=seed), 2, scale=True, solver=solver)
        assert_allclose(pca.loadings[0], 0.5**0.5)


def test_threads_do_not_change_the_result():
    x, results = factors(40, 9000).astype(np.float32), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            results.append(decompose(x, 10)[0])
    assert_allclose(results[0].scores, results[1].scores, atol=1e-9)


def test_lanczos_is_chosen_for_few_strong_components_and_dropped_for_noise():
    assert decompose(factors(500, 600), 3)[0].solver == "krylov"
    noise = factors(500, 600, rank=0)
    pca, _ = decompose(noise, 3)
    assert pca.solver == "gram"
    check(pca, noise)


@pytest.mark.parametrize("storage", ["dask by samples", "dask by genes"])
def test_unconverged_components_are_bounded_and_still_consistent(storage, too_large):
    x = factors(300, 400)
    pca, _ = decompose(STORAGE[storage](x), 20, max_passes=5)
    assert pca.n_accurate == 3
    exact = plain_pca(x, 1)[2]
    assert (np.abs(exact[:, None] / pca.variance - 1).min(axis=0) <= pca.residual).all()
    assert_allclose(pca.scores, (x - pca.mean) @ pca.loadings, atol=1e-9)
    assert_allclose(np.corrcoef(pca.scores.T), np.eye(20), atol=1e-9)


def test_restarts_converge_in_a_small_basis(too_large, monkeypatch):
    monkeypatch.setattr(krylov, "BASIS_CELLS", 1)
    x = factors(150, 300)
    check(decompose(x, 5, max_passes=300)[0], x, atol=1e-5)


@pytest.mark.parametrize("storage", ["dask by samples", "dask by genes"])
def test_a_lazy_matrix_is_read_once_a_pass(storage, too_large):
    x, reads = STORAGE[storage](factors(200, 300)), []
    counted = x.map_blocks(lambda block: reads.append(1) or block, meta=np.empty((0, 0)))
    decompose(counted, 10, max_passes=4)
    assert len(reads) / x.npartitions <= 4 + 3


def test_what_a_large_matrix_cannot_give_is_refused(too_large):
    with pytest.raises(InputError, match="at most 20"):
        decompose(factors(100, 300), 99)
    with pytest.raises(InputError, match="too large for the 'qr' solver"):
        decompose(factors(100, 300), 2, solver="qr")


def test_leading_eigen_on_a_large_matrix():
    x = factors(300, 320)
    values, vectors = leading_eigen(x @ x.T, 7)
    assert_allclose(values, np.linalg.eigvalsh(x @ x.T)[::-1], atol=1e-7)
    assert_allclose(x @ x.T @ vectors, vectors * values[:7], atol=1e-7)
    assert_allclose(vectors.T @ vectors, np.eye(7), atol=1e-10)


def test_gaps_in_a_low_rank_matrix_are_recovered():
    x = factors(60, 400, noise=0.01)
    pca, _ = decompose(with_gaps(x, 0.2), 3)
    assert pca.n_missing == np.isnan(with_gaps(x, 0.2)).sum()
    assert np.sqrt(np.mean((pca.scores @ pca.loadings.T + pca.mean - x) ** 2)) < 0.02


@pytest.mark.parametrize("n", [8, 50])
@pytest.mark.parametrize("scale", [False, True])
def test_filling_keeps_the_variances_that_gene_means_would_shrink(n, scale):
    x = factors(n, 1000, rank=2)
    pca, _ = decompose(with_gaps(x, 0.2), 2, scale=scale)
    assert_allclose(pca.variance, plain_pca(x, 2, scale)[2][:2], rtol=0.2 if n < 10 else 0.03)


def test_filling_invents_no_component_in_noise():
    x = factors(40, 1000, rank=0)
    assert decompose(with_gaps(x, 0.3), 1)[0].variance[0] < plain_pca(x, 1)[2][0]


@pytest.mark.parametrize("storage", ["F", "csr", "dask by samples", "dask by genes"])
def test_the_fill_depends_on_neither_storage_nor_the_components_kept(storage):
    x = with_gaps(factors(30, 120), 0.05)
    x[:, 0], x[1:, 1] = np.nan, np.nan
    expected, gram = decompose(x, 10)
    pca, _ = decompose(STORAGE[storage](x), 2)
    assert_allclose(pca.scores, expected.scores[:, :2], atol=1e-6)
    assert not pca.used[:2].any()
    assert_allclose(centred_gram(x), gram)


@given(st.integers(3, 9), st.integers(2, 20), st.booleans())
def test_tiny_incomplete_matrices_give_finite_components(n, genes, scale):
    x = factors(n, genes, seed=genes)
    x[:, 1:] = with_gaps(x[:, 1:], 0.4, seed=n)
    pca, _ = decompose(x, 50, scale=scale)
    assert_allclose(pca.ratio.sum(), 1)
    assert np.isfinite(pca.loadings).all()
    assert np.abs(pca.scores).max() < 100


@pytest.mark.parametrize("scale", [False, True])
def test_a_component_absent_from_the_first_genes_is_found(scale):
    x = np.zeros((64, 5000))
    x[:32, :500], x[32:, 500:] = factors(32, 500, rank=12) - 8, factors(32, 4500) - 8
    check(decompose(x, 3, solver="krylov", scale=scale)[0], x, scale)
