import numpy as np
import pytest
from numpy.testing import assert_allclose

import expr_pca as ep
from expr_pca.core.svd.noise import noise_floor
from tests.support.pca import STORAGE, factors, plain_pca, study, with_gaps


@pytest.mark.parametrize("n_permutations", [0, 19])
@pytest.mark.parametrize("rank", [0, 3])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_parallel_analysis_finds_the_planted_factors(rank, n_permutations, missing):
    adata = study(with_gaps(factors(80, 300, rank, noise=1), missing))
    count = ep.tl.n_components(adata, n_permutations=n_permutations)
    assert (count.by_parallel_analysis, count.at_least) == (rank, False)
    assert not adata.obsm


def test_the_analytic_floor_is_near_the_95th_percentile():
    rng = np.random.default_rng(0)
    sd = rng.uniform(0.5, 1.5, 300)
    tops = [np.linalg.eigvalsh(x @ x.T)[-1] / 30 for x in rng.normal(size=(300, 30, 300)) * sd]
    assert_allclose(noise_floor(sd**2, 30), np.quantile(tops, 0.95), rtol=0.03)


def test_the_counts_may_lie_past_the_components_kept():
    x = factors(100, 200, noise=1)
    adata = ep.tl.pca(study(x), 2, solver="krylov", scale=True, copy=True)
    variance = plain_pca(x, 1, scale=True)[2]
    count = ep.tl.n_components(adata, 0.9, n_permutations=0)
    assert count.by_variance == np.searchsorted(variance.cumsum(), 0.9 * variance.sum()) + 1
    assert count.by_parallel_analysis == 3


def test_a_lazy_matrix_says_what_it_has_not_seen():
    adata = ep.tl.pca(study(STORAGE["dask by samples"](factors(100, 200))), 2, solver="krylov", copy=True)
    count = ep.tl.n_components(adata, 0.99)
    assert (count.by_variance, count.by_parallel_analysis, count.at_least) == (None, 2, True)
    assert "over 2 components" in repr(count)


@pytest.mark.parametrize("n", [2, 3])
def test_tiny_studies(n):
    assert ep.tl.n_components(study(factors(n, 50, rank=0))).by_parallel_analysis == 0


@pytest.mark.parametrize("options", [{"share": 85}, {"n_permutations": 5}, {"seed": -1}])
def test_bad_options(options):
    with pytest.raises(ep.InputError, match=next(iter(options))):
        ep.tl.n_components(study(factors(8, 20)), **options)


@pytest.mark.parametrize("step", ["n_components", "eigengenes", "cluster"])
def test_a_matrix_that_looks_transposed_is_refused(step):
    with pytest.raises(ep.InputError, match="genes="):
        getattr(ep.tl, step)(study(np.random.default_rng(0).normal(8, 1, (1200, 20))))
