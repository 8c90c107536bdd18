import dask.array
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from expr_pca.core.groups import crossed
from expr_pca.core.samples.duplicates import linked
from expr_pca.core.samples.lanes import find_lanes


def counts(library, *, biology=0.15, lane_effect=0.0, reads=3e6, genes=1500, seed=0):
    """A lane for each entry of `library`, at depths that differ up to fivefold."""
    rng, library = np.random.default_rng(seed), np.asarray(library)
    shares = np.exp(rng.normal(0, 1.5, genes) + rng.normal(0, biology, (library.max() + 1, genes)))[library]
    shares *= np.exp(rng.normal(0, lane_effect, shares.shape))
    return rng.poisson(shares / shares.sum(axis=1, keepdims=True) * reads * rng.uniform(0.2, 1, (len(library), 1)))


@pytest.mark.parametrize("store", [np.array, sparse.csr_array, lambda x: dask.array.from_array(x, chunks=(3, 700))])
def test_lanes_are_found_in_any_storage(store):
    found = find_lanes(store(counts([0, 1, 2, 1, 3, 0, 0])))
    assert found.library.tolist() == [0, 1, 2, 1, 4, 0, 0]
    assert found.dispersion == pytest.approx(1, abs=0.15)


def test_more_lanes_than_a_sample_has_neighbours_and_a_flow_cell_effect():
    assert find_lanes(counts([0] * 20 + [1] * 20, lane_effect=0.015)).library.tolist() == [0] * 20 + [20] * 20


def test_estimated_counts_of_which_some_vary_far_more():
    x, rng = counts([0, 0, 1, 1]).astype(float), np.random.default_rng(1)
    x[:, ::20] *= rng.lognormal(0, 0.3, x[:, ::20].shape)
    assert find_lanes(x).library.tolist() == [0, 0, 2, 2]


@pytest.mark.parametrize("reads", [1e3, 3e4, 3e5, 3e6, 3e7])
def test_homogeneous_replicates_are_never_lanes(reads):
    found = find_lanes(counts(range(20), biology=0.04, reads=reads))
    assert found.library.tolist() == list(range(20))
    assert np.isnan(found.dispersion)


def test_samples_that_share_reads_and_empty_ones_are_not_lanes():
    x = counts([0, 1, 2])
    half = np.random.default_rng(0).binomial(x[1], 0.5)
    assert find_lanes(np.vstack([x, x[0], half, 0 * half, 0 * half])).library.tolist() == list(range(7))


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=14))
def test_linked_gives_the_connected_components(pairs):
    graph = np.zeros((12, 12))
    for pair in pairs:
        graph[pair] = 1
    expected = connected_components(graph, directed=False)[1]
    np.testing.assert_array_equal(crossed(linked(np.arange(12), pairs)), crossed(expected))
