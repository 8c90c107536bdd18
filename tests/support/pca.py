"""Matrices with known components, and the slow, obvious PCA."""

import json
from functools import cache
from pathlib import Path

import anndata as ad
import dask.array
import numpy as np
import pandas as pd
from scipy import sparse

STORAGE = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "dask by samples": lambda x: dask.array.from_array(x, (len(x) // 3 + 1, -1)),
    "dask by genes": lambda x: dask.array.from_array(x, (-1, x.shape[1] // 3 + 1)),
    "dask both ways": lambda x: dask.array.from_array(x, (len(x) // 2 + 1, x.shape[1] // 2 + 1)),
}


@cache
def from_r():
    return json.loads((Path(__file__).parents[1] / "fixtures/pca/r.json").read_text())


def factors(n, genes, rank=3, noise=0.3, seed=0):
    """Log-scale values with `rank` factors of falling strength."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(n, rank)) * np.linspace(1, 0.5, rank) @ rng.normal(size=(rank, genes))
    return rng.normal(8, 1, genes) + signal + noise * rng.normal(size=(n, genes))


def with_singular_values(singular, n, genes, mean=0.0):
    """A matrix whose centred form has exactly these singular values."""
    rng, k = np.random.default_rng(0), len(singular)
    left = np.linalg.qr(np.column_stack([np.ones(n), rng.normal(size=(n, k))]))[0][:, 1:]
    return mean + left * singular @ np.linalg.qr(rng.normal(size=(genes, k)))[0].T


def with_gaps(x, share, seed=0):
    return np.where(np.random.default_rng(seed).random(x.shape) < share, np.nan, x)


def plain_pca(x, k, scale=False):
    """Scores, loadings and all variances by LAPACK, with each largest loading positive."""
    centred = x - x.mean(axis=0)
    u, s, vt = np.linalg.svd(centred / (x.std(axis=0, ddof=1) if scale else 1), full_matrices=False)
    signs = np.sign(vt[np.arange(k), np.abs(vt[:k]).argmax(axis=1)])
    return u[:, :k] * s[:k] * signs, vt[:k].T * signs, s**2 / (len(x) - 1)


def study(x, **obs):
    n, genes = x.shape
    sheet = pd.DataFrame(obs, index=[f"s{i}" for i in range(n)])
    return ad.AnnData(x, obs=sheet, var=pd.DataFrame(index=[f"g{j}" for j in range(genes)]))


def shifted(*groupings, genes=300, seed=0):
    """Noise, plus for each (codes, size) a shift of that size between its groups."""
    rng = np.random.default_rng(seed)
    x = rng.normal(8, 0.5, (len(groupings[0][0]), genes))
    return x + sum(size * rng.normal(size=(max(codes) + 1, genes))[codes] for codes, size in groupings)
