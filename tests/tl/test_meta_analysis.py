from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import expr_pca as ep
from expr_pca.core.meta import pool
from expr_pca.models.meta_analysis import _tests
from tests.support.corrections import simulate


def padded(texts):
    return texts.str.split(expand=True).astype(float).to_numpy().T


@pytest.mark.parametrize(
    ("theirs", "estimator", "test"),
    [
        (("FE", "z"), "fixed", "z"),
        (("DL", "z"), "dl", "z"),
        (("REML", "z"), "reml", "z"),
        (("REML", "knha"), "reml", "knha"),
        (("REML", "adhoc"), "reml", "adjusted"),
    ],
)
def test_it_agrees_with_metafor(theirs, estimator, test):
    r = pd.read_csv(Path(__file__).parents[1] / "fixtures/corrections/meta.csv", comment="#")
    r = r[(r["method"] == theirs[0]) & (r["test"] == theirs[1])]
    pooled = pool(padded(r["y"]), padded(r["v"]), estimator)
    ours = _tests(pooled, None, estimator, test, None)
    found = [*(ours[name] for name in ("logFC", "SE", "P.Value", "CI.L")), 100 * pooled.i2, pooled.q, pooled.q_p_value]
    assert_allclose(np.transpose(found), r[["beta", "se", "pval", "ci.lb", "I2", "QE", "QEp"]], rtol=1e-7, atol=1e-7)
    assert estimator == "fixed" or np.allclose(pooled.tau2, r["tau2"], atol=1e-8)


@given(st.integers(0, 1000), st.floats(0.01, 100))
def test_a_change_of_unit_changes_no_test(seed, unit):
    rng = np.random.default_rng(seed)
    y, v = rng.normal(size=(4, 50)), rng.exponential(size=(4, 50))
    first, second = pool(y, v, "reml"), pool(y * unit, v * unit**2, "reml")
    assert_allclose(first.effect / first.error, second.effect / second.error, rtol=1e-6)
    assert ((first.effect >= y.min(axis=0)) & (first.effect <= y.max(axis=0))).all()


def alone(adata, name, formula, **asked):
    fit = ep.tl.ebayes(ep.tl.lm_fit(adata[adata.obs["batch"] == name].copy(), formula))
    return ep.tl.top_table(fit, **asked)


def test_each_study_gives_its_own_moderated_effect_whatever_levels_it_lacks():
    adata = simulate([(3, 3, 3), (0, 4, 3), (4, 4, 0)])
    adata.obs["sex"] = np.where((adata.obs["batch"] == "x") & (np.arange(24) % 2 == 0), "F", "M")
    adata.obs["age"] = np.random.default_rng(1).uniform(20, 70, 24)
    adata.X[9:16, 0] = np.nan
    contrast = ("group", "c", "b")
    table = ep.tl.meta_analysis(adata, "~ group + sex + ns(age, 2)", contrast=contrast, study="batch")
    assert table.attrs["studies"] == ["x", "y"] and "'z' was left out" in table.attrs["caveats"][0]
    for name, formula in (("x", "~ group + sex + ns(age, 2)"), ("y", "~ group + ns(age, 2)")):
        own = alone(adata, name, formula, contrast=contrast).loc[table.index]
        assert_allclose(table[f"logFC.{name}"], own["logFC"], atol=1e-9)
        assert_allclose(table[f"logFC.{name}"] / table[f"SE.{name}"], own["t"], atol=1e-8)
    assert table.index[-1] == "g0" and table["n_studies"].iloc[-1] == 1 and np.isnan(table["P.Value"].iloc[-1])
    assert table["P.calibrated"].dropna().is_monotonic_increasing


def test_a_study_without_the_reference_level_does_not_answer_another_question():
    adata = simulate([(3, 3, 3), (0, 4, 3), (4, 4, 4)])
    assert ep.tl.meta_analysis(adata, "~ group", "groupc", study="batch").attrs["studies"] == ["x", "z"]
    flipped = ep.tl.meta_analysis(adata, "~ group", "groupa", study="batch", reference={"group": "c"})
    own = alone(adata, "x", "~ group", coef="groupc")["logFC"]
    assert_allclose(flipped["logFC.x"], -own[flipped.index])


def test_a_random_effect_applies_in_the_studies_whose_subjects_recur():
    adata = simulate([(4, 4), (4, 4)], counts=True, genes=100)
    adata.obs["subject"] = [f"p{i}" for i in (*range(4), *range(4), *range(4, 12))]
    ep.pp.normalize(adata)
    table = ep.tl.meta_analysis(adata, "~ group + (1 | subject)", study="batch", method="fixed")
    for name, formula in (("x", "~ group + (1 | subject)"), ("y", "~ group")):
        assert_allclose(table[f"logFC.{name}"] / table[f"SE.{name}"], alone(adata, name, formula)["t"][table.index])


@pytest.mark.parametrize(("method", "spread"), [("random", 0), ("random", 1), ("fixed", 0)])
def test_three_small_studies_hold_the_error_rate(method, spread):
    adata, rng = simulate([(2, 2), (3, 3), (3, 2)], effect=0, genes=4000), np.random.default_rng(9)
    adata.X = 8 + (adata.X - adata.X.mean(axis=0)) * np.sqrt(4 / rng.chisquare(4, 4000))
    own_effects = rng.normal(0, spread, (3, 4000))[adata.obs["batch"].factorize()[0]]
    adata.X += (adata.obs["group"] == "b").to_numpy()[:, None] * own_effects
    table = ep.tl.meta_analysis(adata, "~ group", study="batch", method=method)
    assert (table.filter(regex="^P[.]") < 0.05).mean().max() < 0.06
    assert (ep.tl.meta_analysis(adata, "~ group", study="batch", test="z")["P.Value"] < 0.05).mean() > 0.09 * spread


def test_calibration_gives_three_studies_power_and_few_false_hits_where_some_genes_vary():
    adata, rng = simulate([(6, 6)] * 3, effect=0, genes=3000), np.random.default_rng(9)
    own_effects = np.zeros((3, 3000))
    own_effects[:, :300], own_effects[:, 300:600] = 1.5, rng.normal(0, 1.5, (3, 300))
    adata.X += (adata.obs["group"] == "b").to_numpy()[:, None] * own_effects[adata.obs["batch"].factorize()[0]]
    adata.X[:12, ::5] = np.nan
    table = ep.tl.meta_analysis(adata, "~ group", study="batch").loc[adata.var_names]
    hits = (table[table.attrs["adj_p_column"]] < 0.05).to_numpy()
    assert hits[:300].mean() > 0.5 and hits[300:].sum() < 0.08 * hits.sum()
    assert not (table["adj.P.Val"] < 0.05).any()


def test_the_forest_plot_shows_each_study_and_the_whole():
    table = ep.tl.meta_analysis(simulate([(3, 3)] * 3), "~ group", study="batch")
    from matplotlib.figure import Figure

    ax = ep.pl.forest(table, "g7", ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x", "y", "z", "Combined"]
    assert_allclose(ax.collections[1].get_offsets()[:, 0], table.loc["g7", ["logFC.x", "logFC.y", "logFC.z"]])


@pytest.mark.parametrize(
    ("cells", "options", "said"),
    [
        ([(3, 3, 3)] * 2, {}, "one comparison at a time"),
        ([(3, 3), (1, 1)], {}, "'y' was left out: it has no replicates"),
        ([(3, 3)] * 2, {"method": "fixed", "test": "knha"}, "test of random effects"),
        ([(3, 3)] * 2, {"study": "study"}, "no column 'study'"),
    ],
)
def test_refusals(cells, options, said):
    with pytest.raises(ep.InputError, match=said):
        ep.tl.meta_analysis(simulate(cells), "~ group", **{"study": "batch", **options})


def test_a_model_with_an_interaction_gives_its_caveat():
    sheet = pd.MultiIndex.from_product([list("abc"), ["ctl", "drug"], list("fm"), range(2)]).to_frame(index=False)
    sheet = sheet.set_axis(["study", "group", "sex", "replicate"], axis=1).rename(index=str)
    adata = AnnData(np.random.default_rng(0).normal(8, 1, (len(sheet), 100)), obs=sheet)
    table = ep.tl.meta_analysis(adata, "~ group * sex", contrast=("group", "drug", "ctl"))
    assert table.attrs["caveat_kinds"] == ["interaction"]
