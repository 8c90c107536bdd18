import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from expr_pca.core.groups import Groups
from expr_pca.core.linear import normal
from expr_pca.core.linear.basis import Basis
from expr_pca.core.linear.fit import least_squares
from expr_pca.core.linear.normal import Blocking

N = 12
GROUP = np.arange(N) % 3
DESIGNS = {
    "aliased": np.column_stack([np.ones(N), GROUP == 1, GROUP == 2, GROUP == 2, np.zeros(N)]),
    "numeric": np.column_stack([np.ones(N), GROUP == 1, np.sin(np.arange(N))]),
}


def one_gene(y, design, weights, blocking):
    """RSS, df, and the second coefficient with its unscaled error, the slow way."""
    used = np.isfinite(y) & (weights > 0)
    correlation = np.eye(N)
    if blocking:
        codes = blocking.subjects.codes
        correlation += blocking.correlation * ((codes[:, None] == codes) - np.eye(N))
    whiten = np.linalg.inv(np.linalg.cholesky(correlation[used][:, used])) * np.sqrt(weights[used])
    x, z = whiten @ design[used], whiten @ y[used]
    inverse = np.linalg.pinv(x, 1e-10)
    estimable = np.allclose((inverse @ x)[1], np.eye(design.shape[1])[1])
    estimate = [inverse[1] @ z, np.linalg.norm(inverse[1])] if estimable else [np.nan, np.nan]
    return np.sum((z - x @ inverse @ z) ** 2), used.sum() - round(np.trace(inverse @ x)), *estimate


def summary(fit):
    estimate, error = fit.contrasts(np.eye(len(fit.basis.lengths))[:, [1]])
    return np.column_stack([fit.rss, fit.df, estimate, error])


@pytest.mark.parametrize("design", DESIGNS)
@given(
    st.integers(0, 999), st.sampled_from([0, 0.1, 0.6]), st.booleans(), st.booleans(), st.sampled_from([0, 0.6, -0.2])
)
def test_agrees_with_a_loop_over_genes(design, seed, missing, weighted, by_sample, correlation):
    rng, design = np.random.default_rng(seed), DESIGNS[design]
    y = np.where(rng.random((N, 15)) < missing, np.nan, rng.normal(8, 1, (N, 15)))
    weights = rng.uniform(0.1, 5, y.shape) * (rng.random(y.shape) > 0.1) if weighted else None
    sample_weights = rng.uniform(0.2, 3, N) if by_sample else None
    blocking = Blocking(Groups(np.arange(N) // 4), correlation) if correlation else None
    fit = least_squares(y, design, weights=weights, sample_weights=sample_weights, blocking=blocking)
    total = (weights if weighted else np.ones(y.shape)) * (sample_weights[:, None] if by_sample else 1)
    expected = np.array([one_gene(y[:, g], design, total[:, g], blocking) for g in range(15)])
    np.testing.assert_allclose(summary(fit), expected, rtol=1e-7, atol=1e-8)
    ss, df = fit.extra_ss([1])
    np.testing.assert_allclose(ss, np.nan_to_num(expected[:, 2] / expected[:, 3]) ** 2, rtol=1e-6, atol=1e-8)
    np.testing.assert_array_equal(df, np.isfinite(expected[:, 2]))


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    "store",
    [np.asfortranarray, sparse.csr_matrix, lambda y: da.from_array(y, (5, -1)), lambda y: da.from_array(y, (7, 30))],
)
def test_storage_does_not_matter(store, design, missing):
    y = np.random.default_rng(0).normal(8, 1, (N, 100))
    y[:, 3] = 5
    y[2, 90] = np.inf if missing else 1
    fit, expected = least_squares(store(y), DESIGNS[design]), least_squares(y, DESIGNS[design])
    np.testing.assert_allclose(summary(fit), summary(expected), atol=1e-10)
    np.testing.assert_allclose(fit.mean, np.ma.masked_invalid(y).mean(axis=0))


def test_a_large_offset_costs_no_accuracy_and_an_exact_fit_has_no_residual():
    y = np.random.default_rng(0).normal(0, 1e-3, (N, 5))
    y[:, 0] = GROUP == 1
    near, far = (least_squares(y + offset, DESIGNS["numeric"]).rss for offset in (0, 1e4))
    np.testing.assert_allclose(far, near, rtol=1e-7)
    assert far[0] == 0


@pytest.mark.parametrize("missing", [0, 0.3])
def test_a_submodel_is_the_smaller_fit(missing):
    rng = np.random.default_rng(0)
    y = np.where(rng.random((N, 40)) < missing, np.nan, rng.normal(8, 1, (N, 40)))
    small, weights = DESIGNS["numeric"], rng.uniform(0.5, 2, N)
    large = least_squares(y, np.hstack([rng.normal(size=(N, 4)), small]), sample_weights=weights)
    expected = least_squares(y[:, 1::2], small, sample_weights=weights)
    np.testing.assert_allclose(summary(large.submodel(small, slice(1, None, 2))), summary(expected), atol=1e-8)


def test_very_wide_designs_take_the_same_values(monkeypatch):
    y, weights = np.random.default_rng(0).uniform(1, 2, (2, N, 20))
    expected = summary(least_squares(y, DESIGNS["aliased"], weights=weights))
    monkeypatch.setattr(normal, "_WIDE", 1)
    np.testing.assert_allclose(summary(least_squares(y, DESIGNS["aliased"], weights=weights)), expected)


def test_estimability_ignores_units_and_empty_columns():
    design = np.column_stack([DESIGNS["aliased"], 1e9 + 100 * np.arange(N), 1e-9 * np.cos(np.arange(N))])
    basis = Basis.of(design)
    assert basis.estimable(np.eye(7)).tolist() == [True, True, False, False, False, True, True]
    assert [basis.added_by(columns).shape[1] for columns in ([1], [2], [2, 3], [4])] == [1, 0, 1, 0]
