import anndata as ad
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import expr_pca as ep
from expr_pca.messages import StudyWarning
from expr_pca.study.corrected import one_step_formula, origin
from expr_pca.study.slots import notes
from tests.support.corrections import from_r, r_study, simulate

both = pytest.mark.parametrize("correct", [ep.pp.remove_batch_effect, ep.pp.combat])


def corrected(correct, adata, batch="batch", keep="group", **options):
    return correct(adata, batch, keep=keep, copy=True, **options).layers["corrected"]


@pytest.mark.parametrize(
    ("name", "data", "options"),
    [
        ("linear", "x", {}),
        ("linear_joint", "x", {"batch": ["batch", "lane"], "covariates": "rin"}),
        ("linear_nested", "x", {"batch": ["batch", "day"]}),
        ("linear_gaps", "gaps", {}),
    ],
)
def test_linear_equals_limma(name, data, options):
    assert_allclose(corrected(ep.pp.remove_batch_effect, r_study(data), **options), from_r(name), rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "data", "options"),
    [
        ("combat", "x", {}),
        ("combat_unprotected", "x", {"keep": None}),
        ("combat_numeric", "x", {"keep": ["group", "rin"]}),
        ("combat_reference", "x", {"reference": "y"}),
        ("combat_mean_only", "x", {"mean_only": True}),
        ("combat_gaps", "gaps", {}),
        ("combat_gaps_reference", "gaps", {"reference": "z"}),
    ],
)
def test_combat_equals_sva(name, data, options):
    assert_allclose(corrected(ep.pp.combat, r_study(data), **options), from_r(name), rtol=0, atol=1e-8)


def test_combat_with_a_batch_of_one_adjusts_means_and_says_so():
    with pytest.warns(StudyWarning, match="'w' of 'lone' holds one sample"):
        values = corrected(ep.pp.combat, r_study(), "lone")
    assert_allclose(values, from_r("combat_lone"), rtol=0, atol=1e-8)


def test_combat_lists_a_gene_constant_within_a_batch():
    adata = r_study()
    ep.pp.combat(adata, "batch", keep="group")
    assert list(adata.var_names[adata.var["corrected_unadjusted"]]) == ["g0"]
    assert_array_equal(adata.layers["corrected"][:, 0], adata.X[:, 0])
    assert "'g0'" in notes(adata)[-1]


def test_combat_leaves_its_reference_alone():
    adata = simulate()
    adata.obs["batch"] = adata.obs["batch"].map({"x": 1, "y": 2})
    assert_array_equal(corrected(ep.pp.combat, adata, reference=2)[12:], adata.X[12:])
    with pytest.raises(ep.InputError, match=r"no batch '3'.*'1', '2'"):
        corrected(ep.pp.combat, adata, reference=3)


def test_combat_on_a_batch_that_the_model_fits_exactly():
    adata = simulate([(6, 6, 0), (6, 6, 0), (1, 0, 1)])
    assert np.abs(corrected(ep.pp.combat, adata) - adata.X).max() < 5


@both
@given(seed=st.integers(0, 1000), missing=st.sampled_from([0, 0.3]), digits=st.sampled_from([0, 3]))
def test_finite_values_stay_finite_and_near(correct, seed, missing, digits):
    adata = simulate([(2, 3), (3, 1), (1, 1)], genes=80, seed=seed)
    adata.X = adata.X.round(digits) + 0.5
    adata.X[np.random.default_rng(seed).random(adata.shape) < missing] = np.nan
    values = corrected(correct, adata)
    assert_array_equal(np.isnan(values), np.isnan(adata.X))
    assert np.nanmax(np.abs(values - adata.X)) < 5


@both
def test_genes_spoilt_by_missing_values(correct):
    adata = simulate([(4, 4)] * 3, batch_effect=3)
    batch, group = adata.obs["batch"].to_numpy(), adata.obs["group"].to_numpy()
    adata.X[(batch == "x") != (group == "a"), 0] = np.nan  # confounded
    adata.X[:, 1] = np.nan
    adata.X[batch == "z", 2] = np.nan  # the other two batches can still be aligned
    adata.X[batch == "x", 2] += 5
    adata.X[0, 3] = -np.inf
    correct(adata, "batch", keep="group")
    values = adata.layers["corrected"]
    assert list(np.flatnonzero(adata.var["corrected_unadjusted"])) == [0, 1]
    assert_array_equal(values[:, :2], adata.X[:, :2])
    assert values[:16, 2].mean() == pytest.approx(adata.X[:16, 2].mean(), abs=0.1)
    assert values[:8, 2].mean() == pytest.approx(values[8:16, 2].mean(), abs=0.3)
    assert values[0, 3] == -np.inf
    assert np.isfinite(values[1:, 3]).all()


def test_unevenly_nested_batches_keep_each_mean():
    adata = simulate()
    adata.obs["day"] = ["1"] * 12 + list("234") * 4
    values = corrected(ep.pp.remove_batch_effect, adata, ["batch", "day"])
    assert_allclose(values.mean(axis=0), adata.X.mean(axis=0))
    difference = values - corrected(ep.pp.remove_batch_effect, adata, "day")
    assert_allclose(np.ptp(difference, axis=0), 0, atol=1e-10)


def test_a_covariate_alone():
    adata = r_study()
    rin = adata.obs["rin"] - adata.obs["rin"].mean()
    values = corrected(ep.pp.remove_batch_effect, adata, None, keep=None, covariates="rin")
    assert_allclose(values, adata.X - np.outer(rin, rin @ adata.X / (rin @ rin)))


@both
@pytest.mark.parametrize("convert", [np.asfortranarray, sparse.csr_matrix, lambda x: x.astype(np.float32)])
def test_storage_does_not_matter(correct, convert):
    adata = simulate(genes=6000)
    expected = corrected(correct, adata)
    adata.X = convert(adata.X)
    assert_allclose(corrected(correct, adata), expected, atol=1e-5)


@pytest.mark.parametrize("chunks", [(5, -1), (-1, 20), (7, 25)])
@pytest.mark.parametrize("data", ["x", "gaps"])
def test_lazy_matrix_gives_a_lazy_layer(chunks, data):
    adata = r_study(data)
    adata.X[:6, 3] = np.nan if data == "gaps" else 1
    expected, by_combat = corrected(ep.pp.remove_batch_effect, adata), corrected(ep.pp.combat, adata)
    adata.X = da.from_array(adata.X, chunks=chunks)
    assert_allclose(corrected(ep.pp.remove_batch_effect, adata).compute(), expected)
    assert_allclose(corrected(ep.pp.combat, adata).compute(), by_combat)


@pytest.mark.parametrize("correct", [ep.pp.remove_batch_effect, ep.pp.combat, ep.pp.combat_seq])
def test_confounded_design_is_refused_with_its_table(correct):
    adata = simulate([(5, 0), (0, 7)], counts=correct is ep.pp.combat_seq)
    with pytest.raises(ep.InputError, match=r"(?s)confounded: 'group'.*'batch'.*a +5 +0\nb +0 +7"):
        correct(adata, "batch", keep="group")
    assert "corrected" not in adata.layers
    with pytest.raises(TypeError, match="keep"):
        correct(adata, "batch")


def test_two_batch_columns_that_confound_only_together():
    adata = simulate([(4, 4, 0), (0, 4, 4)])
    adata.obs["lane"] = list("ppppqqqqppppqqqq")
    for alone in ("batch", "lane"):
        assert np.isfinite(corrected(ep.pp.remove_batch_effect, adata, alone)).all()
    with pytest.raises(ep.InputError, match="'batch' and 'lane' taken together"):
        corrected(ep.pp.remove_batch_effect, adata, ["batch", "lane"])


@both
def test_near_confounding_is_noted(correct):
    adata = simulate([(20, 1), (1, 20)])
    correct(adata, "batch", keep="group")
    assert "nearly confounded" in notes(adata)[0]


@both
def test_origin_survives_saving_and_blocks_a_second_correction(correct, tmp_path):
    adata = simulate()
    adata.obs["run no."] = adata.obs["batch"].map({"x": 1, "y": 2})
    before = adata.X.copy()
    correct(adata, "run no.", keep="group")
    assert_array_equal(adata.X, before)
    adata.write_h5ad(tmp_path / "a.h5ad")
    adata = ad.read_h5ad(tmp_path / "a.h5ad")
    assert origin(adata) is None
    formula = one_step_formula(origin(adata, "corrected"))
    assert formula == "~ group + factor(`run no.`)"
    with pytest.raises(ep.InputError, match=r"already corrected.*in one call"):
        correct(adata, "batch", keep="group", layer="corrected", key_added="twice")
    with pytest.raises(ep.InputError) as refusal:
        ep.tl.lm_fit(adata, "~ group", layer="corrected")
    assert formula in str(refusal.value)
    assert len(ep.tl.top_table(ep.tl.ebayes(ep.tl.lm_fit(adata, formula)), "group")) == adata.n_vars


def test_a_corrected_layer_moved_to_x_is_still_known():
    adata = simulate()
    ep.pp.combat(adata, "batch", keep="group")
    adata.X = adata.layers["corrected"].astype(np.float32)
    assert origin(adata[:20, 10:])["method"] == "combat"
    with pytest.raises(ep.InputError, match="already corrected"):
        ep.pp.remove_batch_effect(adata, "batch", keep="group")


@both
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": "group"}, "named twice"),
        ({"batch": "nope"}, "no column 'nope'"),
        ({"batch": None}, "batch"),
        ({"batch": "same"}, "same value"),
        ({"batch": "gap"}, "no value for 1 sample: 's0'"),
        ({"key_added": "counts"}, "key_added"),
        ({"layer": "raw"}, "normalize"),
    ],
)
def test_bad_input(correct, options, message):
    adata = simulate()
    adata.obs["same"], adata.obs["gap"] = "one", [None, *adata.obs["batch"][1:]]
    adata.layers["raw"] = simulate(counts=True).X
    with pytest.raises(ep.InputError, match=message):
        corrected(correct, adata, **options)


def test_combat_takes_one_batch_column():
    with pytest.raises(ep.InputError, match="remove_batch_effect"):
        corrected(ep.pp.combat, r_study(), ["batch", "lane"])


@both
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix])
def test_a_corrected_layer_is_known_after_it_is_moved_out(correct, store):
    adata = simulate()
    adata.X = uncorrected = store(adata.X)
    correct(adata, "batch", keep="group")
    adata.X = store(adata.layers.pop("corrected").astype(np.float32))
    with pytest.raises(ep.InputError, match=r"~ group \+ batch"):
        ep.tl.lm_fit(adata[::-2, ::3], "~ group")
    adata.X = uncorrected
    assert origin(adata) is None


def test_a_corrected_layer_is_known_after_concatenation():
    adata = simulate()
    old, new = adata[::2].copy(), adata[1::2].copy()
    ep.pp.remove_batch_effect(old, "batch", keep="group")
    ep.pp.apply_correction(new, old)
    joined = ad.concat([old, new])
    with pytest.raises(ep.InputError, match=r"not recorded.*~ <phenotype> \+ <batch>"):
        ep.tl.lm_fit(joined, "~ group", layer="corrected")
    assert origin(joined) is None


def test_counts_stay_uncorrected_when_corrected_logs_become_x():
    adata = simulate(counts=True)
    ep.pp.normalize(adata)
    ep.pp.combat(adata, "batch", keep="group")
    ep.pp.normalize(adata, layer="corrected")
    ep.tl.pc_association(adata)
    assert origin(adata)["method"] == "combat" and "p-values are too small" in notes(adata)[-1]
    ep.pp.normalize(adata, layer="counts")
    assert ep.tl.lm_fit(adata, "~ group + batch").voom


def test_correcting_for_another_column_says_that_the_first_is_back():
    adata = r_study()
    ep.pp.remove_batch_effect(adata, "batch", keep="group")
    ep.pp.remove_batch_effect(adata, "lane", keep="group")
    assert any("'batch' is back" in note for note in notes(adata))
