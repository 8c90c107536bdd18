from functools import partial

import numpy as np
import pandas as pd
import pytest

import expr_pca as ep
from tests.support.linear import stored_study, study, table

STATISTICS = ["logFC", "t", "P.Value", "B"]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("~ batch + group", {"contrast": ("group", "c", "b")}),
        ("~ 0 + group + batch", {"contrast": ["group", "c", "b"]}),
        ("~ 0 + batch + group", {"contrast": "groupc - groupb"}),
        ("~ 0 + group + batch", {"contrast": "c - b"}),
        ("~ group + batch", {"contrast": "(group[T.c] - groupa) - 2 * (group[b] - a) / 2"}),
        ("~ factor(group) + batch", {"contrast": ("group", "c", "b")}),
    ],
)
def test_a_contrast_is_exactly_the_refitted_coefficient(formula, options, weights):
    adata = stored_study()
    expected = table(adata, "~ group + batch", "groupc", fit={"reference": {"group": "b"}, "weights": weights})
    found = table(adata, formula, fit={"weights": weights}, **options)
    np.testing.assert_allclose(found[STATISTICS], expected[STATISTICS], rtol=1e-7, atol=1e-10)


def test_a_term_compares_its_levels_whatever_the_coding():
    adata = study()
    expected = table(adata, "~ group + batch", "group")
    assert list(expected.columns) == ["logFC.b_vs_a", "logFC.c_vs_a", "AveExpr", "F", "P.Value", "adj.P.Val"]
    pd.testing.assert_frame_equal(table(adata, "~ 0 + group + batch", "group"), expected)
    others = [
        table(adata, "~ batch + group", "group", fit={"reference": {"group": "c"}}),
        table(adata, "~ group + batch", ["groupb", "group[T.c]"]),
        table(adata, "~ 0 + group + batch", contrast={"ba": "b - a", "cb": "c - b", "ca": ("group", "c", "a")}),
    ]
    for other in others:
        np.testing.assert_allclose(other[["F", "P.Value"]], expected[["F", "P.Value"]])
    assert list(others[-1].columns[:3]) == ["logFC.ba", "logFC.cb", "logFC.ca"]


def test_interactions_and_differences_of_differences():
    adata = study()[:8].copy()
    cells = pd.DataFrame(adata.X).groupby([adata.obs[c].to_numpy() for c in ("group", "sex")]).mean().T
    in_f, in_m = (cells["b", sex] - cells["a", sex] for sex in "fm")
    for formula, options in [
        ("~ group * sex", {"coef": "sex:group"}),
        ("~ group * sex", {"coef": "groupb:sexm"}),
        ("~ 0 + group:sex", {}),
        ("~ 0 + group:sex", {"contrast": "(groupb:sexm - groupa:sexm) - (b:f - a:f)"}),
    ]:
        np.testing.assert_allclose(table(adata, formula, **options)["logFC"], in_m - in_f)
    for formula, reference in [("~ group * sex", "f"), ("~ sex * group", "m"), ("~ 0 + group:sex", "f")]:
        found = table(adata, formula, contrast=("group", "b", "a"), fit={"reference": {"sex": reference}})
        np.testing.assert_allclose(found["logFC"], (in_f + in_m) / 2)
        assert "averaged over the levels of sex" in found.attrs["caveats"][0]
    simple = table(adata, "~ group * sex", "groupb")
    np.testing.assert_allclose(simple["logFC"], in_f)
    assert "at sex = f" in simple.attrs["caveats"][0]


def test_the_direction_is_named_and_a_bare_mean_is_flagged(caplog):
    adata = study(condition=["KO", "KO", "ctrl", "ctrl"])
    adata.X[:2] += 5
    found = table(adata, "~ condition")
    assert found["logFC"].mean() > 4
    assert "KO against ctrl" in found.attrs["tested"]
    assert "KO against ctrl" in caplog.text
    with pytest.warns(ep.StudyWarning, match="not a difference"):
        assert "not a difference" in table(adata, "~ 0 + condition", "conditionKO").attrs["caveats"][0]


def test_a_slope_in_an_interaction_is_the_coefficient_of_its_name():
    adata = study()
    women = (adata.obs["sex"] == "f").to_numpy()
    found = table(adata, "~ sex * age", "age")
    np.testing.assert_allclose(found["logFC"], np.polyfit(adata.obs["age"][women], adata.X[women], 1)[0])
    assert "at sex = f" in found.attrs["caveats"][0]
    assert "age (averaged)" in ep.tl.count_significant(ep.tl.ebayes(ep.tl.lm_fit(adata, "~ sex * age"))).index


def test_a_term_is_found_as_r_spaces_it():
    assert "log2(age+1)" in table(study(), "~ log2(age+1) + sex", "log2(age + 1)").attrs["tested"]


def test_a_cell_is_never_taken_for_an_interaction_coefficient():
    with pytest.raises(ep.InputError, match="groupc:sexm"):
        table(study(), "~ group * sex", contrast="c:m - b:m")


def test_levels_and_coefficients_may_be_given_as_pandas_holds_them():
    adata = study(dose=[0.0, 0.5, 1.0] * 4)
    expected = adata.X[2::3].mean(axis=0) - adata.X[::3].mean(axis=0)
    fit = ep.tl.ebayes(ep.tl.lm_fit(adata, "~ dose", reference={"dose": 0.0}))
    for options in ({"contrast": ("dose", 1.0, 0.0)}, {"coef": fit.design.columns[2:], "n": np.inf}):
        np.testing.assert_allclose(ep.tl.top_table(fit, **options)["logFC"][adata.var_names], expected)


def test_tables_leave_out_the_flags_of_a_correction():
    adata = study()
    ep.pp.combat(adata, "batch", keep="group")
    ep.tl.pca(adata)
    del adata.layers["corrected"]
    assert table(adata, "~ sex").columns[0] == "logFC"
    assert list(ep.get.ranked_genes(adata)) == ["loading", "scaled_loading"]


def test_level_names_may_hold_signs():
    adata = study(cells=["CD4+", "CD4+", "CD4-", "CD4-", "T reg", "T reg"])
    expected = table(adata, "~ cells", contrast=("cells", "T reg", "CD4+"))["t"]
    for contrast in ("T reg - CD4+", "`cellsT reg` - `cellsCD4+`"):
        np.testing.assert_allclose(table(adata, "~ 0 + cells", contrast=contrast)["t"], expected)


@pytest.mark.parametrize("formula", ["~ group + batch", "~ batch + group", "~ 0 + group + batch"])
def test_a_confounded_contrast_is_refused_with_its_columns(formula):
    adata = study(group=list("aaabbbccc"), batch=list("xxxxxxyyy"))
    with pytest.raises(ep.InputError, match=r"cannot estimate 'c_vs_a'.*confounded.*batchy.*can estimate 'b_vs_a'"):
        table(adata, formula, "group")
    assert table(adata, formula, contrast=("group", "b", "a"))["t"].notna().all()


def test_an_effect_averaged_over_an_empty_cell_is_refused():
    with pytest.raises(ep.InputError, match=r"no sample has .*ay:bv"):
        table(study(a=list("xxxxyy"), b=list("uuvvuu")), "~ a * b", "a")


def test_nested_nuisance_columns_do_no_harm():
    adata = study(group=list("ab") * 6, run=list("xxxxxxyyyyyy"), lane=list("pppqqqrrrsss"))
    pd.testing.assert_frame_equal(
        table(adata, "~ group + run + lane", "group"), table(adata, "~ group + lane", "group")
    )


def test_estimability_is_per_gene_and_per_contrast():
    adata = study()
    adata.X[:4, 0], adata.X[:, 1], adata.X[:, 2] = np.nan, np.nan, 7
    against_a, among_rest = (table(adata, "~ group", contrast=("group", "b", other)) for other in "ac")
    assert against_a.loc["g0", STATISTICS].isna().all()
    assert among_rest.loc["g0", "logFC"] == pytest.approx(adata.X[4:8, 0].mean() - adata.X[8:, 0].mean())
    assert among_rest.loc["g2", "P.Value"] == pytest.approx(1)
    assert (against_a.attrs["n_tested"], among_rest.attrs["n_tested"]) == (78, 79)
    fit = ep.tl.ebayes(ep.tl.lm_fit(adata, "~ group"), trend=True, robust=True)
    assert list(ep.tl.top_table(fit)["F"].iloc[-2:].dropna()) == []
    assert list(ep.tl.top_table(fit).index[-2:]) == ["g0", "g1"]


def test_the_table_is_ranked_annotated_and_exported(tmp_path):
    adata = stored_study()
    adata.var["symbol"], adata.var["t"] = adata.var_names.str.upper(), 1
    fit = ep.tl.ebayes(ep.tl.lm_fit(adata, "~ group"))
    whole, top = ep.tl.top_table(fit, "groupb"), ep.tl.top_table(fit, "groupb", n=5)
    assert whole["P.Value"].is_monotonic_increasing
    assert list(top.columns[:3]) == ["symbol", "t.annotation", "logFC"]
    assert top.attrs["n_significant"] == (whole["adj.P.Val"] < 0.05).sum() > 5
    pd.testing.assert_frame_equal(top, whole.head(5))
    read_excel = partial(pd.read_excel, engine="openpyxl")
    for name, read in [("top.csv", pd.read_csv), ("top.tsv", pd.read_table), ("top.xlsx", read_excel)]:
        ep.io.write_table(top, tmp_path / name)
        written = read(tmp_path / name, index_col=0)
        assert list(written["symbol"]) == list(top.index.str.upper())
        np.testing.assert_allclose(written["P.Value"], top["P.Value"], rtol=1e-5)


def test_p_values_that_underflow_are_ranked_by_t():
    adata = study(group=list("ab") * 200)
    adata.X[::2, :3] += np.array([50, 150, 100]) * adata.X[:, :3].std(axis=0)
    adata.X /= 20
    top = ep.tl.top_table(ep.tl.ebayes(ep.tl.lm_fit(adata, "~ group")), n=3)
    assert (list(top.index), top["P.Value"].max()) == (["g1", "g2", "g0"], 0)
    assert np.isfinite(top["B"]).all()


def test_counts_agree_with_the_tables():
    fit = ep.tl.ebayes(ep.tl.lm_fit(stored_study(), "~ group + age"))
    counts, top = ep.tl.count_significant(fit, lfc=0.2), ep.tl.top_table(fit, "groupb", lfc=0.2)
    hits = top.loc[top["adj.P.Val"] < 0.05, "logFC"]
    assert list(counts.index) == ["group: b_vs_a", "group: c_vs_a", "age"]
    assert list(counts.iloc[0]) == [(hits > 0).sum(), (hits < 0).sum(), len(top) - len(hits), 0]
    assert len(hits) > 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Its terms are 'group', 'age'"),
        ({"coef": "groupd"}, "'groupb', 'groupc'"),
        ({"coef": "groupa"}, "reference level"),
        ({"coef": 2}, "by name"),
        ({"coef": []}, "empty"),
        ({"coef": "age", "contrast": "b - a"}, "not both"),
        ({"contrast": ("group", "b", "z")}, "Its levels are"),
        ({"contrast": ("age", 30, 40)}, "not a factor"),
        ({"contrast": "b * c"}, "not a sum"),
        ({"contrast": "b - 1"}, "not a sum"),
        ({"contrast": "b / c"}, "not a sum"),
        ({"contrast": "abs(b)"}, "not a sum"),
        ({"contrast": "a + b"}, "do not add up"),
        ({"contrast": "b - b"}, "compares nothing"),
        ({"contrast": [0, 1, -1, 0]}, r"-1, 0\] is not a contrast"),
        ({"contrast": 3}, "not a contrast"),
        ({"coef": "group", "lfc": 1}, "one comparison"),
        ({"coef": "age", "lfc": -1}, "0 or more"),
        ({"coef": "age", "n": -1}, "whole number"),
        ({"coef": "age", "confint": 95}, "fraction"),
        ({"coef": "age", "adjust": "sidak"}, "one of"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(ep.InputError, match=message):
        table(study(), "~ group + age", **options)


def test_the_steps_must_come_in_order():
    with pytest.raises(ep.InputError, match="ebayes"):
        ep.tl.top_table(ep.tl.lm_fit(study(), "~ group"))
    with pytest.raises(ep.InputError, match="lm_fit"):
        ep.tl.ebayes(study())
    with pytest.raises(ep.InputError, match="True or False"):
        ep.tl.ebayes(ep.tl.lm_fit(study(), "~ group"), trend=np.ones(80))
