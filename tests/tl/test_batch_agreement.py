import json

import dask.array as da
import numpy as np
import pytest

import expr_pca as ep
from expr_pca.checks.agreement import check
from tests.support.corrections import simulate


def study(cells=((5, 5), (5, 5)), sizes=(1, 1, 1), seed=0, **options):
    """Batches whose effects of 'group' are `sizes` times the same, with noise that is correlated between genes."""
    adata, rng = simulate(cells, effect=0, seed=seed, **options), np.random.default_rng([seed, 1])
    size = adata.obs["batch"].map(dict(zip("xyz", sizes, strict=False))).to_numpy(float)
    effects = rng.normal(size=adata.n_vars) * (rng.random(adata.n_vars) < 0.3) * 1.5
    adata.X = adata.X + np.outer(size * (adata.obs["group"] == "b"), effects)
    adata.X += rng.normal(size=(adata.n_obs, 2)) @ rng.normal(0, 0.3, (2, adata.n_vars))
    return adata


def kinds(adata, **roles):
    found = ep.tl.batch_agreement(adata, "batch", **{"phenotype": "group", **roles})
    return {finding.kind: finding.severity for finding in found.findings}


def test_batches_with_one_effect_agree_as_well_as_their_noise_allows():
    found = ep.tl.batch_agreement(study(), "batch", phenotype="group")
    assert [finding.kind for finding in found.findings] == ["batches_agree"] and found.sample_weights is None
    (row,) = found.table.itertuples()
    assert row.correlation == pytest.approx(row.expected_correlation, abs=0.08)
    assert json.dumps(found.summary())


@pytest.mark.parametrize(("size", "severity"), [(0, "warning"), (-1, "warning"), (0.6, "note")])
def test_the_batch_with_another_effect_is_named(size, severity):
    found = ep.tl.batch_agreement(study([(5, 5)] * 3, (1, size, 1)), "batch", phenotype="group").findings[0]
    assert (found.kind, found.severity, found.evidence["batch"]) == ("batch_interaction", severity, "y")


def test_correlated_genes_and_unequal_noise_raise_few_alarms():
    alarms = 0
    for seed in range(30):
        adata = study([(6, 2), (3, 5)], seed=seed, genes=150)
        adata.X[:8] += np.random.default_rng([seed, 2]).normal(0, 0.8, (8, 150))
        alarms += "batch_interaction" in kinds(adata)
    assert alarms <= 1


def test_a_noisier_batch_gets_less_weight_and_a_noisier_group_does_not():
    adata, noise = study([(8, 3), (3, 8)]), np.random.default_rng(5).normal(size=(11, 300)) * 1.2
    by_group = adata.copy()
    adata.X[11:] += noise
    found = ep.tl.batch_agreement(adata, "batch", phenotype="group")
    assert found.findings[-1].kind == "noisy_batch" and found.findings[-1].evidence["batch"] == "y"
    assert found.sample_weights.iloc[0] / found.sample_weights.iloc[-1] == pytest.approx(1 + 1.44 / 0.43, rel=0.3)
    by_group.X[(by_group.obs["group"] == "a").to_numpy()] += noise
    assert "noisy_batch" not in kinds(by_group)


def test_noise_that_voom_allows_for_is_not_weighted_twice():
    rng, adata = np.random.default_rng(0), simulate([(5, 5), (5, 5)], genes=600)
    adata.X = rng.poisson(np.outer(np.repeat([1, 0.15], 10), rng.uniform(100, 400, 600)))
    ep.pp.normalize(adata)
    found = ep.tl.batch_agreement(adata, "batch", phenotype="group")
    assert found.findings[-1].kind == "noisy_batch" and found.findings[-1].evidence["variance_ratio"] > 6
    assert found.sample_weights.max() / found.sample_weights.min() < 2.5


def test_batch_is_not_blamed_for_an_interaction_with_a_covariate():
    adata = study([(12, 12), (12, 12)], (0, 0))
    old = (np.arange(48) % 12 < 2) ^ (adata.obs["batch"] == "y").to_numpy()
    adata.obs["stage"] = np.where(old, "old", "young")
    adata.X[:, :100] += 3 * (old & (adata.obs["group"] == "b")).to_numpy()[:, None]
    assert "batch_interaction" not in kinds(adata, covariates="stage")


@pytest.mark.parametrize("paired", [True, False])
def test_subjects_are_the_units(paired):
    adata = study([(8, 8), (8, 8)])
    index = np.arange(32)
    subjects = index % 8 + 8 * (index // 16) if paired else index // 2
    adata.obs["subject"] = [f"p{i}" for i in subjects]
    adata.X += np.random.default_rng(2).normal(size=(16, 300))[subjects]
    assert "batch_interaction" not in kinds(adata, block="subject")
    adata.X[24:, :100] += 3
    assert kinds(adata, block="subject")["batch_interaction"] == "warning"


def test_a_slope_gaps_and_a_large_lazy_study(monkeypatch):
    monkeypatch.setattr(check, "_MAX_SAMPLES", 30)
    adata = study([(15, 15), (15, 15)], (1, 0))
    adata.X[::7, :30] = np.nan
    adata.X[:30, 30:60] = np.nan
    adata.X = da.from_array(adata.X, chunks=(25, 170))
    assert kinds(adata)["batch_interaction"] == "warning"
    monkeypatch.setattr(check, "_MAX_SAMPLES", 50)
    adata.obs["dose"] = (adata.obs["group"] == "b") + np.linspace(0, 0.1, 60)
    assert kinds(adata, phenotype="dose")["batch_interaction"] == "warning"


@pytest.mark.parametrize("cells", [[(1, 1), (1, 1), (1, 1)], [(3, 0), (0, 3)]])
def test_a_design_that_cannot_compare_batches_says_so(cells):
    with pytest.raises(ep.InputError, match="cannot be compared"):
        ep.tl.batch_agreement(study(cells), "batch", phenotype="group")
