import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

import expr_pca as ep
from tests.support.pca import STORAGE, factors, plain_pca, study, with_singular_values


def entropy(x):
    return stats.entropy(plain_pca(x, 1)[2][: len(x) - 1], base=len(x) - 1)


def test_figures_follow_their_definitions():
    x = factors(70, 200)
    result, (scores, _, variance) = ep.tl.eigengenes(study(x)), plain_pca(x, 50)
    assert_allclose(result.entropy, entropy(x))
    assert_allclose(result.table["fraction"], variance[:50] / variance.sum())
    assert_allclose(result.table["kurtosis"], stats.kurtosis(scores), atol=1e-6)


def test_entropy_runs_from_0_to_1():
    assert_allclose(ep.tl.eigengenes(study(with_singular_values(np.ones(9), 10, 40))).entropy, 1)
    assert_allclose(ep.tl.eigengenes(study(factors(10, 40, rank=1, noise=0))).entropy, 0, atol=1e-9)
    assert ep.tl.eigengenes(study(factors(2, 40))).entropy == 0


def test_a_component_of_one_sample_is_shown_up():
    x = factors(30, 200, rank=0)
    x[7] += np.random.default_rng(1).normal(size=200)
    adata = study(x)
    adata.obs_names = [f"<i>{i}" for i in range(30)]
    result = ep.tl.eigengenes(adata)
    first = result.table.loc["PC1"]
    assert (first["top_sample"], first["top_sample_share"] > 0.9, first["kurtosis"] > 20) == ("<i>7", True, True)
    assert "<i>" not in result._repr_html_()


def test_a_partial_spectrum_bounds_the_entropy():
    x = factors(100, 200)
    result = ep.tl.eigengenes(ep.tl.pca(study(STORAGE["dask by samples"](x)), 5, solver="krylov", copy=True))
    low, high = result.entropy_range
    assert np.isnan(result.entropy)
    assert low < entropy(x) < high < low + 0.05
