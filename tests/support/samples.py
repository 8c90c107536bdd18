"""Simulated studies without faults, and faults to plant in any study."""

import anndata as ad
import numpy as np
import pandas as pd


def study(
    n=24,
    genes=1000,
    *,
    groups=2,
    effect=1.0,
    batches=1,
    batch_effect=0.0,
    lopsided=False,
    noise=(1.0,),
    subject=0.0,
    latent=0.0,
    uneven=0.0,
    tails=None,
    missing=0.0,
    seed=0,
):
    """Log-scale values with `group`, `batch` and, if `subject` is set, subjects seen once in each group.

    `effect` is the SD of the group effects, in a fifth of the genes. The others are relative to each gene's noise:
    `noise` by group, `latent` for the largest of five smooth factors, `uneven` the SD of samples' log noise levels.
    `tails` are the df of Student noise. With `lopsided`, four fifths of each group are in one batch.
    """
    rng = np.random.default_rng(seed)
    index = np.arange(n)
    group, person = index % groups, index // groups
    batch = person * batches // (person.max() + 1)
    if lopsided:
        batch = (group + (person % 5 == 0)) % batches
    x = rng.standard_normal((n, genes)) if tails is None else rng.standard_t(tails, (n, genes))
    x *= (np.resize(noise, groups)[group] * np.exp(uneven * rng.standard_normal(n)))[:, None]
    x += subject * rng.standard_normal((person.max() + 1, genes))[person]
    x += (rng.standard_normal((n, 5)) * latent / np.arange(1, 6)) @ rng.standard_normal((5, genes))
    x += batch_effect * rng.standard_normal((batches, genes))[batch]
    x *= 0.3 * np.sqrt(8 / rng.chisquare(8, genes))
    x += (effect * rng.standard_normal((groups, genes)) * (rng.random(genes) < 0.2))[group]
    x += rng.normal(8, 1.5, genes)
    x[rng.random(x.shape) < missing] = np.nan
    obs = pd.DataFrame({"group": [f"g{g}" for g in group]}, index=[f"s{i}" for i in index])
    if batches > 1:
        obs["batch"] = [f"b{b}" for b in batch]
    if subject:
        obs["subject"] = [f"p{p}" for p in person]
    return ad.AnnData(x, obs=obs, var=pd.DataFrame(index=[f"gene{g}" for g in range(genes)]))


def as_counts(adata, seed=0):
    """Poisson counts around a simulated study, with libraries of up to threefold different size."""
    rng = np.random.default_rng(seed)
    means = np.exp2(adata.X + rng.normal(-2, 1.5, adata.n_vars)) * rng.uniform(0.5, 1.5, (adata.n_obs, 1))
    return ad.AnnData(rng.poisson(means), obs=adata.obs.copy(), var=adata.var.copy())


def roles(adata):
    """The arguments that name a simulated study's columns."""
    known = {"phenotype": "group", "batch": "batch", "block": "subject"}
    return {role: column for role, column in known.items() if column in adata.obs}


def exchange(adata, column, i, j):
    values = adata.obs[column].to_numpy().copy()
    values[[i, j]] = values[[j, i]]
    adata.obs[column] = values


def add_noise(adata, i, sd, seed=0):
    adata.X[i] += np.random.default_rng([seed, i]).normal(0, sd, adata.n_vars)


def overwrite(adata, i, source, sd=0.0, seed=0):
    adata.X[i] = adata.X[source]
    add_noise(adata, i, sd, seed)


def flagged(result, kind):
    return {name for finding in result.findings if finding.kind == kind for name in finding.samples}
