"""Studies of noise, in genes with real names."""

from functools import cache

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.study.catalogue import ENSEMBL_PREFIX, catalogue
from expr_pca.study.gene_sets import hallmark
from expr_pca.study.identity import identify

INTERFERON = "HALLMARK_INTERFERON_ALPHA_RESPONSE"


@cache
def _genes(species, extra):
    """A fifth of the coding genes, with all of the mitochondrial and interferon genes."""
    table = catalogue(species).table.to_pandas().dropna().drop_duplicates("symbol").drop_duplicates("entrez")
    table = table[table["biotype"] == "protein_coding"]
    is_wanted = table.get("human", table["symbol"]).isin([*hallmark().sets[INTERFERON], *extra])
    return table[is_wanted | (table["chromosome"] == "MT") | (np.arange(len(table)) % 5 == 0)]


def named_study(n_samples, *, species="human", ids="symbol", extra=(), seed=0):
    """Log values in two groups, `a` and then `b`."""
    genes, rng = _genes(species, tuple(extra)), np.random.default_rng(seed)
    names = {
        "symbol": genes["symbol"],
        "entrez": genes["entrez"].astype(int).astype(str),
        "ensembl": ENSEMBL_PREFIX[species] + genes["ensembl"].astype(int).astype(str).str.zfill(11),
    }[ids]
    x = rng.normal(7, 1.5, len(genes)) + rng.normal(0, 0.25, (n_samples, len(genes)))
    obs = pd.DataFrame({"group": np.repeat(["a", "b"], n_samples // 2)}, [f"s{i}" for i in range(n_samples)])
    return AnnData(x, obs=obs, var=pd.DataFrame(index=names.tolist()))


def in_set(adata, name):
    return identify(adata.var).human.isin(hallmark().sets[name]).to_numpy()


def as_counts(adata, seed=0):
    return AnnData(np.random.default_rng(seed).poisson(2**adata.X).astype(float), obs=adata.obs, var=adata.var)
