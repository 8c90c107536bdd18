from itertools import permutations, product

import numpy as np
import pytest

from benchmarks.validation.batch import SCENARIOS, cells
from expr_pca.checks.batch.evidence import measure_batches
from expr_pca.core.batch import resample
from expr_pca.core.batch.layout import Layout
from expr_pca.core.batch.resample import Permutations, Trial
from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.study.roles import Roles, typed_roles


def factor(codes):
    codes = np.unique(codes, return_inverse=True)[1]
    return Covariate("f", codes, tuple(map(str, range(codes.max() + 1))))


def layout_of(*counts):
    obs = cells(*counts)
    return Layout.of([factor(obs["batch"])], [factor(obs["group"])])


@pytest.fixture
def few_draws(monkeypatch):
    monkeypatch.setattr(resample, "_MOST_DRAWS", 199)
    monkeypatch.setattr(resample, "_ENOUGH_HITS", 20)


def test_the_statistic_is_the_sum_of_partial_r2():
    obs, y = cells([4, 2, 3], [2, 5, 1]), np.random.default_rng(0).normal(size=(17, 30))
    group, batch = factor(obs["group"]), factor(obs["batch"])
    reduced, full = (np.linalg.lstsq(additive_design(model, 17), y)[1] for model in ([group], [group, batch]))
    layout = Layout.of([batch], [group])
    assert Permutations(layout).observed(layout.residuals(y) / np.sqrt(reduced)) == pytest.approx(
        sum(1 - full / reduced)
    )


@pytest.mark.parametrize(
    ("counts", "expected"), [([[2, 2], [1, 2]], 18), ([[2, 2], [2, 2]], 18), ([[1, 1, 1], [1, 1, 1], [1, 2, 0]], 108)]
)
def test_arrangements_are_counted(counts, expected):
    assert np.exp(layout_of(*counts).log_arrangements) == pytest.approx(expected)


def test_p_value_matches_complete_enumeration():
    layout = layout_of([3, 2], [2, 2, 1])
    y = np.random.default_rng(4).normal(size=(10, 40)) + 0.2 * layout.batch[:, :1]
    scheme = Permutations(layout)
    data = scheme.prepare(layout.residuals(y))
    moves = [[*a, *b] for a, b in product(permutations(range(5)), permutations(range(5, 10)))]
    statistics = np.sum((layout.contrast.T @ data[moves]) ** 2, axis=(1, 2))
    exact = np.mean(statistics >= statistics[0] - 1e-9)
    assert Trial(layout, y, n_tests=1, seed=0).run().p_value == pytest.approx(exact, rel=0.3)


@pytest.mark.parametrize("counts", [[[3, 1], [1, 3]], [[12, 4], [12, 4]], [[200, 20], [200, 20]]])
def test_noisier_samples_are_not_a_shift(counts, few_draws):
    """With thousands of independent genes, the plain statistic gives these the smallest p-value every time."""
    layout, rng = layout_of(*counts), np.random.default_rng(0)
    rare = np.abs(layout.contrast) > np.median(np.abs(layout.contrast)) + 1e-9
    noise = (rng.normal(size=(len(rare), 1000)) * np.where(rare, 1.3, 1) for _ in range(7))
    assert np.median([Trial(layout, y, n_tests=1, seed=0).run().p_value for y in noise]) > 0.1


@pytest.mark.parametrize("name", [name for name in SCENARIOS if "real arrays" not in name])
def test_false_alarms_are_rare_and_large_effects_found(name, few_draws):
    def p_values(size, runs):
        for run in range(runs):
            adata, options = SCENARIOS[name](np.random.default_rng(run), size)
            batches = ["batch", *filter(None, [options.get("other_batches")])]
            roles = typed_roles(adata, Roles.of("group", batches, options.get("covariates"), options.get("block")))
            yield measure_batches(adata.X, roles, seed=run)[0][0].p_value

    assert sum(p <= 0.05 for p in p_values(0, 30)) <= 5
    assert np.median(list(p_values(3, 3))) < (0.3 if name.startswith("6 samples") else 0.1)
