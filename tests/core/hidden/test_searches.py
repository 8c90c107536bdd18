import numpy as np
import pytest

from expr_pca.core.covariate import Covariate
from expr_pca.core.hidden.residuals import Residuals, Spectrum
from expr_pca.core.hidden.splits import FALSE_SPLITS, find_splits
from expr_pca.core.hidden.subjects import Likeness


def residuals(x):
    x = x - x.mean(axis=0)
    u, s, vt = np.linalg.svd(x, full_matrices=False)
    k = min(len(x) - 1, 50)
    return Residuals(Spectrum(u[:, :k] * s[:k], vt[:k].T, float(s @ s)))


def smooth(rng, n, genes=400):
    return rng.normal(size=(n, genes)) + rng.normal(size=(n, 3)) @ rng.normal(0, 0.5, (3, genes))


def groups(n):
    return Covariate("group", np.arange(n) // (n // 2), ("a", "b"))


@pytest.mark.parametrize("n", [12, 24, 80])
def test_smooth_factors_seldom_make_a_split_or_subjects(n):
    models = [residuals(smooth(np.random.default_rng(seed), n)) for seed in range(20)]
    assert np.mean([bool(find_splits(model, [groups(n)])) for model in models]) <= 3 * FALSE_SPLITS
    assert all(Likeness(model.given(groups(n))).personal_sets() is None for model in models)


@pytest.mark.parametrize("seed", range(6))
def test_a_batch_is_found_among_factors_as_large(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([24, 40, 120]))
    batch = rng.permutation(n) < rng.integers(n // 4, n // 2)
    x = smooth(rng, n) + np.outer(batch, rng.normal(0, 1, 400))
    np.testing.assert_array_equal(find_splits(residuals(x), [groups(n)])[0].members, batch)


def test_the_test_of_a_column_holds_its_level():
    rng = np.random.default_rng(0)
    likeness = Likeness(residuals(smooth(rng, 24)).given(groups(24)))
    columns = (Covariate("", rng.permutation(24) // 3, tuple("abcdefgh")) for _ in range(300))
    assert np.mean([likeness.p_value(column) < 0.05 for column in columns]) < 0.08
