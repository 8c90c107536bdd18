import json

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import expr_pca as ep
from expr_pca.checks.correction import check as _audit_correction
from tests.support.corrections import r_study, simulate


def audited(adata, correct=ep.pp.remove_batch_effect, keep="group", **options):
    correct(adata, "batch", keep=keep)
    return ep.tl.audit_correction(adata, **options)


def severities(audit):
    return {finding.kind.removeprefix("correction_"): finding.severity for finding in audit.findings}


@pytest.mark.parametrize("correct", [ep.pp.remove_batch_effect, ep.pp.combat, ep.pp.combat_seq])
def test_a_balanced_study_passes(correct):
    audit = audited(simulate([(15, 15), (15, 15)], genes=150, counts=correct is ep.pp.combat_seq), correct)
    assert severities(audit) == {"batch_left": "ok", "phenotype": "ok", "invented": "ok"}
    assert audit.shares.loc["batch", "after"] < 0.002 < audit.batch_left.loc["batch", "held_out"]
    assert audit.batch_left.loc["batch", "before"] == pytest.approx(audit.shares.loc["batch", "before"], rel=0.15)
    assert abs(np.corrcoef(audit.scores_after["PC1"], np.arange(60) // 15 % 2)[0, 1]) > 0.95
    assert audit.comparison == "group: b vs a"
    assert json.dumps([finding.evidence for finding in audit.findings])


def test_held_out_batch_is_the_error_of_estimating_it():
    audit = audited(simulate([(6, 6)] * 3, genes=1000, effect=0, batch_effect=0))
    # 2 df of batch, estimated from 24 samples, seen in 12 held-out ones: 2 × 12 / 24 of the 11 df.
    assert audit.batch_left.loc["batch", "held_out"] == pytest.approx(1 / 11, rel=0.15)
    assert severities(audit)["batch_left"] == "warning"


def test_an_unbalanced_study_invents_separation():
    audit = audited(simulate([(18, 2), (2, 18)], effect=0))
    row = audit.phenotype.loc["group"]
    assert row["slope"] == pytest.approx(1)
    assert row["shuffled_after"] / row["shuffled_before"] == pytest.approx(1 / (1 - 0.8**2), rel=0.1)
    assert row["false_positives_one_step"] == pytest.approx(0.05, abs=0.015)
    assert row["false_positives"] > 0.2
    assert severities(audit)["invented"] == "warning"
    assert "~ group + batch" in audit.findings[-1].next_step


def test_an_unprotected_phenotype_is_seen_to_shrink():
    adata = simulate([(16, 4), (4, 16)])
    assert severities(audited(adata, keep=None))["other_column"] == "warning"
    audit = audited(adata, keep=None, phenotype="group")
    assert audit.phenotype.loc["group", "slope"] == pytest.approx(1 - 0.6**2)
    assert severities(audit)["phenotype"] == "warning"


def test_too_small_to_hold_out_says_so():
    audit = audited(simulate([(1, 1), (1, 1), (1, 1)]), ep.pp.combat)
    assert np.isnan(audit.batch_left.loc["batch", "held_out"])
    assert "too small" in audit.findings[0].message


def test_several_columns_missing_values_and_the_seed():
    adata = r_study("gaps")
    adata.obs["<i>"] = adata.obs["lane"]
    ep.pp.remove_batch_effect(adata, ["batch", "<i>"], keep="group", covariates="rin")
    first, again = (ep.tl.audit_correction(adata) for _ in range(2))
    assert list(first.batch_left.index) == ["batch", "<i>", "rin"]
    assert np.isfinite(first.batch_left).all(axis=None)
    assert first.findings == again.findings
    assert "<i>" not in first._repr_html_()


def test_a_large_lazy_study_is_sampled(monkeypatch):
    monkeypatch.setattr(_audit_correction, "_MAX_SAMPLES", 60)
    monkeypatch.setattr(_audit_correction, "_MAX_CELLS", 6000)
    adata = simulate([(20, 20), (20, 20)])
    expected = audited(adata)
    adata.X = da.from_array(adata.X, chunks=(25, 170))
    audit = audited(adata)
    assert (audit.n_samples, audit.n_genes) == (60, 100)
    pd.testing.assert_frame_equal(audit.scores_after, expected.scores_after)


def test_refusals():
    adata = simulate()
    adata.layers["plain"] = adata.X
    with pytest.raises(ep.InputError, match="was not made by"):
        ep.tl.audit_correction(adata, "plain")
    ep.pp.combat(adata, "batch", keep="group")
    with pytest.raises(ep.InputError, match="other samples"):
        ep.tl.audit_correction(ep.pp.apply_correction(simulate(), adata, copy=True))
    adata.X = adata.layers["corrected"]
    with pytest.raises(ep.InputError, match="uncorrected data"):
        ep.tl.audit_correction(adata)


def test_held_out_counts_of_small_batches_are_judged_like_log_values():
    adata = simulate([(2, 2), (2, 2)], counts=True, batch_effect=2)
    counts = audited(adata, ep.pp.combat_seq).batch_left.loc["batch", "held_out"]
    ep.pp.normalize(adata)
    assert counts == pytest.approx(audited(adata).batch_left.loc["batch", "held_out"], rel=0.3)


def test_a_small_reference_batch():
    adata = simulate([(2, 2), (2, 1)])
    ep.pp.combat(adata, "batch", keep="group", reference="x")
    assert ep.tl.audit_correction(adata).phenotype.loc["group", "correlation"] > 0.9
    with pytest.raises(ep.InputError, match="'x' has too few samples"):
        ep.pp.combat(simulate([(1, 1), (4, 0)]), "batch", keep="group", reference="x")


def test_an_approximate_stored_pca_is_not_reused():
    exact, rough = (simulate([(75, 75), (75, 75)], genes=400) for _ in range(2))
    ep.tl.pca(rough, 10, solver="krylov", max_passes=2)
    np.testing.assert_allclose(audited(rough).scores_before, audited(exact).scores_before, atol=1e-8)
