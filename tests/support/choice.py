"""Studies of two groups with something in them that the model must allow for."""

import anndata as ad
import numpy as np
import pandas as pd

import expr_pca as ep

GENES, TRUE = 600, 40


def two_groups(size=12, effect=2.0, seed=0, **columns):
    """The first `TRUE` genes differ."""
    rng = np.random.default_rng(seed)
    obs = pd.DataFrame({"group": np.repeat(["a", "b"], size), **columns}, index=[f"s{i}" for i in range(2 * size)])
    x = rng.normal(8, 1, GENES) + rng.normal(0, 0.4, (2 * size, GENES))
    x[size:, :TRUE] += effect * rng.choice([-1, 1], TRUE)
    return ad.AnnData(x, obs=obs)


def shifted(adata, labels, sd=0.5, seed=1):
    """Each label moves every gene by its own amount."""
    codes = pd.factorize(np.asarray(labels))[0]
    adata.X = adata.X + np.random.default_rng(seed).normal(0, sd, (codes.max() + 1, adata.n_vars))[codes]
    return adata


def leaning(size, first):
    return np.where(np.r_[np.arange(size) < first, np.arange(size) < size - first], "x", "y")


def in_lanes(adata, lanes, seed=2):
    rows = np.repeat(np.arange(adata.n_obs), lanes)
    obs = adata.obs.iloc[rows].set_axis([f"{adata.obs_names[row]}_L{i % lanes}" for i, row in enumerate(rows)])
    return ad.AnnData(np.random.default_rng(seed).poisson(8 * np.exp2(adata.X[rows])).astype(float), obs=obs)


def qc(adata, **options):
    return ep.qc(adata, **({"phenotype": "group", "correction": "none"} | options))


def hits(result, column="adj.P.Val"):
    """The numbers of true and of false genes."""
    table = result.top["group"].table
    found = table.index[table[column] < 0.05].astype(int)
    return int((found < TRUE).sum()), int((found >= TRUE).sum())


def finding(result, kind):
    (found,) = [one for one in result.findings if one.kind == kind]
    return found
