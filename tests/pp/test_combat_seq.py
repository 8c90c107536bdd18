import anndata as ad
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import expr_pca as ep
from expr_pca.study.corrected import origin
from expr_pca.study.slots import notes
from tests.support.corrections import from_r, r_study, simulate


@pytest.mark.parametrize(
    ("name", "batch", "keep"),
    [
        ("seq", "batch", "group"),
        ("seq_unprotected", "batch", None),
        ("seq_numeric", "batch", ["group", "rin"]),
        ("seq_small_batches", "day", "group"),
    ],
)
def test_agrees_with_sva(name, batch, keep):
    adata, expected = r_study("counts"), from_r(name)
    ep.pp.combat_seq(adata, batch, keep=keep)
    ours = adata.layers["corrected"]
    assert ours.dtype.kind == "i"
    assert np.mean(np.abs(ours - expected) <= np.maximum(1, 0.02 * expected)) > 0.995


def test_nearly_empty_genes_do_not_explode_and_are_listed():
    rng = np.random.default_rng(0)
    adata = simulate([(3, 3), (3, 3)], genes=1500, counts=True)
    adata.obs["age"] = rng.normal(size=12)
    adata.X[:, 200:] = rng.negative_binomial(0.15, 0.1, (12, 1300))
    ep.pp.combat_seq(adata, "batch", keep=["group", "age"])
    values, left = adata.layers["corrected"], adata.var["corrected_unadjusted"].to_numpy()
    assert (values.max(axis=0) <= 10 * adata.X.max(axis=0)).all()
    assert values.min() == 0
    assert_array_equal(values[:, left], adata.X[:, left])
    assert not left[:200].any()
    assert f"{left.sum()} genes with too few reads" in notes(adata)[-1]


def test_a_gene_whose_zeros_confound_it_is_left():
    adata = simulate([(4, 0), (4, 4)], counts=True)
    adata.X[:, :2] = np.array([[4, 9, 5, 7] + [0] * 4 + [50, 70, 60, 40], [0] * 4 + [9] * 8]).T
    ep.pp.combat_seq(adata, "batch", keep="group")
    assert list(np.flatnonzero(adata.var["corrected_unadjusted"])) == [0, 1]


def test_sparse_estimated_and_normalised_counts_give_the_same():
    adata = simulate(counts=True)
    expected = ep.pp.combat_seq(adata, "batch", keep="group", copy=True).layers["corrected"]
    for x in (sparse.csr_matrix(adata.X), adata.X + 0.2 * (np.arange(adata.n_vars) % 2), None):
        other = ep.pp.normalize(adata, copy=True) if x is None else ad.AnnData(x, obs=adata.obs)
        ep.pp.combat_seq(other, "batch", keep="group")
        assert_array_equal(other.layers["corrected"], expected)


def test_origin_follows_the_counts_through_normalising_and_saving(tmp_path):
    adata = simulate(counts=True)
    ep.pp.combat_seq(adata, "batch", keep="group")
    ep.pp.normalize(adata, layer="corrected", group="group")
    ep.tl.pca(adata)
    adata.write_h5ad(tmp_path / "a.h5ad")
    adata = ad.read_h5ad(tmp_path / "a.h5ad")
    assert origin(adata)["method"] == origin(adata, "counts")["method"] == "combat-seq"
    assert origin(adata, "raw_counts") is None
    for again in (ep.pp.combat_seq, ep.pp.combat):
        with pytest.raises(ep.InputError, match="already corrected"):
            again(adata, "batch", keep="group")
    with pytest.raises(ep.InputError, match=r"~ group \+ batch"):
        ep.tl.lm_fit(adata, "~ group")
    assert ep.tl.audit_correction(adata).shares.loc["batch", "before"] > 0.15


def test_refusals():
    with pytest.raises(ep.InputError, match=r"needs counts.*ep\.pp\.combat"):
        ep.pp.combat_seq(simulate(), "batch", keep="group")
    with pytest.raises(ep.InputError, match="'w' of 'lone' holds one"):
        ep.pp.combat_seq(r_study("counts"), "lone", keep="group")
    for value, message in [(np.nan, "'s2' are negative, missing"), (-1, "'s2' are negative"), (0, "no reads for 's2'")]:
        adata = r_study("counts")
        adata.X[2] = value
        with pytest.raises(ep.InputError, match=message):
            ep.pp.combat_seq(adata, "batch", keep="group")
