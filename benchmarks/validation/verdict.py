"""The judgement of `qc`, end to end, on real samples with effects planted in them.

python -m benchmarks.validation.verdict [--runs 30] [--seed 5000] [quiet] [batch] [lanes] [subjects] [dense] [studies]

The thresholds were set on seeds under 1,000.
"""

import argparse
import logging
import warnings
from collections import Counter
from functools import cache
from itertools import cycle, islice

import numpy as np
import pandas as pd

import expr_pca as ep
from benchmarks.validation import planting
from expr_pca.checks.model.check import PLAIN_COLUMN

#: Enough for stable variance priors; more only cost time.
GENES = 3000
#: The share of the genes and the SD of their log2 fold changes.
TRUE_EFFECT, DENSE_EFFECT = (0.05, 1.2), (0.5, 1.2)
BATCHES = {"moderate": (0.3, 0.5), "strong": (0.3, 1.0)}
#: Where the subjects can be told from; the study and its subject column; the subjects, and the samples of each.
RECURRING = (
    ("a column", "flu_challenge", "Subject", 17, 15),
    ("the ids", "flu_challenge", "Subject", 12, 4),
    ("the data alone", "flu_challenge", "Subject", 17, 15),
    ("the data alone", "flu_challenge", "Subject", 12, 4),
    ("the data alone", "pine", "genotype", 24, 2),
)


@cache
def pool(name):
    return planting.pool(name, GENES)


@cache
def study(name):
    return planting.expressed(planting.load(name), GENES)


def splits(size, runs, rng):
    """Random splits of each pool in turn."""
    for name in islice(cycle(planting.POOLS), runs):
        yield planting.random_split(pool(name), size, rng)


def qc(adata, **options):
    values = adata.uns["values"]
    return ep.qc(adata, **({"phenotype": "group"} | options), values=values, gene_sets="none", correction="none")


def hits(result, column="adj.P.Val"):
    return hits_of(next(iter(result.top.values())).table, column)


def hits_of(table, column="adj.P.Val"):
    return set(table.index[table.get(column, table["adj.P.Val"]) < 0.05])


def warnings_of(result):
    return {finding.kind for finding in result.findings if finding.severity in ("warning", "critical")}


def with_effect(adata, scores, effect, rng):
    """The study with an effect planted, and the genes that have it."""
    effects = planting.random_effects(adata.n_vars, *effect, rng)
    return planting.plant(adata, scores, effects, rng), set(adata.var_names[effects != 0])


def quiet(runs, rng):
    print("Random splits of one group that get a warning")
    for size in (3, 4, 6, 12):
        for effect in ((0, 0), TRUE_EFFECT):
            planted = (with_effect(a, a.obs["group"] == "b", effect, rng)[0] for a in splits(size, runs, rng))
            warned = [warnings_of(qc(adata)) for adata in planted]
            kinds = dict(Counter(kind for kinds in warned for kind in kinds))
            print(f"  {size} a side, {effect[0]:.0%} true genes: {np.mean([bool(w) for w in warned]):.0%} {kinds}")


def batch(runs, rng):
    print("A hidden batch: false genes (plain, chosen, batch known); power against knowing it; called mislabelling")
    for size, first, strength in ((12, 10, "moderate"), (12, 10, "strong"), (12, 9, "strong"), (6, 5, "strong")):
        rows = []
        for adata in splits(size, runs, rng):
            in_batch = planting.leaning_batch(size, first)
            adata, true = with_effect(adata, adata.obs["group"] == "b", TRUE_EFFECT, rng)
            adata, _ = with_effect(adata, in_batch, BATCHES[strength], rng)
            result = qc(adata)
            adata.obs["batch"] = np.where(in_batch, "x", "y")
            known = ep.top(adata, design="~ group + batch", coef="group", values=adata.uns["values"])
            tables = hits(result, PLAIN_COLUMN), hits(result), hits_of(known.table)
            false = [len(genes - true) / max(len(genes), 1) for genes in tables]
            mislabelled = any(finding.kind in ("possible_swap", "mixture") for finding in result.findings)
            rows.append((*false, len(tables[1] & true), len(tables[2] & true), mislabelled))
        plain, chosen, known, found, findable, swaps = np.mean(rows, axis=0)
        print(
            f"  {first}:{size - first}, {strength}: {plain:.0%}, {chosen:.0%}, {known:.0%}; {found / findable:.0%}; "
            f"{swaps:.0%}"
        )


def null_hits(title, results):
    plain, chosen = np.mean([(bool(hits(r, PLAIN_COLUMN)), bool(hits(r))) for r in results], axis=0)
    print(f"  {title}: {plain:.0%} plain, {chosen:.0%} chosen")


def lanes(runs, rng):
    print("Null runs with hits, when lanes are given as samples")
    for size, n_lanes in ((3, 4), (6, 2)):
        studies = [planting.split_lanes(adata, n_lanes, rng) for adata in splits(size, runs, rng)]
        null_hits(f"{size} a side, {n_lanes} lanes", (qc(anonymous(adata, ["group"])) for adata in studies))


def anonymous(adata, columns, ids=None):
    """With only some columns of the sheet, and with ids that say nothing unless others are given."""
    adata = adata.copy()
    adata.obs = adata.obs[columns].set_axis(ids or [f"s{i + 1}" for i in range(adata.n_obs)])
    return adata


def relabelled(name, subject, n_subjects, n_times, rng):
    """Some subjects, each at the same few times, in two random groups."""
    adata = study(name)
    chosen = rng.choice(adata.obs[subject].unique(), n_subjects, replace=False)
    kept = adata.obs[subject].isin(chosen)
    if "Hours" in adata.obs:
        kept &= adata.obs["Hours"].isin(rng.choice(adata.obs["Hours"].unique(), n_times, replace=False))
    adata = adata[kept.to_numpy()].copy()
    adata.obs["group"] = np.where(adata.obs[subject].isin(chosen[: n_subjects // 2]), "a", "b")
    adata.obs["V1"] = "u" + pd.Series(pd.factorize(adata.obs[subject])[0], adata.obs_names).astype(str)
    return adata


def subjects(runs, rng):
    print("Null runs with hits, when subjects recur and are not named as the block")
    for place, *layout in RECURRING:
        results = (qc(told_in(place, relabelled(*layout, rng))) for _ in range(runs))
        null_hits(f"{layout[0]}, {layout[2]} × {layout[3]}, in {place}", results)


def told_in(place, adata):
    ids = [f"{subject}-{i}" for i, subject in enumerate(adata.obs["V1"])] if place == "the ids" else None
    return anonymous(adata, ["group", "V1"] if place == "a column" else ["group"], ids)


def dense(runs, rng):
    print("Genes kept where the effect is dense and real")
    for name in ("kidney", "yeast48", "airway"):
        result = qc(planting.load(name), phenotype=planting.roles(name)["phenotype"])
        plain = hits(result, PLAIN_COLUMN)
        print(f"  {name}: {len(plain & hits(result)) / len(plain):.0%} of {len(plain):,}; {result.model.formula}")
    for size in (6, 12):
        kept = []
        for adata in splits(size, runs, rng):
            strength = (adata.obs["group"] == "b") * rng.normal(1, 0.35, adata.n_obs)
            result = qc(with_effect(adata, strength, DENSE_EFFECT, rng)[0])
            kept.append(len(hits(result, PLAIN_COLUMN) & hits(result)) / max(len(hits(result, PLAIN_COLUMN)), 1))
        print(f"  planted, of varying strength, {size} a side: {np.mean(kept):.0%}, at least {min(kept):.0%}")


def studies(runs, rng):
    for name in planting.STUDIES:
        result = ep.qc(planting.load(name), **planting.roles(name))
        print(f"{name}: [{result.severity}] {result.verdict.message}")


def main():
    parts = {part.__name__: part for part in (quiet, batch, lanes, subjects, dense, studies)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--seed", type=int, default=5000)
    options = parser.parse_args()
    logging.getLogger("expr_pca").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", ep.StudyWarning)
    for name in options.parts:
        parts[name](options.runs, np.random.default_rng(options.seed))


if __name__ == "__main__":
    main()
