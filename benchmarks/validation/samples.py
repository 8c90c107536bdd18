"""The sample checks on real studies: as they are, split at random, and with faults planted in them.

python -m benchmarks.validation.samples [--runs 40] [--seed 1000] [part ...]
"""

import argparse
import itertools
import logging
import os
import warnings
from collections import Counter
from functools import cache
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import rdata

import expr_pca as ep
from benchmarks.validation import planting
from tests.support import samples as simulated

#: The pools are cut to this many genes, to save time.
GENES = 4000
#: Groups that are not distinct: both are healthy bladder, and they share no batch.
ALIKE = {"Normal", "Biopsy"}


def gse5859(data):
    with warnings.catch_warnings(action="ignore"):  # rdata has no constructor for R's dates
        objects = rdata.read_rda(data / "batch_datasets" / "GSE5859" / "GSE5859Subset.rda")
    values, info = objects["geneExpression"], objects["sampleInfo"]
    month = pd.to_datetime(info["date"].to_numpy(float), unit="D").strftime("%m")
    obs = pd.DataFrame({"group": info["group"].to_numpy(int), "month": month}, index=info["filename"].tolist())
    var = pd.DataFrame(index=[str(name) for name in values.coords[values.dims[0]].values])
    return ad.AnnData(np.array(values).T.copy(), obs=obs, var=var)


@cache
def study(name):
    """A study's values as published, and the arguments that name its columns."""
    if name in planting.STUDIES:
        return planting.expressed(planting.load(name)), planting.roles(name)
    if name == "mammary by cell type":
        return study("mammary")[0], {"phenotype": "CellType"}
    if name == "chd8 by stage":
        return study("chd8")[0], {"phenotype": "DPC"}
    if name == "airway, unpaired":
        return study("airway")[0], {"phenotype": "dex"}
    if name == "yeast48, clean":
        adata, roles = study("yeast48")
        return adata[~adata.obs_names.isin(planting.BAD_YEAST)].copy(), roles
    data = Path(os.environ["EXPR_PCA_TEST_DATA"])
    law = data / "batch_datasets" / "law_GSE63310"
    read, values, roles = {
        "bladder": (ep.datasets.bladder, "log", {"phenotype": "cancer", "batch": "batch"}),
        "tissues": (ep.datasets.tissues, "log", {"phenotype": "tissue"}),
        "GSE5859": (lambda: gse5859(data), "log", {"phenotype": "group", "batch": "month"}),
        "Law": (lambda: ep.read(law / "counts.csv", law / "samples.csv"), "counts", {"phenotype": "group"}),
    }[name]
    adata = read()
    return planting.expressed(ad.AnnData(adata.X.astype(float), adata.obs, adata.var, {"values": values})), roles


def check(adata, roles):
    adata = adata.copy()
    ep.pp.normalize(adata, group=roles["phenotype"])
    return ep.tl.check_samples(adata, **roles)


def pairs_between_groups(adata, roles, rng):
    """Endless random pairs of unflagged samples that differ in the (first) phenotype."""
    labels = adata.obs[np.ravel(roles["phenotype"])[0]].drop(list(check(adata, roles).flagged))
    while True:
        pair = rng.choice(labels.index, 2, replace=False).tolist()
        if labels[pair].nunique() == 2 and set(labels[pair]) != ALIKE:
            yield pair


def report(name, tally, runs):
    print(f"  {name:32}", "   ".join(f"{what} {count / runs:.0%}" for what, count in tally.items()), flush=True)


def untouched(runs, rng):
    """Findings on each study as it is"""
    for name in (*planting.STUDIES, "bladder", "tissues", "GSE5859", "Law"):
        findings = check(*study(name)).findings
        print(f"  {name:16}", "; ".join(f"{f.kind} ({len(f.samples)}) {' '.join(f.samples[:12])}" for f in findings))


def random_splits(runs, rng):
    """Random splits of homogeneous pools that get a finding; in every other run, 5% of the genes have an effect"""
    pools = [planting.pool(name, GENES) for name in planting.POOLS]
    for size in (3, 4, 6, 12):
        tally = Counter({"any": 0})
        for pool, run in itertools.product(pools, range(runs)):
            adata = with_effect(planting.random_split(pool, size, rng), 0.05 * (run % 2), rng)
            kinds = {finding.kind for finding in check(adata, {"phenotype": "group"}).findings}
            tally.update([*kinds, "any"] if kinds else [])
        report(f"{size} a side", tally, runs * len(pools))


def random_pairs(runs, rng):
    """Two samples of each subject, given to two groups at random, that get a finding"""
    for name, block in (("pine", "genotype"), ("flu_challenge", "Subject")):
        adata = study(name)[0].copy()
        adata.obs["time"] = adata.obs_names.str[:2]  # a real batch in pine
        for size in (3, 4, 8):
            tally = Counter({"possible_swap": 0})
            for _ in range(runs):
                subjects = adata.obs[block].sample(frac=1, random_state=rng)
                subjects = subjects[subjects.isin(subjects.unique()[:size])].groupby(subjects).head(2)
                pairs = adata[subjects.sort_values(kind="stable").index].copy()
                pairs.obs["group"] = ["a", "b"] * size
                findings = check(pairs, {"phenotype": "group", "batch": "time", "block": block}).findings
                tally.update({finding.kind for finding in findings})
            report(f"{name}, {size} pairs", tally, runs)


def small_subsets(runs, rng):
    """Three samples of each of two real groups that get a finding"""
    names = ["chd8 by stage", "yeast48, clean", "geuvadis", "influenza_brain", "kidney"]
    for name in (*names, "bladder", "tissues"):
        adata, roles = study(name)
        labels, tally = adata.obs[roles["phenotype"]].astype(str), Counter({"any": 0})
        labels = labels.drop(list(check(adata, roles).flagged))
        for _ in range(runs):
            two = labels[labels.isin(rng.choice(labels.unique(), 2, replace=False))]
            chosen = two.sample(frac=1, random_state=rng).groupby(two).head(3).index
            kinds = {finding.kind for finding in check(adata[chosen], {"phenotype": roles["phenotype"]}).findings}
            tally.update([*kinds, "any"] if kinds else [])
        report(name, tally, runs)


def with_effect(adata, share, rng):
    return planting.plant(adata, adata.obs["group"] == "b", planting.random_effects(adata.n_vars, share, 1, rng), rng)


def leaning_batches(runs, rng):
    """An unrecorded batch (30% of genes) that leans on an effect (5% of genes): what it is called"""
    pools = [planting.pool(name, GENES) for name in planting.POOLS]
    for size, first in ((12, 10), (12, 9), (6, 5)):
        tally = Counter({"possible_swap": 0})
        for pool in itertools.islice(itertools.cycle(pools), runs):
            adata = with_effect(planting.random_split(pool, size, rng), 0.05, rng)
            shifts = planting.random_effects(adata.n_vars, 0.3, 1, rng)
            adata = planting.plant(adata, planting.leaning_batch(size, first), shifts, rng)
            tally.update({finding.kind for finding in check(adata, {"phenotype": "group"}).findings})
        report(f"{first}:{size - first} against {size - first}:{first}", tally, runs)


def bad_replicates(runs, rng):
    """yeast48's published bad replicates: in the whole study, and each alone among clean ones"""
    adata, roles = study("yeast48")
    flagged, bad = set(check(adata, roles).flagged), set(planting.BAD_YEAST)
    print(f"  whole study: {len(flagged & bad)} of {len(bad)} found, {len(flagged - bad)} false")
    strains = adata.obs["strain"]
    for size in (3, 6, 12):
        tally = Counter()
        for name in itertools.islice(itertools.cycle(planting.BAD_YEAST), runs):
            clean = strains.drop(list(bad)).sample(frac=1, random_state=rng).groupby(strains).head(size)
            chosen = [name, *clean.drop(clean.index[clean == strains[name]][0]).index]
            flagged = check(adata[chosen], roles).flagged
            tally.update({"found": name in flagged, "another flagged": bool(set(flagged) - {name})})
        report(f"{size} a side", tally, runs)


def split_libraries(runs, rng):
    """One library of 4 against 4, split into two samples"""
    for name in planting.POOLS:
        pool, tally = planting.pool(name), Counter()
        for _ in range(runs):
            adata = planting.split_lanes(planting.random_split(pool, 4, rng), 2, rng, ["s1"])
            found = simulated.flagged(check(adata, {"phenotype": "group"}), "technical_replicates")
            tally["found"] += found == {"s1_L1", "s1_L2"}
        report(name, tally, runs)


def mixtures(runs, rng):
    """A sample with 25% of another group's sample in it"""
    names = ["mammary", "mammary by cell type", "Law", "chd8 by stage", "airway", "geuvadis", "tissues", "kidney"]
    for name in (*names, "bladder", "yeast48, clean"):
        adata, roles = study(name)
        tally, fractions = Counter(), []
        for sample, source in itertools.islice(pairs_between_groups(adata, roles, rng), runs):
            row = check(planting.mix(adata, sample, source, 0.25, rng), roles).table.loc[sample]
            is_mixture = bool(row.get("mixture"))
            tally.update({"mixture": is_mixture, "any flag": row["flags"] != "", "swap": int(row["possible_swap"])})
            if is_mixture:
                fractions.append(row["mixture_fraction"])
                label = str(adata.obs.loc[source, np.ravel(roles["phenotype"])[0]])
                tally["source right"] += label.casefold() in row["mixed_with"].casefold()
        report(name, tally, runs)
        if fractions:
            print(f"  {'':32} fraction, 10th to 90th percentile:", np.quantile(fractions, [0.1, 0.9]).round(2))


def swaps(runs, rng):
    """Two samples of different groups, exchanged"""
    names = ["airway", "airway, unpaired", "mammary", "Law", "chd8 by stage", "yeast48, clean", "geuvadis", "kidney"]
    for name in (*names, "influenza_brain", "chemostat", "bladder", "tissues", "GSE5859"):
        adata, roles = study(name)
        tally, before = Counter(), set(check(adata, roles).flagged)
        for pair in itertools.islice(pairs_between_groups(adata, roles, rng), runs):
            result = check(planting.exchange(adata, *pair), roles)
            found = simulated.flagged(result, "possible_swap") & set(pair)
            others = set(result.flagged) - before - set(pair)
            tally.update({"both found": len(found) == 2, "either": bool(found), "another flagged": bool(others)})
        report(name, tally, runs)


def paired_swaps(runs, rng):
    """Exchanges in airway's pairs, by kind"""
    adata, roles = study("airway")
    tallies, totals = {}, Counter()
    for pair in itertools.combinations(adata.obs_names, 2):
        n_treatments, n_subjects = adata.obs.loc[list(pair), ["dex", "celltype"]].nunique()
        kind = (
            "within a pair" if n_subjects == 1 else f"between pairs, {'across' if n_treatments == 2 else 'in'} groups"
        )
        found = simulated.flagged(check(planting.exchange(adata, *pair), roles), "possible_swap")
        tallies.setdefault(kind, Counter()).update({"both found": set(pair) <= found})
        totals[kind] += 1
    for kind, tally in tallies.items():
        report(kind, tally, totals[kind])


def copies_and_noise(runs, rng):
    """On arrays: a copy with noise of SD up to 0.1, and a sample with added noise of SD 1"""
    for name in ("bladder", "tissues", "GSE5859", "flu_challenge"):
        clean, roles = study(name)
        tally = Counter()
        for _ in range(runs):
            adata, (copy, source, noisy) = clean.copy(), rng.choice(clean.n_obs, 3, replace=False)
            simulated.overwrite(adata, copy, source, sd=rng.choice([0, 0.05, 0.1]), seed=rng.integers(2**31))
            simulated.add_noise(adata, noisy, 1.0, rng.integers(2**31))
            table = check(adata, roles).table
            tally.update({"copy": int(table["duplicate"].iloc[copy]), "noise": int(table["outlier"].iloc[noisy])})
        report(name, tally, runs)


def large(runs, rng, n=50_000, each=30):
    """Simulated and lazy, 50,000 × 1,000, with 30 faults of each kind at once"""
    import dask.array

    seed = rng.integers(2**31)
    adata = simulated.study(n, 1000, groups=5, batches=20, batch_effect=1, latent=0.3, uneven=0.05, seed=seed)
    starts = 5 * rng.choice(n // 5 - 1, each, replace=False)  # sample i is in group i mod 5
    for start in starts:
        simulated.exchange(adata, "group", start, start + 1)
        simulated.overwrite(adata, start + 2, start + 7, sd=0.05, seed=seed)
        simulated.add_noise(adata, start + 3, 1.0, seed)
    adata.X = dask.array.from_array(adata.X.astype(np.float32), chunks=(5000, -1))
    result = ep.tl.check_samples(ep.read(adata, genes="columns"), **simulated.roles(adata))
    others = set(result.flagged)
    for kind, offsets in {"possible_swap": [0, 1], "duplicate": [2, 7], "outlier": [3]}.items():
        planted = set(adata.obs_names[np.add.outer(starts, offsets).ravel()])
        others -= planted
        print(f"  {kind}: {len(planted & simulated.flagged(result, kind))} of {len(planted)}")
    print(f"  {len(others)} others flagged")


PARTS = (
    untouched,
    random_splits,
    random_pairs,
    small_subsets,
    leaning_batches,
    bad_replicates,
    split_libraries,
    mixtures,
    swaps,
    paired_swaps,
    copies_and_noise,
    large,
)


def main():
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(parts))
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    logging.getLogger("expr_pca").setLevel(logging.WARNING)
    for name in options.parts or parts:
        print(parts[name].__doc__)
        parts[name](options.runs, np.random.default_rng(options.seed))


if __name__ == "__main__":
    main()
