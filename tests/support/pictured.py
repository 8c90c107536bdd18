"""Small studies to plot and report on."""

import numpy as np
import pandas as pd
from anndata import AnnData

HOSTILE = [
    "</script><script>window.ran = true</script>",
    '"><img src=x onerror="window.ran = true">',
    "$x^2$ and $\\nosuch{$",
    "{{ 7 * 7 }} <!-- &amp;",
    "_a/b =1+1",
]


def study(n_samples=24, n_genes=300, *, n_batches=3, seed=0):
    """Log-scale values with two groups, crossed with batches that have an effect."""
    rng = np.random.default_rng(seed)
    group, batch = np.arange(n_samples) % 2, np.arange(n_samples) // 2 % n_batches
    x = rng.normal(8, 1.5, n_genes) + rng.normal(0, 0.4, (n_samples, n_genes))
    x += group[:, None] * rng.normal(0, 1.5, n_genes) * (rng.random(n_genes) < 0.2)
    x += rng.normal(0, 0.35, (n_batches, n_genes))[batch]
    obs = pd.DataFrame(
        {
            "group": np.array(["ctrl", "treated"])[group],
            "lane": [f"L{number + 1:02}" for number in batch],
            "age": rng.normal(50, 10, n_samples).round(1),
        },
        index=[f"s{i + 1}" for i in range(n_samples)],
    )
    var = pd.DataFrame({"symbol": [f"SYM{i}" for i in range(n_genes)]}, index=[f"g{i}" for i in range(n_genes)])
    return AnnData(x, obs, var)


def hostile_study():
    """Markup, mathematics and formulas in every kind of name: samples, genes, symbols, levels and columns."""
    adata = study(20, n_batches=5)
    adata.X[0] += np.random.default_rng(1).normal(0, 3, adata.n_vars)  # an outlier, so that findings name it
    adata.obs_names = [f"{HOSTILE[i % 5]} {i}" for i in range(adata.n_obs)]
    adata.var_names = [f"{HOSTILE[i % 5]} {i}" for i in range(adata.n_vars)]
    adata.var["symbol"] = [f"<b>${i}$</b>" for i in range(adata.n_vars)]
    adata.obs["group"] = adata.obs["group"].map({"ctrl": HOSTILE[0], "treated": HOSTILE[2]})
    adata.obs["lane"] = [HOSTILE[i // 2 % 5] for i in range(adata.n_obs)]
    adata.obs = adata.obs.rename(columns={"group": "<i>group</i>", "lane": HOSTILE[1], "age": "$age^{$"})
    return adata
