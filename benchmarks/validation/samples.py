"""The sample checks on faults planted in real data and on clean simulations.

python -m benchmarks.validation.samples [--runs 40] [--seed 1000] [real] [planted] [clean] [hidden] [large]
"""

import argparse
import logging
import os
import warnings
from collections import Counter
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import rdata

import expr_pca as ep
from benchmarks.datasets import bladder_full
from tests.support.samples import add_noise, as_counts, exchange, flagged, overwrite, roles, study

KINDS = ("possible_swap", "duplicate", "outlier")
#: Not distinct groups: both are healthy bladder, and they share no batch.
ALIKE = {"Normal", "Biopsy"}
CLEAN = {
    "2 v 2": {"n": 4},
    "3 v 3": {"n": 6, "latent": 0.3, "uneven": 0.1},
    "3 v 3, no effect": {"n": 6, "effect": 0, "latent": 0.5},
    "3 v 3, one dominant factor": {"n": 6, "effect": 0.2, "latent": 1.5},
    "3 × 3, no effect": {"n": 9, "groups": 3, "effect": 0, "latent": 1},
    "24, batch follows group": {"n": 24, "batches": 2, "batch_effect": 3, "effect": 0.1, "lopsided": True},
    "6 groups of 2": {"n": 12, "groups": 6, "uneven": 0.1},
    "3 × 3 in 3 batches": {"n": 9, "groups": 3, "batches": 3, "batch_effect": 1, "latent": 0.3},
    "12, weak effect": {"n": 12, "effect": 0.2, "latent": 0.5},
    "24, strong batch": {"n": 24, "batches": 3, "batch_effect": 4, "latent": 0.3},
    "8, one group 3× noisier": {"n": 8, "noise": (1, 3)},
    "30, one group 3× noisier": {"n": 30, "groups": 3, "noise": (1, 1, 3), "effect": 0.3},
    "paired": {"n": 20, "subject": 3, "effect": 0.5},
    "40, heavy tails, uneven": {"n": 40, "tails": 3, "uneven": 0.15, "latent": 0.3, "effect": 0.3},
    "40, 20% missing": {"n": 40, "missing": 0.2, "batches": 4, "batch_effect": 1, "latent": 0.3},
    "12, counts": {"n": 12, "latent": 0.3, "counts": True},
    "200, overlapping groups": {"n": 200, "effect": 0.15, "latent": 0.5, "batches": 8, "batch_effect": 1},
}


def gse5859(data):
    with warnings.catch_warnings(action="ignore"):  # rdata has no constructor for R's dates
        objects = rdata.read_rda(data / "batch_datasets" / "GSE5859" / "GSE5859Subset.rda")
    values, info = objects["geneExpression"], objects["sampleInfo"]
    month = pd.to_datetime(info["date"].to_numpy(float), unit="D").strftime("%m")
    obs = pd.DataFrame({"group": info["group"].to_numpy(int), "month": month}, index=info["filename"].tolist())
    var = pd.DataFrame(index=[str(name) for name in values.coords[values.dims[0]].values])
    return ad.AnnData(np.array(values).T.copy(), obs=obs, var=var)


def real_studies():
    """By name: the data, and the arguments that name its columns."""
    data = Path(os.environ["EXPR_PCA_TEST_DATA"])
    folder = data / "batch_datasets"
    counts = pd.read_csv(folder / "law_GSE63310" / "counts.csv", index_col=0).rename(index=str)
    sheet = pd.read_csv(folder / "law_GSE63310" / "samples.csv", index_col=0)[["group", "lane"]]
    law = ad.AnnData(counts.T, obs=sheet)
    ep.pp.normalize(law, group="group")
    return {
        "bladderbatch": (bladder_full(), {"phenotype": "cancer", "batch": "batch"}),
        "GSE5859": (gse5859(data), {"phenotype": "group", "batch": "month"}),
        "tissues": (ep.datasets.tissues(), {"phenotype": "tissue"}),
        "Law": (law, {"phenotype": "group", "batch": "lane"}),
    }


def untouched(studies):
    for name, (adata, named) in studies.items():
        check = ep.tl.check_samples(adata, **named)
        findings = check.findings + ep.tl.hidden_factors(adata, **named, exclude=check.flagged).findings
        print(f"--- {name}", *(f"{finding.kind}: {finding.message}" for finding in findings), sep="\n")
    adata = studies["GSE5859"][0].copy()
    month = adata.obs.pop("month") == "10"
    hidden = ep.tl.hidden_factors(adata, phenotype="group")
    r = [abs(np.corrcoef(hidden.scores[factor], month)[0, 1]) for factor in hidden.table.index]
    print(f"--- GSE5859 without its date\n{hidden.table.assign(r_with_month=r).round(3).head(3).to_string()}")


def plant(adata, column, kinds, free, rng):
    """Plant a fault of each kind in samples drawn from `free`; returns the samples that should be flagged."""
    labels, planted, seed = adata.obs[column].to_numpy().copy(), {}, rng.integers(2**31)
    free = list(rng.permutation(free))

    def draw(fits=lambda i: True):
        return free.pop(next(k for k, i in enumerate(free) if fits(i)))

    for kind in kinds:
        samples = [draw()]
        if kind == "possible_swap":
            own = labels[samples[0]]
            samples.append(draw(lambda i, own=own: labels[i] != own and {labels[i], own} != ALIKE))
            exchange(adata, column, *samples)
        elif kind == "duplicate":
            samples.append(draw(lambda i, own=labels[samples[0]]: labels[i] == own))
            overwrite(adata, *samples, sd=rng.choice([0, 0.05, 0.1]), seed=seed)
        elif rng.random() < 0.5:
            add_noise(adata, samples[0], 1.0, seed)
        else:
            genes = np.flatnonzero(rng.random(adata.n_vars) < 0.2)
            adata.X[samples[0], genes] = adata.X[samples[0], rng.permutation(genes)]
        planted[kind] = set(adata.obs_names[samples])
    return planted


def planted_faults(studies, runs, seed):
    print("Planted samples found (and other samples newly flagged, a run)")
    for name, (clean, named) in studies.items():
        before = set(ep.tl.check_samples(clean, **named).flagged)
        free = np.flatnonzero(~clean.obs_names.isin(before))
        scenarios = {kind: [kind] for kind in KINDS} | ({"all at once": KINDS} if clean.n_obs > 12 else {})
        cells = []
        for scenario, kinds in scenarios.items():
            tally = Counter()
            for run in range(runs):
                adata = clean.copy()
                planted = plant(adata, named["phenotype"], kinds, free, np.random.default_rng([seed, run]))
                result = ep.tl.check_samples(adata, **named)
                for kind, samples in planted.items():
                    tally.update(planted=len(samples), found=len(samples & flagged(result, kind)))
                tally["others"] += len(set(result.flagged) - before - set().union(*planted.values()))
            cells.append(f"{scenario} {tally['found'] / tally['planted']:.0%} ({tally['others'] / runs:.2f})")
        print(f"  {name:13}", "   ".join(cells), flush=True)


def clean_studies(runs, seed):
    print("Clean studies with an outlier, duplicate or swap: with the sheet, without it; with a hidden factor")
    rates = []
    for name, settings in CLEAN.items():
        alarms, kinds = np.zeros(3), Counter()
        for run in range(runs):
            adata = study(genes=2000, **{k: v for k, v in settings.items() if k != "counts"}, seed=[seed, run])
            if "counts" in settings:
                adata = as_counts(adata, [seed, run, 1])
                ep.pp.normalize(adata, group="group")
            ep.tl.pca(adata)
            named, bare = ep.tl.check_samples(adata, **roles(adata)), ep.tl.check_samples(adata)
            hidden = ep.tl.hidden_factors(adata, **roles(adata))
            alarms += [bool(named.findings), bool(bare.findings), hidden.table["reported"].any()]
            kinds.update({finding.kind for finding in named.findings})
        rates.append(alarms / runs)
        print(f"  {name:26}", *(f"{rate:5.0%}" for rate in rates[-1]), dict(kinds) or "", flush=True)
    print(f"  {'all':26}", *(f"{rate:5.1%}" for rate in np.mean(rates, axis=0)))


def hidden_batches(runs, seed):
    print("Unrecorded batch: reported as a hidden factor; swapped samples found in spite of it")
    for n, batches, size in [(12, 2, 1), (24, 2, 0.4), (24, 2, 4), (60, 3, 0.5), (60, 5, 3)]:
        reported = found = 0
        for run in range(runs):
            adata = study(n, 2000, batches=batches, batch_effect=size, latent=0.1, seed=[seed, run])
            del adata.obs["batch"]
            reported += ep.tl.hidden_factors(adata, phenotype="group").table["reported"].any()
            swapped = plant(adata, "group", ["possible_swap"], np.arange(n), np.random.default_rng([seed, run]))
            found += len(swapped["possible_swap"] & flagged(ep.tl.check_samples(adata, phenotype="group"), KINDS[0]))
        print(
            f"  {n} samples, {batches} batches of {size} SD: {reported / runs:.0%}; {found / runs / 2:.0%}", flush=True
        )


def large(seed, n=50_000, each=30):
    import dask.array

    adata = study(n, 1000, groups=5, batches=20, batch_effect=1, latent=0.3, uneven=0.05, seed=seed)
    rng, planted = np.random.default_rng(seed), {kind: set() for kind in KINDS}
    for free in np.array_split(rng.permutation(n), each):
        for kind, samples in plant(adata, "group", KINDS, free, rng).items():
            planted[kind] |= samples
    adata.X = dask.array.from_array(adata.X.astype(np.float32), chunks=(5000, -1))
    adata = ep.read(adata, genes="columns")
    result = ep.tl.check_samples(adata, **roles(adata))
    found = [f"{kind} {len(samples & flagged(result, kind))}/{len(samples)}" for kind, samples in planted.items()]
    others = len(set(result.flagged) - set().union(*planted.values()))
    print(f"Lazy, {n:,} × {adata.n_vars}:", ", ".join(found), f"; {others} others flagged")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["real", "planted", "clean", "hidden", "large"])
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    logging.getLogger("expr_pca").setLevel(logging.WARNING)
    studies = real_studies() if {"real", "planted"} & set(options.parts) else {}
    parts = {
        "real": lambda: untouched(studies),
        "planted": lambda: planted_faults(studies, options.runs, options.seed),
        "clean": lambda: clean_studies(options.runs, options.seed),
        "hidden": lambda: hidden_batches(options.runs, options.seed),
        "large": lambda: large(options.seed),
    }
    for part in options.parts:
        parts[part]()


if __name__ == "__main__":
    main()
