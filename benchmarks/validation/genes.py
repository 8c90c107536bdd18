"""How often a planted cause is named in real samples, and how often something is named that is not there.

    python -m benchmarks.validation.genes [RUNS] [SEED] [CAUSE]

The planted lengths, interferon response and tissues come from other studies, and not from the built-in tables.
"""

import logging
import sys
from functools import cache, partial

import numpy as np
import pandas as pd

import expr_pca as ep
from benchmarks.validation import planting
from expr_pca.checks.explanation import check as explanation
from expr_pca.checks.hidden import check as hidden
from expr_pca.checks.metrics import check as metrics
from expr_pca.formula.contrasts import hypothesis
from expr_pca.models.gene_sets import pathways
from expr_pca.study.gene_sets import GeneSets, hallmark
from expr_pca.study.identity import identify
from expr_pca.study.roles import Roles
from expr_pca.study.tissues import ALL_MARKERS
from expr_pca.study.unpacked import Study

#: Log2 for each doubling of length, and the fold change of the mitochondrial genes.
LENGTH_SLOPES, MITOCHONDRIAL_FOLD = (0.2, 0.4), 3
FOREIGN_SHARE = 0.05
#: A component is the planted one if it has this correlation with it.
SAME = 0.5
#: By tissue: the study, and the query for its samples.
DONORS = {
    "brain": ("seqc_solid", "rna == 'B'"),
    "B cells": ("geuvadis", "group == 'Female'"),
    "liver": ("marioni", "Tissue == 'Liver'"),
    "lactating breast": ("mammary", "CellType == 'luminal' and Status == 'lactate'"),
}
#: Marioni's table holds a few chromosomes, and so about this share of the liver's reads.
LIVER_COVERAGE = 0.2


@cache
def source(name):
    """A study's genes with any reads, and every marker, with their human symbols in `var`."""
    adata = planting.load(name)
    adata.var["human"] = identify(adata.var).human.array
    is_marker = adata.var["human"].isin(ALL_MARKERS).to_numpy()
    return adata[:, (adata.X.mean(axis=0) > 1) | is_marker].copy()


def host(name, rng):
    """Real samples in two groups: the study's own if it is small, or else random ones."""
    adata = source(name)
    if name in ("geuvadis", "influenza_brain"):
        return planting.random_split(adata, 6, rng)
    adata = adata.copy()
    levels = adata.obs.pop({"airway": "dex", "mammary": "CellType"}[name])
    adata.obs["group"] = np.where(levels == levels.iloc[0], "a", "b")
    return adata


def by_gene(adata, values):
    """Values by human symbol, for the genes of a study; 0 for the others."""
    return adata.var["human"].map(values.groupby(level=0).mean()).astype(float).fillna(0).to_numpy()


@cache
def exon_lengths():
    lengths = np.log2(pd.read_csv(planting.folder("seqc_solid") / "genes.tsv.gz", sep="\t", index_col=0)["GeneLength"])
    return lengths - lengths.median()


@cache
def interferon_response():
    """The 200 largest rises in the blood of people ill with influenza."""
    flu = source("flu_challenge")
    hours = pd.to_numeric(flu.obs["Hours"].str.removeprefix("h"), errors="coerce")
    is_ill = flu.obs["Condition"].eq("sx") & hours.between(45, 95)
    change = flu.X[is_ill.to_numpy()].mean(axis=0) - flu.X[(hours == 0).to_numpy()].mean(axis=0)
    return pd.Series(change, flu.var["human"]).nlargest(200)


def chosen_samples(adata, where, rng):
    is_b = (adata.obs["group"] == "b").to_numpy()
    if where == "one group":
        return is_b
    picked = [rng.choice(np.flatnonzero(group), group.sum() // 2, replace=False) for group in (is_b, ~is_b)]
    return np.isin(np.arange(adata.n_obs), np.concatenate(picked)[: 1 if where == "one sample" else None])


def analysed(adata):
    adata = adata.copy()
    ep.pp.normalize(adata, group="group")
    ep.tl.pca(adata)
    study = Study.of(adata, Roles.of("group", None, None, None))
    measured = metrics.run(study)
    return adata, measured, explanation.run(study, study.pca(), measured, hidden.run(study))


def is_named(adata, planted, is_it):
    """In a finding, the line of a component that goes with what was planted, or the pathways of the comparison."""
    adata, measured, explained = analysed(adata)
    names, scores = explained.components.names, explained.components.scores
    close = [pc for pc in explained.leading if abs(np.corrcoef(planted, scores[:, names.index(pc)])[0, 1]) >= SAME]
    links = explained.table["name"][explained.table["pc"].isin(close)]
    findings = [f.evidence["metric"] for f in measured.findings if set(f.samples) <= set(adata.obs_names[planted])]
    if any(map(is_it, [*links, *findings])):
        return True
    if not (any(map(is_it, hallmark().sets)) and np.array_equal(planted, adata.obs["group"] == "b")):
        return False
    fit = ep.tl.ebayes(ep.tl.lm_fit(adata, "~ group"))
    table = pathways(fit, hypothesis(fit.model), [hallmark()])
    return any(map(is_it, table.index[table["Changed"] & (table["Direction"] == "Up")]))


def shift(effects, name, adata, planted, rng):
    return is_named(planting.plant(adata, planted, effects(adata), rng), planted, lambda found: name in found)


def foreign(tissue, adata, planted, rng):
    study, query = DONORS[tissue]
    donor = source(study)[source(study).obs.query(query).index]
    reads = by_gene(adata, pd.Series(donor.X.sum(axis=0), donor.var["human"]))
    share = FOREIGN_SHARE * reads.sum() / donor.X.sum() * (LIVER_COVERAGE if tissue == "liver" else 1)
    for sample in adata.obs_names[planted]:
        adata = planting.mix(adata, sample, reads, share, rng)
    return is_named(adata, planted, lambda found: found == f"{tissue.lower().replace(' ', '_')}_markers")


def random_sets(adata, rng):
    """Each Hallmark set's genes are exchanged for random ones among their 200 neighbours in expression."""
    adata = adata.copy()
    ep.pp.normalize(adata, group="group")
    order = np.argsort(adata.X.mean(axis=0))
    ids, symbols, sets = adata.var_names[order], adata.var["human"].to_numpy(dtype=object)[order], {}
    for name, members in hallmark().sets.items():
        places = np.flatnonzero(pd.Index(symbols).isin(members))
        sets[name] = ids[np.clip(places + rng.integers(-100, 101, len(places)), 0, len(ids) - 1)].tolist()
    tested = ep.tl.explain_components(adata, GeneSets("random", sets), all_tested=True).query("kind == 'gene set'")
    return tested.assign(significant=tested["adj_p_value"] < 0.05).groupby("pc")[["named", "significant"]].any()


def length_bias(slope, adata):
    return slope * by_gene(adata, exon_lengths())


def mitochondrial(adata):
    return np.log2(MITOCHONDRIAL_FOLD) * adata.var["human"].str.startswith("MT-").to_numpy(dtype=float, na_value=0)


def interferon(adata):
    return by_gene(adata, interferon_response())


HOSTS = ("airway", "geuvadis", "influenza_brain", "mammary")
#: By cause: how to plant and look for it, and the studies that can hold it. Only two have mitochondrial genes.
CAUSES = {
    **{
        f"length bias of {slope}": [
            (partial(shift, partial(length_bias, slope), "length_slope"), name) for name in HOSTS
        ]
        for slope in LENGTH_SLOPES
    },
    "mitochondrial shift": [(partial(shift, mitochondrial, "mitochondrial"), name) for name in ("airway", "mammary")],
    "interferon response": [(partial(shift, interferon, "INTERFERON"), name) for name in HOSTS],
    "foreign tissue": [
        (partial(foreign, tissue), name)
        for tissue, name in [
            ("brain", "airway"),
            ("B cells", "airway"),
            ("liver", "airway"),
            ("brain", "mammary"),
            ("lactating breast", "influenza_brain"),
            ("liver", "influenza_brain"),
        ]
    ],
}
#: Real samples have these of their own, so a choice of samples can be named for one with nothing planted.
CONTROLS = {
    f"control for {cause}": [(partial(shift, lambda adata: np.zeros(adata.n_vars), key), name) for name in HOSTS]
    for cause, key in {"length": "length_slope", "interferon": "INTERFERON"}.items()
}


def main(runs=24, seed=0, only=""):
    logging.getLogger("expr_pca").setLevel(logging.ERROR)
    rng = np.random.default_rng(seed)
    for cause, cases in (CONTROLS if only == "control" else CAUSES).items():
        if only not in cause:
            continue
        for where in ("half of each group", "one group", *(["one sample"] if cause == "foreign tissue" else [])):
            found = {}
            for run in range(runs):
                attempt, name = cases[run % len(cases)]
                adata = host(name, rng)
                found.setdefault(name, []).append(attempt(adata, chosen_samples(adata, where, rng), rng))
            by_host = ", ".join(f"{name} {sum(hits)}/{len(hits)}" for name, hits in found.items())
            print(f"{cause} in {where}: named in {sum(map(sum, found.values()))} of {runs} ({by_host})", flush=True)
    if only:
        return
    given = pd.concat([random_sets(host(HOSTS[run % len(HOSTS)], rng), rng) for run in range(runs)])
    print(f"random sets: {given['named'].sum()} of {len(given)} components are given one, and", end=" ")
    print(f"{given['significant'].sum()} have one with an adjusted p under 0.05")
    found = [analysed(host(HOSTS[1 + run % 2], rng))[1].findings for run in range(runs)]
    print(f"nothing planted, random groups: {sum(map(bool, found))} of {runs} runs have a finding on a measure")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:3]), *sys.argv[3:])
