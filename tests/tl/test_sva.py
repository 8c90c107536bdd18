import numpy as np
import pytest
from numpy.testing import assert_array_equal

import expr_pca as ep
from expr_pca.messages import StudyWarning
from expr_pca.study.slots import notes
from tests.support.corrections import from_r, r_study, simulate


def follows_batch(adata):
    return abs(np.corrcoef(adata.obs["SV1"], adata.obs["batch"] == "x")[0, 1])


def test_equals_sva():
    adata, expected = r_study("sva_input"), from_r("sv").T
    found = ep.tl.sva(adata, "~ group")
    assert found.n_sv == expected.shape[1]
    assert np.abs(np.sum(adata.obs[["SV1", "SV2"]].to_numpy() * expected, axis=0)).min() > 0.9999
    assert_array_equal(found.variables, ep.tl.sva(adata, "~ group").variables)
    assert found.formula == "~ group + SV1 + SV2"
    assert len(ep.tl.top_table(ep.tl.ebayes(ep.tl.lm_fit(adata, found.formula)), "group")) == adata.n_vars


@pytest.mark.parametrize("missing", [0, 0.3])
def test_finds_a_withheld_batch(missing):
    adata = simulate([(8, 4), (4, 8)])
    adata.X[:, 0] = 3.5
    adata.X[np.random.default_rng(0).random(adata.shape) < missing] = np.nan
    assert ep.tl.sva(adata, "~ group").n_sv == 1
    assert follows_batch(adata) > 0.95


def test_none_found_clears_an_earlier_run():
    adata = simulate(batch_effect=0, seed=1)
    ep.tl.sva(adata, "~ group", n_sv=2)
    found = ep.tl.sva(adata, "~ group")
    assert (found.n_sv, found.formula, list(adata.obs)) == (0, "~ group", ["batch", "group"])
    assert "no surrogate variable" in notes(adata)[-1]


def test_noise_seldom_gives_a_variable():
    counts = [ep.tl.sva(simulate(batch_effect=0, seed=seed), "~ group").n_sv for seed in range(40)]
    assert np.mean(np.array(counts) > 0) <= 0.25


def test_warns_when_the_variables_nearly_span_the_phenotype():
    with pytest.warns(StudyWarning, match="share"):
        ep.tl.sva(ep.datasets.bladder(), "~ cancer", n_sv=40)


def test_warns_when_no_gene_supports_the_variables():
    adata = simulate(batch_effect=0)
    adata.X[adata.obs["group"] == "a"] += 3
    with pytest.warns(StudyWarning, match="components of its residuals"):
        found = ep.tl.sva(adata, "~ group", n_sv=1)
    assert (found.n_sv, found.formula) == (0, "~ group") and "SV1" not in adata.obs


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("~ 1", {}, "adds nothing"),
        ("~ group", {"null": "~ batch"}, "lacks"),
        ("~ group", {"n_sv": 22}, "n_sv.*0 to 21"),
        ("~ group + SV1", {}, "about to replace"),
    ],
)
def test_bad_input(formula, options, message):
    adata = simulate()
    ep.tl.sva(adata, "~ group", n_sv=1)
    with pytest.raises(ep.InputError, match=message):
        ep.tl.sva(adata, formula, **options)
    assert "SV1" in adata.obs


def test_does_not_write_over_the_users_columns():
    adata = simulate()
    adata.obs["SV1"] = 1.0
    with pytest.raises(ep.InputError, match="already has 'SV1'"):
        ep.tl.sva(adata, "~ group")
