import dask.array as da
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import expr_pca as ep
from expr_pca.study.design import build_design
from expr_pca.study.noise import check_noise


def study(n=16, seed=0):
    rng = np.random.default_rng(seed)
    batch = np.arange(n) % 4 // 2
    x = rng.normal(8, 2, 900) + rng.normal(0, 0.3, (n, 900)) + rng.normal(0, 0.4, (2, 900))[batch]
    obs = pd.DataFrame({"group": np.tile(["a", "b"], n // 2), "run": np.array(["x", "y"])[batch]})
    return AnnData(x, obs=obs.set_axis([f"s{i}" for i in range(n)]))


def check(adata, y, formula="~ group"):
    return check_noise(adata, y, build_design(adata, formula).matrix)


@pytest.mark.parametrize("form", [np.asarray, lambda y: y.round(2), lambda y: da.from_array(y, chunks=(12, 500))])
@pytest.mark.parametrize(("n", "n_comps"), [(16, 1), (16, 10), (200, 60)])
def test_a_reconstruction_is_refused(n, n_comps, form):
    adata = study(n)
    y = form(ep.tl.reconstruct(adata, n_comps).values)
    with pytest.raises(ep.InputError, match="lost noise"):
        check(adata, y.rechunk((100, 900)) if n > 100 and hasattr(y, "rechunk") else y)


@pytest.mark.parametrize("correct", [ep.pp.remove_batch_effect, ep.pp.combat])
@pytest.mark.parametrize("n", [16, 200])
def test_a_correction_is_refused_without_its_mark(correct, n):
    adata = study(n)
    correct(adata, "run", keep="group")
    y = adata.layers["corrected"].round(4)
    with pytest.raises(ep.InputError, match="batch-corrected: the groups of 'run'"):
        check(adata, y)
    assert check(adata, y, "~ group + run") is None


def test_a_linear_correction_is_refused_without_its_column():
    adata = study()
    ep.pp.remove_batch_effect(adata, "run", keep="group")
    del adata.obs["run"]
    with pytest.raises(ep.InputError, match="only 14 directions"):
        check(adata, adata.layers["corrected"])


def test_honest_values_pass():
    adata = study()
    x = adata.X
    lanes = np.repeat(x[::2], 2, axis=0)  # `group` is now the lane of each library
    honest = [
        x,
        x - x.mean(axis=0),
        x - x[0],
        x[:, :20],
        np.vstack([x[:-1], x[:1]]),
        np.vstack([x[:-1], 0.75 * x[0] + 0.25 * x[1]]),
        lanes,
        lanes + np.random.default_rng(1).normal(0, 0.02, x.shape),
    ]
    assert [check(adata, y, "~ run") for y in honest] == [None] * len(honest)


def test_no_real_study_is_refused(real_studies):
    for name in ("marioni", "mammary", "yeast_arrays", "chemostat"):
        adata = ep.read(real_studies / name / "matrix.tsv.gz", real_studies / name / "samples.csv")
        ep.pp.normalize(adata)
        assert check_noise(adata, adata.X, np.ones((adata.n_obs, 1))) is None
