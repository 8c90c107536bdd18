import multiprocessing
import sys
import time

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from expr_pca.core.blocks import dense, per_gene, per_sample, sliceable, total, transform

STORAGE = [
    np.ascontiguousarray,
    np.asfortranarray,
    sparse.csr_matrix,
    sparse.csc_array,
    lambda x: da.from_array(x, chunks=(4, 50)),
    lambda x: da.from_array(x, chunks=(7, -1)).map_blocks(sparse.csr_matrix),
]


@given(st.integers(1, 15), st.integers(1, 120), st.sampled_from(STORAGE), st.sampled_from([0.2, 1]))
def test_every_storage_gives_the_plain_result(n, genes, store, filled):
    rng = np.random.default_rng(n * genes)
    x, w = rng.integers(-3, 4, (2, n, genes)) * (rng.random((n, genes)) < filled)
    a, b = rng.normal(size=n), rng.normal(size=genes)
    stored, same = store(x), np.testing.assert_allclose
    same(per_gene(lambda t, w: a[t.rows] @ (t.values * w), stored, w, cells=40), a @ (x * w), atol=1e-12)
    same(per_sample(lambda t: t.values @ b[t.cols], stored, cells=40), x @ b, atol=1e-12)
    same(per_gene(lambda t: np.median(t.values, axis=0), stored, whole=True, cells=40), np.median(x, axis=0))
    same(total(lambda t: t.values @ t.values.T, stored, split="genes", whole=True, cells=40), x @ x.T)
    same(dense(transform(lambda t: t.values + a[t.rows, None] * b[t.cols], stored, cells=40)), x + np.outer(a, b))
    same(dense(transform(lambda t: np.sort(t.values), stored, split="samples", cells=40)), np.sort(x))


@pytest.mark.parametrize(("filled", "form"), [(0.3, sparse.csc_matrix), (0.9, np.ndarray)])
def test_sparse_data_is_made_dense_only_where_that_is_smaller(filled, form):
    x = sparse.random(20, 50, filled, "csr", random_state=0)
    assert type(sliceable(x)) is form
    np.testing.assert_array_equal(dense(sliceable(x)), x.toarray())


def test_threads_change_neither_the_result_nor_the_blas_setting():
    x = np.random.default_rng(0).normal(size=(20, 3000))
    results = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            before = threadpool_info()
            results.append(total(lambda t: t.values.sum(axis=1), x, split="genes", cells=500))
            assert threadpool_info() == before
    np.testing.assert_array_equal(*results)


def test_no_tile_is_still_at_work_after_an_error():
    busy = set()

    def kernel(tile):
        busy.add(tile.cols.start)
        time.sleep(0.02 * bool(tile.cols.start))
        busy.remove(tile.cols.start)
        if tile.cols.start == 0:
            raise KeyError
        return tile.values.sum(axis=0)

    with threadpool_limits(2), pytest.raises(KeyError):
        per_gene(kernel, np.ones((2, 640)), cells=64)
    assert not busy


def sum_in_tiles():
    with threadpool_limits(2):
        return per_gene(lambda tile: tile.values.sum(axis=0), np.ones((2, 640)), cells=64).sum()


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_has_threads_of_its_own():
    assert sum_in_tiles() == 1280
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(int(sum_in_tiles() != 1280)), daemon=True
    )
    child.start()
    child.join(30)
    assert child.exitcode == 0
