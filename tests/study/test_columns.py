import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

from expr_pca import InputError
from expr_pca.study import slots
from expr_pca.study.columns import covariate, usable


def study(**columns):
    obs = pd.DataFrame(columns)
    obs.index = [f"s{i}" for i in range(len(obs))]
    return AnnData(np.zeros((len(obs), 2)), obs=obs)


@pytest.mark.parametrize("dtype", [object, "string"])
def test_levels_are_trimmed_and_ordered_as_in_r(dtype):
    typed = covariate(study(x=pd.array(["KO", "ctrl ", " KO", "ctrl"], dtype=dtype)), "x")
    assert typed.levels == ("ctrl", "KO")
    assert typed.values.tolist() == [1, 0, 1, 0]


def test_a_categorical_keeps_its_order_and_loses_unused_levels():
    column = pd.Categorical(["a", "z", "a"], categories=["z", "m", "a"])
    assert covariate(study(x=column), "x").levels == ("z", "a")


def test_levels_that_differ_by_case_are_named():
    with pytest.raises(InputError, match="'Tumor', 'tumor'"):
        covariate(study(x=["Tumor", "tumor", "tumor ", "normal"]), "x")


def test_a_declared_batch_is_a_factor():
    assert covariate(study(x=[10, 2, 2.0, 7.5]), "x", factor=True).levels == ("2", "7.5", "10")
    dates = pd.to_datetime(["2020-03-01", "2019-01-05", "2020-03-01"])
    assert covariate(study(x=dates), "x", factor=True).levels == ("2019-01-05", "2020-03-01")


@pytest.mark.parametrize(
    ("name", "values", "is_factor"),
    [
        ("x", [1, 2, 3, 1, 2, 3], True),
        ("x", [0, 1, 0, 1, 0, 1], True),
        ("PlateID", [17, 17, 40, 40, 93, 93], True),
        ("dose", [1, 2, 3, 1, 2, 3], False),
        ("x", [34, 51, 51, 67, 29, 40], False),
        ("x", [0.5, 1.5, 0.5, 1.5, 0.5, 1.5], False),
    ],
)
def test_numbers_are_typed_and_the_choice_is_said(name, values, is_factor):
    adata = study(**{name: values})
    assert covariate(adata, name).is_factor == is_factor
    assert ("look like labels" if is_factor else "one slope") in slots.notes(adata)[0]


def test_text_among_numbers_does_not_make_a_factor():
    with pytest.raises(InputError, match="'>90'"):
        covariate(study(age=["31", "45", "52", "60", "71", "83", ">90"]), "age")


@pytest.mark.parametrize("values", [["a", None, "b"], ["a", " ", "b"], [1.5, np.nan, 2.5]])
def test_missing_values_name_the_samples(values):
    with pytest.raises(InputError, match="'s1'"):
        covariate(study(x=values), "x")
    assert covariate(study(x=values), "x", complete=False).known.tolist() == [True, False, True]


def test_usable_skips_constants_and_ids_but_not_a_lone_level():
    found, skipped = usable(study(same=["a"] * 4, id=list("wxyz"), lone=list("aaab")))
    assert [column.name for column in found] == ["lone"]
    assert "same value" in skipped["same"] and "id" in skipped["id"]


def test_unknown_columns_get_a_hint():
    with pytest.raises(InputError, match="Did you mean 'Batch'"):
        covariate(study(Batch=[1, 2]), "batch")
