import anndata as ad
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import expr_pca as ep
from expr_pca.study.corrected import origin
from expr_pca.study.slots import notes
from tests.support.corrections import r_study, simulate

both = pytest.mark.parametrize("correct", [ep.pp.remove_batch_effect, ep.pp.combat])


@pytest.mark.parametrize(
    "learn",
    [
        lambda a: ep.pp.remove_batch_effect(a, ["batch", "lane"], keep="group", covariates="rin"),
        lambda a: ep.pp.combat(a, "batch", keep=["group", "rin"]),
        lambda a: ep.pp.combat(a, "batch", keep=None, reference="y"),
    ],
)
@pytest.mark.parametrize("samples", [[17, 3, 8], [9]])
def test_reproduces_the_layer_after_saving_with_genes_in_another_order(learn, samples, tmp_path):
    old = r_study("gaps")
    learn(old)
    old.write_h5ad(tmp_path / "old.h5ad")
    new = r_study("gaps")[samples, ::-1].copy()
    ep.pp.apply_correction(new, ad.read_h5ad(tmp_path / "old.h5ad"))
    assert_allclose(new.layers["corrected"], old.layers["corrected"][samples, ::-1])
    assert origin(new, "corrected")["applied"]
    with pytest.raises(ep.InputError, match="already corrected"):
        ep.pp.apply_correction(new, old, source="corrected", key_added="twice")


@both
def test_aligns_unseen_samples_of_unknown_phenotype(correct):
    study = simulate([(30, 30), (30, 30)], batch_effect=3)
    old, new = study[::2].copy(), study[1::2].copy()
    del new.obs["group"]
    correct(old, "batch", keep="group")
    ep.pp.apply_correction(new, old)
    before, after = (np.abs(x[:30].mean(0) - x[30:].mean(0)).mean() for x in (new.X, new.layers["corrected"]))
    assert after < before / 5


@both
def test_what_was_not_learned_is_left_and_listed(correct):
    old, new = simulate([(4, 4)] * 3), simulate([(4, 4)] * 3)
    old.X[16:, 1] = np.nan
    correct(old, "batch", keep="group")
    new.var_names = ["novel", *new.var_names[1:]]
    ep.pp.apply_correction(new, old)
    assert_array_equal(new.layers["corrected"][:, 0], new.X[:, 0])
    assert_array_equal(new.layers["corrected"][16:, 1], new.X[16:, 1])
    assert "'novel', 'g1'" in notes(new)[-1]


def test_refusals():
    old, new = r_study(), r_study()
    with pytest.raises(ep.InputError, match="no learned correction"):
        ep.pp.apply_correction(new, old)
    ep.pp.remove_batch_effect(old, ["batch", "day"], keep="group")
    new.obs.loc["s0", "batch"] = "y"
    with pytest.raises(ep.InputError, match=r"'s0'.*nested"):
        ep.pp.apply_correction(new, old)
    new.obs.loc["s0", "batch"] = "w"
    with pytest.raises(ep.InputError, match=r"has 'w'.*only 'x', 'y', 'z'"):
        ep.pp.apply_correction(new, old)
    new.var_names = "other_" + new.var_names
    with pytest.raises(ep.InputError, match="Only 0 of"):
        ep.pp.apply_correction(new, old)
