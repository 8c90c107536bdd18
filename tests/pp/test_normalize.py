from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import expr_pca as ep
from expr_pca.core.blocks import dense
from expr_pca.core.normalize import quantile_normalize, tmm
from expr_pca.study import slots
from expr_pca.study.matrix import expression

STORAGE = {
    "C": lambda x: x.copy(order="C"),
    "F": np.asfortranarray,
    "float32": lambda x: x.astype(np.float32),
    "sparse": sparse.csr_matrix,
    "dask": lambda x: da.from_array(x, chunks=(5, 70)),
}


def from_r(name):
    return pd.read_csv(Path(__file__).parents[1] / "fixtures/normalize" / f"{name}.csv", index_col=0).T


def counts(storage="C"):
    table = from_r("counts")
    obs = pd.DataFrame({"group": np.repeat(list("abc"), [3, 4, 5])}, index=table.index)
    return AnnData(STORAGE[storage](table.to_numpy()), obs=obs, var=pd.DataFrame(index=table.columns))


def simulated(kind, seed=0):
    rng = np.random.default_rng(seed)
    logged = rng.normal(8, 2, 3000) + rng.normal(0, 0.4, (10, 3000))
    reads = rng.poisson(np.exp2(rng.normal(5, 4, 3000).clip(max=18)) * rng.uniform(0.5, 2, (10, 1))).astype(float)
    rate = reads / rng.uniform(0.5, 6, 3000)
    return {
        "counts": reads,
        "estimated": reads * np.where(rng.random(3000) < 0.5, 1, rng.uniform(0.8, 1.2, reads.shape)),
        "length-scaled": reads * rng.uniform(0.9, 1.1, reads.shape),
        "tpm": rate / rate.sum(axis=1, keepdims=True) * 1e6,
        "fpkm": rate / 25,
        "intensity": np.exp2(logged),
        "subtracted": np.exp2(logged) - 150,
        "log": logged,
        "log-ratio": logged - logged.mean(axis=0),
        "log-tpm": np.log2(rate / 25 + 1),
        "filtered fpkm": (varied := rate / 25 * rng.lognormal(0, 0.9, rate.shape))[:, varied.min(axis=0) > 0.5],
        "mostly silent fpkm": np.hstack([rate / 100, np.zeros((10, 9000))]),
        "fpkm + 1": rate / 25 + 1,
        "floored": np.exp2(logged).clip(min=200).round(),
        "filtered estimates": (reads / reads.sum(axis=1, keepdims=True) * np.linspace(1e7, 1.4e7, 10)[:, None])[
            :, reads.mean(axis=0) > 10
        ],
        "proportions": rate / rate.sum(axis=1, keepdims=True),
        "coded gaps": np.where(rng.random(logged.shape) < 0.02, 999, logged),
        "beta": rng.beta(0.4, 0.5, logged.shape),
        "ratio": np.exp2(rng.normal(0, 0.7, (10, 3000))),
        "symmetric": rng.normal(500, 100, (10, 3000)),
        "uneven": np.exp2(logged + 4) * np.arange(1, 11)[:, None],
    }[kind]


@pytest.mark.parametrize("storage", STORAGE)
def test_counts_give_edger_numbers(storage):
    adata, expected = counts(storage), from_r("log_cpm")
    ep.pp.normalize(adata, group="group")
    assert list(adata.var_names) == list(expected.columns)
    np.testing.assert_allclose(dense(adata.X), expected, atol=1e-9)
    np.testing.assert_array_equal(dense(adata.layers["counts"]), from_r("counts")[expected.columns])


def test_tmm_with_ties_and_mostly_zeros():
    x = from_r("counts").to_numpy()
    for name, table in {"unfiltered": x, "sparse": x // 300 + (np.arange(300) < 3)}.items():
        np.testing.assert_allclose(
            tmm(table[:, table.any(axis=0)], table.sum(axis=1)), from_r("factors").loc[name], rtol=1e-9
        )


def test_quantile_with_ties_and_missing_values():
    np.testing.assert_allclose(quantile_normalize(from_r("tied").to_numpy()), from_r("quantile"), atol=1e-9)


@given(st.integers(0, 1000), st.integers(2, 9), st.integers(2, 60))
def test_quantile_equalises_distributions_and_keeps_ranks(seed, n, genes):
    x = np.random.default_rng(seed).normal(size=(n, genes))
    out = quantile_normalize(x)
    np.testing.assert_allclose(np.sort(out, axis=1), np.tile(np.sort(x, axis=1).mean(axis=0), (n, 1)))
    np.testing.assert_array_equal(out.argsort(axis=1), x.argsort(axis=1))


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        *[(kind, "counts") for kind in ("counts", "estimated", "length-scaled")],
        *[(kind, "abundances") for kind in ("tpm", "fpkm", "mostly silent fpkm")],
        *[(kind, "intensities") for kind in ("intensity", "subtracted", "floored", "fpkm + 1")],
        ("filtered fpkm", "unlogged"),
        *[(kind, "on a log scale") for kind in ("log", "log-ratio", "log-tpm")],
        *[(kind, "not on one scale") for kind in ("uneven", "filtered estimates")],
        ("beta", "proportions"),
    ],
)
def test_recognises_and_says_so(kind, said):
    adata = AnnData(simulated(kind))
    if said not in ("on a log scale", "proportions"):
        with pytest.raises(ep.InputError, match="normalize"):
            expression(adata)
    ep.pp.normalize(adata)
    assert said in slots.notes(adata)[0]
    assert np.isfinite(expression(adata)).all()


@pytest.mark.parametrize("kind", ["ratio", "symmetric", "proportions", "coded gaps"])
def test_asks_when_it_cannot_tell(kind):
    with pytest.raises(ep.InputError, match="values="):
        ep.pp.normalize(AnnData(simulated(kind)))


def test_unlogged_values():
    for kind in ("intensity", "ratio"):
        adata = ep.pp.normalize(AnnData(simulated(kind)), values="linear", copy=True)
        np.testing.assert_allclose(adata.X, np.log2(simulated(kind)))
    tpm = simulated("tpm")
    tpm[:, 0] = 0
    adata = ep.pp.normalize(AnnData(tpm), rescale=False, copy=True)
    assert "0" not in adata.var_names
    np.testing.assert_allclose(adata.X, np.log2(tpm[:, adata.var_names.astype(int)] + 1))


def test_floor_is_reported_and_missing_stays_missing():
    x = simulated("subtracted")
    x[0, 0] = np.nan
    adata = ep.pp.normalize(AnnData(x), copy=True)
    assert np.isnan(adata.X).sum() == 1
    assert np.nanmin(adata.X) == pytest.approx(np.log2(np.quantile(x[x > 0], 0.05)))
    assert "raised" in slots.notes(adata)[0]


@pytest.mark.parametrize("values", ["auto", "counts", "linear"])
def test_no_second_log(values):
    adata = ep.pp.normalize(counts(), copy=True)
    once = adata.X.copy()
    ep.pp.normalize(adata, values=values)
    np.testing.assert_array_equal(adata.X, once)
    assert slots.record(adata, "normalize")["values"] == "counts"


def test_log_overrides_the_guess():
    adata = counts()
    ep.pp.normalize(adata, values="log")
    np.testing.assert_array_equal(expression(adata), counts().X)


def test_without_groups_a_gene_of_three_samples_survives():
    adata = counts()
    adata.X[:, 0] = np.repeat([500, 0], [3, 9])
    adata.X[:, 1] = np.repeat([500, 0], [2, 10])
    ep.pp.normalize(adata)
    assert "g1" in adata.var_names and "g2" not in adata.var_names


def test_a_view_leaves_its_parent_alone():
    parent = counts()
    view = parent[:8]
    ep.pp.normalize(view)
    assert view.X.max() < 25
    np.testing.assert_array_equal(parent.X, counts().X)


def test_from_a_layer_keeps_the_counts_it_displaces():
    adata = counts()
    adata.layers["other"] = adata.X * 2
    ep.pp.normalize(adata, layer="other")
    np.testing.assert_array_equal(adata.layers["counts"], 2 * adata.layers["raw_counts"])


@pytest.mark.parametrize(("value", "message"), [(np.nan, "missing_as_zero"), (-1, "negative"), (0, "no reads")])
def test_bad_counts_name_the_sample_and_change_nothing(value, message):
    adata = counts("float32")
    adata.X[2] = value
    with pytest.raises(ep.InputError, match=message) as error:
        ep.pp.normalize(adata, values="counts")
    assert "'s3'" in str(error.value)
    assert adata.shape == (12, 300) and not adata.uns


def test_missing_as_zero():
    adata = counts("float32")
    adata.X[adata.X == 0] = np.nan
    ep.pp.normalize(adata, group="group", missing_as_zero=True)
    np.testing.assert_allclose(adata.X, from_r("log_cpm"), atol=1e-9)
