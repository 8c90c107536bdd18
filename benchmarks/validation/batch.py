"""The batch test's verdicts, false alarms and power: `python -m benchmarks.validation.batch [RUNS]`."""

import logging
import os
import sys
from functools import cache
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import expr_pca as ep
from benchmarks.datasets import bladder_full


def noise(rng, n, genes=400):
    """Samples × genes: five hidden factors carry about half of the variance, and genes differ in theirs."""
    x = rng.standard_normal((n, genes))
    x += rng.standard_normal((n, 5)) * (0.7 / np.sqrt(np.arange(1, 6))) @ rng.standard_normal((5, genes))
    return x * np.sqrt(6 / rng.chisquare(6, genes)) * 0.3


@cache
def real_arrays():
    """The bladder arrays, less the mean of each group in each batch."""
    bladder = ep.datasets.bladder()
    alike = bladder.to_df().groupby([bladder.obs["cancer"], bladder.obs["batch"]], observed=True)
    return bladder.X - alike.transform("mean").to_numpy()


def real_noise(rng, n):
    return rng.permutation(real_arrays())[:n]


def effect(rng, labels, genes, size, part=0.3):
    """A shift for each label, in a part of the genes."""
    codes = pd.factorize(np.asarray(labels))[0]
    return (rng.normal(0, size, (codes.max() + 1, genes)) * (rng.random(genes) < part))[codes]


def cells(*counts):
    """A sheet with counts[i][j] samples of group i in batch j."""
    rows = [(f"g{i}", f"b{j}") for i, row in enumerate(counts) for j, count in enumerate(row) for _ in range(count)]
    return pd.DataFrame(rows, columns=["group", "batch"], index=[f"s{i}" for i in range(len(rows))])


def study(rng, obs, x=None, **sizes):
    """Noise, a strong effect of `group`, and an effect of the given size for any other column."""
    x = noise(rng, len(obs)) if x is None else x
    for column, size in {"group": 1.0, **sizes}.items():
        x = x + effect(rng, obs[column], x.shape[1], size)
    return ad.AnnData(x + 8, obs=obs)


def plain(*counts, spread=1.0, real=False, quality=0.0):
    """`spread` scales the second group's noise; `quality` is the SD of the log of each sample's own scale."""

    def scenario(rng, batch):
        obs = cells(*counts)
        x = (real_noise if real else noise)(rng, len(obs))
        scale = np.where(obs["group"] == "g1", spread, 1) * np.exp(rng.normal(0, quality, len(obs)))
        return study(rng, obs, x * scale[:, None], batch=batch), {}

    return scenario


def nested(sizes):
    def scenario(rng, batch):
        subjects = cells([4, 2], [2, 4]).assign(subject=[f"p{i}" for i in range(12)])
        rows = np.repeat(np.arange(12), np.resize(sizes, 12))
        obs = subjects.iloc[rows].reset_index(drop=True).rename(index=str)
        x = noise(rng, 12)[rows] + 0.6 * noise(rng, len(rows))
        return study(rng, obs, x, subject=0.6, batch=batch), {"block": "subject"}

    return scenario


def uneven_subjects(rng, batch):
    subjects = cells([2, 6], [2, 6]).assign(subject=range(16))
    rows = np.repeat(np.arange(16), np.where(subjects["batch"] == "b0", 1, 4))
    obs = subjects.iloc[rows].reset_index(drop=True).rename(index=str)
    return study(rng, obs, 0.5 * noise(rng, 16)[rows] + noise(rng, len(rows)), batch=batch), {"block": "subject"}


def crossover(rng, batch):
    """Each subject has a sample of each group and in each batch; eight have them one way round, four the other."""
    obs = cells([8, 4], [0, 0]).assign(subject=[f"p{i}" for i in range(12)])
    other = obs.assign(group="g1", batch=obs["batch"].map({"b0": "b1", "b1": "b0"}))
    obs = pd.concat([obs, other], ignore_index=True).rename(index=str)
    return study(rng, obs, subject=0.6, batch=batch), {"block": "subject"}


def second_factor(rng, batch):
    obs = cells([8, 4], [4, 8])
    obs["sex"] = np.where(rng.random(24) < np.where(obs["batch"] == "b0", 0.8, 0.2), "f", "m")
    return study(rng, obs, sex=0.8, batch=batch), {"covariates": "sex"}


def age(rng, batch):
    obs = cells([8, 4], [4, 8])
    obs["age"] = rng.normal(50, 8, 24) + 12 * (obs["batch"] == "b1")
    x = noise(rng, 24)
    return study(rng, obs, x + np.outer(obs["age"] - 56, rng.normal(0, 0.04, 400)), batch=batch), {"covariates": "age"}


def curved_age(rng, batch):
    obs = cells([12, 6], [6, 12])
    obs["age"] = rng.normal(50, 8, 36) + 12 * (obs["batch"] == "b1")
    x = noise(rng, 36) + np.outer(np.tanh((obs["age"] - 56) / 6), rng.normal(0, 0.5, 400))
    return study(rng, obs, x, batch=batch), {"covariates": "age"}


def innocent(rng, batch):
    obs = cells([8, 8], [8, 8]).rename(columns={"batch": "real"})
    obs["batch"] = np.where((obs["real"] == "b0") ^ (rng.permutation(32) < 7), "x", "y")
    return study(rng, obs, real=0.5, batch=batch), {"other_batches": "real"}


def missing(rng, batch):
    """The smaller batch has a tenth of its values missing, the larger four tenths."""
    adata = study(rng, cells([14, 6], [14, 6]), batch=batch)
    adata.X[rng.random(adata.shape) < np.where(adata.obs[["batch"]] == "b1", 0.1, 0.4)] = np.nan
    return adata, {}


SCENARIOS = {
    "balanced, 24 samples": plain([6, 6], [6, 6]),
    "balanced, 8 samples": plain([2, 2], [2, 2]),
    "unbalanced 16:4 / 4:16": plain([16, 4], [4, 16]),
    "8 samples, 3:1 / 1:3, one group 3× as noisy": plain([3, 1], [1, 3], spread=3),
    "8 samples, 4:2 / 1:1, the small group 3× as noisy": plain([4, 2], [1, 1], spread=3),
    "pairs nested in batch": nested([2]),
    "a second, unbalanced biological factor": second_factor,
    "an innocent column that overlaps the real batch": innocent,
    "subjects of 1 to 4 samples nested in batch": nested([1, 2, 4]),
    "subjects of 1 sample in one batch and 4 in the other": uneven_subjects,
    "subjects that cross batches": crossover,
    "a numeric covariate that differs by batch": age,
    "the same with a strong, curved effect": curved_age,
    "6 samples in 3 groups of unequal variance": plain([1, 1], [1, 1], [1, 1], spread=3),
    "8 samples, 3:1 / 1:3, each with its own noise": plain([3, 1], [1, 3], quality=0.3),
    "real arrays, 8 samples, 3:1 / 1:3": plain([3, 1], [1, 3], real=True),
    "real arrays, 16:4 / 4:16": plain([16, 4], [4, 16], real=True),
    "more values missing in one batch": missing,
}


def gse5859(folder):
    adata = ep.read(folder / "GSE5859/GSE5859Subset.rda")
    adata.obs["month"] = adata.obs["date"].astype(str).str[:7]
    return adata, "group", "month"


def from_counts(counts, sheet, phenotype, batch):
    def load(folder):
        adata = ep.read(folder / counts, samples=folder / sheet)
        ep.pp.normalize(adata, group=phenotype)
        return adata, phenotype, batch

    return load


REAL = {
    "bladderbatch": lambda folder: (bladder_full(), "cancer", "batch"),
    "GSE5859": gse5859,
    "pasilla": from_counts(
        "pasilla/pasilla_gene_counts.tsv", "pasilla/pasilla_sample_annotation.csv", "condition", "type"
    ),
    "Law": from_counts("law_GSE63310/counts.csv", "law_GSE63310/samples.csv", "group", "lane"),
}


def verdicts(folder):
    print("| data | PC1, PC2 | share | p | status |\n|---|---|---|---|---|")
    for name, load in REAL.items():
        adata, phenotype, batch = load(folder)
        test = ep.tl.batch_test(adata, batch, phenotype=phenotype)
        ratios = ", ".join(f"{ratio:.1%}" for ratio in test.pcs["variance_ratio"][:2])
        figures = f"{test.variance_share:.3f} | {test.p_value:.2g}, {test.method}"
        print(f"| {name} | {ratios} | {figures} | {test.status}, {test.severity} |")
    print()


def rates(scenario, runs, batch=0.0):
    """How often p ≤ 0.05: for our test, and for an ANOVA of each of five PCs on batch, with Bonferroni's correction."""
    ours = theirs = 0
    for run in range(runs):
        adata, options = scenario(np.random.default_rng([run, 1]), batch)
        ep.tl.pca(adata, min(10, adata.n_obs - 1))
        ours += ep.tl.batch_test(adata, "batch", phenotype="group", seed=run, **options).p_value <= 0.05
        p = ep.tl.pc_association(adata, "batch", n_pcs=5)["p_value"]
        theirs += p.min() <= 0.05 / len(p)
    return ours / runs, theirs / runs


def false_suspects(runs):
    """How often any of ten innocent columns, factors and numbers with gaps, is named as a suspect."""
    alarms = 0
    for run in range(runs):
        rng = np.random.default_rng([run, 1])
        obs = cells([8, 4], [4, 8])
        for i in range(3):
            obs[f"label{i}"] = rng.choice(list("abcd")[: i + 2], 24)
            obs[f"number{i}"] = rng.lognormal(size=24) + (obs["group"] == "g1")
            obs[f"gaps{i}"] = np.where(rng.random(24) < 0.2, np.nan, rng.normal(size=24))
        alarms += "suspect" in ep.tl.rank_suspects(study(rng, obs), phenotype="group", seed=run).table["status"].values
    return alarms / runs


def main(runs=500):
    logging.getLogger("expr_pca").setLevel(logging.WARNING)
    if folder := os.environ.get("EXPR_PCA_TEST_DATA"):
        verdicts(Path(folder) / "batch_datasets")
    print(f"| no batch effect ({runs} runs) | batch test | per-PC ANOVA |\n|---|---|---|")
    for name, scenario in SCENARIOS.items():
        print("| {} | {:.1%} | {:.1%} |".format(name, *rates(scenario, runs)), flush=True)
    print(f"| `rank_suspects` on ten innocent columns | {false_suspects(runs):.1%} | |")
    print(
        f"\n| a batch effect of this SD in 30% of genes ({runs // 2} runs) | batch test | per-PC ANOVA |\n|---|---|---|"
    )
    for name, sizes in {"balanced, 24 samples": (0.15, 0.2, 0.3), "balanced, 8 samples": (0.6,)}.items():
        for size in sizes:
            print(
                "| {}, {} | {:.0%} | {:.0%} |".format(name, size, *rates(SCENARIOS[name], runs // 2, size)), flush=True
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
