import anndata as ad
import dask.array as da
import numpy as np
import pytest

import expr_pca as ep
from expr_pca.core.linear import crossfit
from tests.support.linear import stored_study, study, table


def against_pc(x, **options):
    adata = ad.AnnData(x)
    ep.tl.pca(adata, **options)
    return table(adata, "~ PC1")


def test_the_tissue_table_is_limmas_and_calibration_keeps_its_top():
    adata = ep.datasets.tissues()
    ep.tl.pca(adata)
    top = ep.tl.top_table(ep.tl.ebayes(ep.tl.lm_fit(adata, "~ PC1")))
    expected = [0.33689885, 8.833819, 39.56550, 1.742573e-93, 8.712863e-91, 203.1268]
    assert list(top.index[:3]) == ["GPM6B", "CLIP3", "LTBR"]
    np.testing.assert_allclose(top.iloc[0, :6], expected, rtol=1e-6)
    assert len(top.index[:50].intersection(top.nsmallest(50, "P.calibrated").index)) >= 47
    assert top.attrs["n_significant"] == (top["adj.P.calibrated"] < 0.05).sum()


@pytest.mark.parametrize(("most_samples", "options"), [(300, {}), (40, {}), (300, {"scale": True, "n_top_genes": 250})])
def test_noise_is_calibrated(monkeypatch, most_samples, options):
    monkeypatch.setattr(crossfit, "_MAX_SAMPLES", most_samples)
    tables = [against_pc(np.random.default_rng(seed).normal(8, 1, (60, 500)), **options) for seed in range(8)]
    naive, calibrated = np.mean([(t[["P.Value", "P.calibrated"]] < 0.05).mean() for t in tables], axis=0)
    assert 0.03 < calibrated < 0.07 < 0.1 < naive


def test_tied_components_do_not_trade_places():
    rng = np.random.default_rng(0)
    x = rng.normal(8, 1, (60, 600))
    x[:, :200] += np.repeat(np.linalg.qr(rng.normal(size=(60, 2)))[0] * 8, 100, axis=1)
    found = against_pc(x)
    assert np.corrcoef(np.log(found[["P.Value", "P.calibrated"]]).T)[0, 1] > 0.99
    assert (found["P.calibrated"].iloc[200:] < 0.05).mean() < 0.08


@pytest.mark.parametrize(("noisy", "words"), [([7], "one sample: '7'"), ([3, 7, 9, 11], "'7'|'3'|'9'|'11'")])
def test_a_component_of_noisy_samples_gets_no_count(noisy, words):
    x = np.random.default_rng(0).standard_normal((30, 500))
    x[noisy] *= 3
    with pytest.warns(ep.StudyWarning, match=words):
        found = against_pc(x + 8)
    assert found.attrs["n_significant"] is None
    assert found["P.calibrated"].isna().all()


@pytest.mark.parametrize("most_samples", [300, 10])
def test_lazy_data_is_calibrated_alike(monkeypatch, most_samples):
    monkeypatch.setattr(crossfit, "_MAX_SAMPLES", most_samples)
    x = stored_study().X
    x[6:, :300] += 2
    np.testing.assert_allclose(
        against_pc(da.from_array(x, (5, 333)))["P.calibrated"], against_pc(x)["P.calibrated"], 1e-4
    )


def test_only_tests_of_a_component_are_calibrated():
    adata = stored_study(counts=True)
    ep.tl.pca(adata)
    fit = ep.tl.ebayes(ep.tl.lm_fit(adata, "~ batch * PC1 + PC2"))
    assert "P.calibrated" not in ep.tl.top_table(fit, "batch")
    assert "P.calibrated" not in ep.tl.top_table(fit, "PC1", calibrate=False)
    for coef in ("PC1", "batch:PC1", ["PC1", "batch"]):
        assert ep.tl.top_table(fit, coef)["P.calibrated"].between(0, 1).all()
    counts = ep.tl.count_significant(fit, "PC1")
    assert counts[["up", "down"]].sum(axis=1).item() == ep.tl.top_table(fit, "PC1").attrs["n_significant"]


def test_a_pca_that_is_not_of_the_data_is_never_used():
    adata = study(300, group=list("ab") * 10)
    ep.tl.pca(adata, 3)
    fit = ep.tl.ebayes(ep.tl.lm_fit(adata, "~ PC1"))
    with pytest.raises(ep.InputError, match="no longer belongs"):
        ep.tl.lm_fit(adata[1:].copy(), "~ PC1")
    with pytest.raises(ep.InputError, match="has 3 components"):
        ep.tl.lm_fit(adata, "~ PC4")
    adata.X[0] += 1
    with pytest.raises(ep.InputError, match="changed since"):
        ep.tl.top_table(fit)


@pytest.mark.parametrize(("missing", "options"), [(0, {}), (0.05, {}), (0, {"scale": True, "n_top_genes": 900})])
def test_the_short_cut_for_clear_components_gives_the_same_p_values(monkeypatch, missing, options):
    rng = np.random.default_rng(0)
    x = rng.normal(8, 1, (80, 1000))
    x[:, :400] += np.repeat(np.linalg.qr(rng.normal(size=(80, 2)))[0] * 8, 200, axis=1)
    x[rng.random(x.shape) < missing] = np.nan
    quick = against_pc(x, **options)["P.calibrated"]
    monkeypatch.setattr(crossfit, "_CLEAR", np.inf)
    exact = against_pc(x, **options)["P.calibrated"]
    assert not quick.equals(exact)
    np.testing.assert_allclose(np.log(quick), np.log(exact), rtol=0.01, atol=0.01)


def test_scores_copied_into_the_sheet_are_still_calibrated():
    adata = study(300, group=list("ab") * 10)
    ep.tl.pca(adata)
    expected = table(adata, "~ PC2")
    adata.obs["PC2"] = adata.obs["score"] = adata.obsm["X_pca"][:, 1]
    for formula in ("~ PC2", "~ score"):
        np.testing.assert_allclose(table(adata, formula)["P.calibrated"], expected["P.calibrated"])
    assert "P.calibrated" not in table(adata[:, :100], "~ score")  # no longer a component of this data
