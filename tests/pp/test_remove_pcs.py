import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import expr_pca as ep
from expr_pca.messages import StudyWarning
from tests.support.corrections import simulate


@pytest.mark.parametrize("scale", [False, True])
def test_subtracts_exactly_those_components(scale):
    adata = simulate(effect=0, batch_effect=0)
    adata.obs = adata.obs[[]]
    ep.tl.pca(adata, scale=scale)
    ep.pp.remove_pcs(adata, [3, "PC1"])
    spread = adata.X.std(axis=0, ddof=1) if scale else 1
    u, s, vt = np.linalg.svd((adata.X - adata.X.mean(axis=0)) / spread, full_matrices=False)
    assert_allclose(adata.layers["corrected"], adata.X - (u[:, [0, 2]] * s[[0, 2]]) @ vt[[0, 2]] * spread)
    with pytest.raises(ep.InputError, match=r"PC1 \+ PC3"):
        ep.tl.lm_fit(adata, "~ 1", layer="corrected")


def test_warns_with_figures_only_if_the_phenotype_is_on_them():
    adata = simulate(batch_effect=3)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ep.pp.remove_pcs(adata, 1, phenotype="group")
    with pytest.warns(StudyWarning, match=r"'group' explains \d+% of PC2.*takes away (9\d|100)%"):
        ep.pp.remove_pcs(adata, 2)


@pytest.mark.parametrize("pcs", [0, -1, [], 1.5, "first", 24, None, True])
def test_bad_components(pcs):
    with pytest.raises(ep.InputError, match="pcs"):
        ep.pp.remove_pcs(simulate(), pcs)


def test_a_stale_pca_and_a_corrected_layer_are_refused():
    adata = simulate()
    ep.tl.pca(adata)
    with pytest.raises(ep.InputError, match="no longer belongs"):
        ep.pp.remove_pcs(adata[:20].copy(), 1)
    ep.pp.combat(adata, "batch", keep="group")
    ep.tl.pca(adata, layer="corrected")
    with pytest.raises(ep.InputError, match="already corrected"):
        ep.pp.remove_pcs(adata, 1, key_added="twice")
