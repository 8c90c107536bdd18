"""Small studies for the tests of gene models."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import expr_pca as ep

FIXTURES = Path(__file__).parents[1] / "fixtures" / "linear"


def study(n_genes=80, seed=0, **columns):
    """Log-scale noise around 8. By default 12 samples: three groups, two batches, two sexes, pairs and an age."""
    rng = np.random.default_rng(seed)
    columns = columns or {
        "group": list("aaaabbbbcccc"),
        "batch": list("xyxyxyyyxxxy"),
        "sex": list("ffmmffmmfmfm"),
        "subject": [f"p{i // 2}" for i in range(12)],
        "age": rng.uniform(20, 80, 12).round(1),
    }
    obs = pd.DataFrame(columns).rename(index="s{}".format)
    x = 8 + rng.standard_normal((len(obs), n_genes)) * np.sqrt(rng.uniform(0.2, 2, n_genes))
    return ad.AnnData(x, obs, pd.DataFrame(index=[f"g{i}" for i in range(n_genes)]))


def stored_study(counts=False):
    """The study of which tests/fixtures/linear holds limma's results."""
    reads = pd.read_csv(FIXTURES / "counts.csv", index_col=0)
    adata = ad.AnnData(reads.T, pd.read_csv(FIXTURES / "samples.csv", index_col=0))
    if counts:
        ep.pp.normalize(adata, group="group")
        return adata
    return ad.AnnData(np.log2(adata.X + 1.0), adata.obs, adata.var, layers={"w": 0.2 + adata.X % 7})


def study_with_zeros():
    """The stored counts, with none in one group for 60 genes, in one batch for 20, and a stray zero in 20."""
    reads = pd.read_csv(FIXTURES / "counts.csv", index_col=0)
    obs, counts = pd.read_csv(FIXTURES / "samples.csv", index_col=0), reads.to_numpy().T.copy()
    counts[obs["group"] == "b", :60] = 0
    counts[obs["batch"] == "x", 50:70] = 0
    counts[5, 70:90] = 0
    adata = ad.AnnData(counts, obs, pd.DataFrame(index=reads.index))
    ep.pp.normalize(adata, group="group")
    return adata


def table(adata, formula, coef=None, *, fit=None, **options):
    """The top table, in the order of the genes."""
    model = ep.tl.ebayes(ep.tl.lm_fit(adata, formula, **(fit or {})))
    return ep.tl.top_table(model, coef, **options).loc[adata.var_names]
