from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import expr_pca as ep
from tests.support.corrections import simulate

CONTROLS = [f"g{i}" for i in range(1, 16)]


def from_r(what):
    rows = pd.read_csv(Path(__file__).parents[1] / "fixtures/corrections/ruv.csv", comment="#")
    rows = rows[rows["what"] == what].set_axis([f"s{i}" for i in range(12)])
    return AnnData(rows.iloc[:, 3:], obs=rows[["group", "specimen"]])


def corrected(adata, k=2, keep="group", **inputs):
    return ep.pp.remove_unwanted_variation(adata, k, keep=keep, copy=True, **inputs).layers["corrected"]


def centred(x):
    return x - x.mean(axis=0)


def test_control_genes_give_the_factors_of_ruv2():
    adata = from_r("y")
    assert_allclose(adata.X - corrected(adata, controls=CONTROLS), centred(from_r("ruv2").X), atol=1e-7)


@pytest.mark.parametrize(("what", "controls"), [("ruv3", CONTROLS), ("ruvs", None)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, lambda x: da.from_array(x, chunks=(5, 17))])
def test_replicates_give_ruv3(what, controls, form):
    adata = from_r("y")
    expected = from_r(what).X + adata.X.mean(axis=0)
    adata.X = form(adata.X)
    assert_allclose(np.asarray(corrected(adata, controls=controls, replicates="specimen")), expected, atol=1e-7)


def test_factors_go_into_the_sheet_and_a_formula():
    adata = from_r("y")
    ep.tl.ruv(adata, 3, controls=CONTROLS)
    factors = ep.tl.ruv(adata, 2, controls=adata.var_names.isin(CONTROLS))
    assert list(adata.obs.columns) == ["group", "specimen", "W1", "W2"]
    assert_allclose(np.abs(factors), np.abs(np.linalg.svd(centred(adata.X[:, :15]))[0][:, :2]), atol=1e-9)
    assert ep.tl.lm_fit(adata, "~ group + W1 + W2").sigma.median() < 0.35 < ep.tl.lm_fit(adata, "~ group").sigma.min()


def test_replicates_that_bridge_the_batches_rescue_a_confounded_study():
    adata = simulate([(12, 2), (2, 12)], batch_effect=2)
    adata.obs["specimen"] = None
    adata.obs.iloc[[0, 1, 12, 13, 14, 15, 16, 17], 2] = list("ABCDABCD")
    result = ep.correct(adata, batch="batch", keep="group", method="ruv", replicates="specimen")
    left = result.audit.batch_left.loc["batch"]
    assert left["held_out"] < left["before"] / 5
    assert result.audit.phenotype.loc["group", "correlation"] > 0.85


def test_with_no_recorded_batch_the_factors_are_audited():
    adata = simulate([(8, 8), (8, 8)], effect=0)
    del adata.obs["batch"]
    adata.var["spike"] = np.arange(adata.n_vars) < 40
    audit = ep.correct(adata, keep="group", method="ruv", controls="spike").audit
    assert audit.formula == "~ group + W1" and audit.findings[0].severity == "ok"


def test_groups_given_as_replicates_are_shuffled_with_the_phenotype():
    adata = simulate([(12, 2), (2, 12)], effect=0)
    audit = ep.correct(adata, batch="batch", keep="group", method="ruv", replicates="group", k=8).audit
    assert audit.phenotype.loc["group", "false_positives"] > 0.1


def test_gaps_stay_gaps_and_spoil_no_other_gene():
    adata = from_r("y")
    expected = corrected(adata[:, 1:].copy(), controls=CONTROLS[1:], replicates="specimen")
    adata.X[0, 0] = np.nan
    found = corrected(adata, controls=CONTROLS, replicates="specimen")
    assert_allclose(found[:, 1:], expected)
    assert_allclose(found[:, 0], adata.X[:, 0])


@given(st.permutations(range(12)), st.booleans())
def test_the_order_of_the_samples_does_not_matter(order, by_replicates):
    adata, inputs = from_r("y"), {"controls": CONTROLS, "replicates": "specimen" if by_replicates else None}
    assert_allclose(ep.tl.ruv(adata[order].copy(), 2, **inputs), ep.tl.ruv(adata, 2, **inputs).iloc[order], atol=1e-8)


@pytest.mark.parametrize(
    ("k", "inputs", "said"),
    [
        (1, {}, "needs genes"),
        (5, {"replicates": "specimen"}, "from 1 to 4"),
        (3, {"controls": ["g1", "g2"]}, "number of control genes"),
        (1, {"controls": ["ERCC-1"]}, "None of the control genes"),
        (1, {"controls": "spike"}, "no column 'spike'"),
        (1, {"controls": [True, False]}, "each of 40 genes"),
        (1, {"replicates": "id"}, "No two samples"),
        (1, {"controls": CONTROLS}, "already has 'W1'"),
    ],
)
def test_refusals(k, inputs, said):
    adata = from_r("y")
    adata.obs["id"], adata.obs["W1"] = adata.obs_names, 0.5
    with pytest.raises(ep.InputError, match=said):
        ep.tl.ruv(adata, k, **inputs)
