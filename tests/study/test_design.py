import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import expr_pca as ep
from expr_pca.formula.parsing import parse, quote
from expr_pca.study.design import build_design
from expr_pca.study.slots import notes
from tests.support.linear import FIXTURES, stored_study, study, table

R_DESIGNS = json.loads((FIXTURES / "designs.json").read_text())


@pytest.mark.parametrize("formula", R_DESIGNS)
def test_columns_and_names_are_those_of_r(formula):
    design, expected = build_design(stored_study(), formula), pd.DataFrame(R_DESIGNS[formula])
    assert design.names == list(expected.columns)
    np.testing.assert_allclose(design.matrix, expected, atol=1e-8)


@pytest.mark.parametrize("name", ["cell type", "lib.size", "age (years)", "time-point", "class", "2nd", "a/b", "größe"])
def test_odd_column_names_need_no_backticks(name):
    adata = study(**{name: list("aabbab"), "x": list("uvuvvu")})
    assert table(adata, f"~ x + {name}", name).attrs["tested"].startswith(f"{name}: b against a")
    assert build_design(adata, f"~ 0 + factor({quote(name)}) * x").matrix.shape == (6, 4)


@given(st.text(min_size=1, max_size=12))
def test_any_column_name_can_be_quoted(name):
    adata = study(**{name: list("aabbab"), "other": list("uvuvvu")})
    assert table(adata, f"~ {quote(name)} + other", name).attrs["tested"].startswith(f"{name}: b against a")


@given(st.lists(st.sampled_from([*"~+-*:/^()` ,.=012|", "group", "age", "ns(", "I(", "factor("]), max_size=8))
def test_any_text_is_a_design_or_an_input_error(pieces):
    try:
        design = build_design(study(), "".join(pieces))
    except ep.InputError:
        return
    assert np.isfinite(design.matrix).all()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ print('run')", "not allowed"),
        ("~ I(age.mean())", "not allowed"),
        ("~ I([a for a in age])", "cannot be read"),
        ("~ {age + 1}", "not a formula"),
        ("~ I(age * 9 ^ 9 ^ 9 ^ 9)", "not a finite number"),
        ("~ log(age - 50)", "not a finite number for 's"),
        ("~ log(group)", "holds 'a'"),
        ("~ ns(age, 40)", "at most 11"),
        ("~ ns(age, knots = 3)", "must be written"),
        ("y ~ group", "before its ~"),
        ("~ group + (1 | subject)", "takes no random effect"),
        ("~ (group - group) / sex", "cannot be read"),
        ("~ group +", "cannot be read"),
        ("~ ns(age, 3", "not closed"),
        ("~ Group", "Did you mean 'group'"),
        ("~ 0", "no terms"),
        ("~ (group + age)^99", "too many interactions"),
        ("~ PC1", "ep.tl.pca"),
        (np.ones((12, 1)), "must be a formula"),
    ],
)
def test_bad_formulas_are_refused(formula, message):
    with pytest.raises(ep.InputError, match=message):
        build_design(study(), formula)


def test_levels_follow_r_or_the_categorical_or_the_reference():
    adata = study(condition=["KO", "ctrl", "ctrl ", "KO"], kept=pd.Categorical(list("abab"), ["z", "b", "a"]))
    assert build_design(adata, "~ condition + kept").names == ["(Intercept)", "conditionKO", "kepta"]
    design = build_design(adata, "~ condition", reference={"condition": "KO"})
    assert (design.names[1], design.matrix[:, 1].tolist()) == ("conditionctrl", [0, 1, 1, 0])
    for reference, message in [({"condition": "ko"}, "Its levels are"), ({"kept": "a"}, "not a factor of the formula")]:
        with pytest.raises(ep.InputError, match=message):
            build_design(adata, "~ condition", reference=reference)


def test_integer_labels_are_groups_unless_a_slope_is_asked_for():
    adata = study(batch=[1, 1, 2, 2, 3, 3], dose=[0, 0, 5, 5, 10, 10])
    assert build_design(adata, "~ batch + dose").names[1:] == ["batch2", "batch3", "dose"]
    assert any("numeric(batch)" in note for note in notes(adata))
    design = build_design(adata, "~ numeric(batch) + C(dose)", reference={"dose": 5})
    assert design.names[1:] == ["numeric(batch)", "C(dose)0", "C(dose)10"]
    assert design.matrix[:, 1].tolist() == [1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["a", None, "b", "b"], "'s1'"),
        (["Tumor", "tumor", "n", "n"], "only by case"),
        (list("aaaa"), "the same for every"),
    ],
)
def test_unusable_columns_stop_the_model(values, message):
    with pytest.raises(ep.InputError, match=message):
        build_design(study(group=values), "~ group")


def test_a_sheets_own_pc1_is_told_from_the_component():
    adata = study(PC1=np.linspace(0, 1, 8))
    ep.tl.pca(adata)
    np.testing.assert_array_equal(build_design(adata, "~ PC1").matrix[:, 1], adata.obs["PC1"])
    assert any("pc(1)" in note for note in notes(adata))
    np.testing.assert_array_equal(build_design(adata, "~ pc(1)").matrix[:, 1], adata.obsm["X_pca"][:, 0])


@pytest.mark.parametrize(
    ("formula", "intercept", "terms"),
    [
        ("~ a + (b - 1)", False, "a b"),
        ("~ a + (0 + b)", False, "a b"),
        ("~ a * (b - 1)", False, "a b a:b"),
        ("~ (a + b - 1)^2", False, "a b a:b"),
        ("~ a - (1)", False, "a"),
        ("~ a + -1", False, "a"),
        ("~ -1 + a", False, "a"),
        ("~ a - (b - 1)", True, "a"),
        ("~ a - 0", True, "a"),
        ("~ (a - 1) + (b + 1)", True, "a b"),
        ("~ (a + 1):b", True, "a:b"),
        ("~ a + (0 + b | c)", True, "a"),
        ("~ (1 | c) - 1 + a", False, "a"),
    ],
)
def test_the_last_0_or_1_sets_the_intercept_as_in_r(formula, intercept, terms):
    parsed = parse(formula)
    assert (parsed.intercept, " ".join(map(":".join, parsed.terms))) == (intercept, terms)


def test_numbers_declared_a_factor_are_never_called_a_quantity():
    adata = study(day=[0, 7, 14] * 4, subject=np.arange(12) // 3)
    table(adata, "~ factor(day)", contrast=("day", 7, 0), fit={"block": "subject"})
    assert notes(adata) == []
