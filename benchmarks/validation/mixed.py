"""Mixed models on real genes: agreement with lmerTest, false discoveries and power.

Run `python -m benchmarks.validation.mixed [lmer] [null] [power] [zeros]`. The studies are beside $EXPR_PCA_TEST_DATA.
"""

import logging
import os
import sys
import warnings
from functools import cache
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import expr_pca as ep
from benchmarks.validation.lmer_cases import gaps, lmer, voom_lm_fit

N_LMER_GENES, N_GENES, N_NULL_RUNS, N_POWER_RUNS = 30, 1500, 200, 10


@cache
def real(name, **normalizing):
    folder = Path(os.environ["EXPR_PCA_TEST_DATA"]).parent / "studies" / name
    adata = ep.read(folder / "matrix.tsv.gz", folder / "samples.csv")
    ep.pp.normalize(adata, **normalizing)
    return adata


def some_genes(adata, n, rng):
    return adata[:, np.sort(rng.choice(adata.n_vars, n, replace=False))].copy()


def flu(n_genes, rng):
    """17 subjects at up to 15 times."""
    adata = some_genes(real("flu_challenge"), n_genes, rng)
    obs = adata.obs.astype(str)
    day = obs["Hours"].str[1:].astype(float) / 24
    columns = {"subject": obs["Subject"], "group": obs["Condition"], "visit": obs["Hours"], "day": day}
    return ad.AnnData(adata.X, pd.DataFrame(columns).assign(phase=np.where(day < 2, "early", "late")), adata.var)


def pine(n_genes, rng):
    """Counts of 48 trees, twice each."""
    adata = some_genes(real("pine"), n_genes, rng)
    columns = {"subject": "t" + adata.obs["genotype"].astype(str), "visit": adata.obs_names.str[:2]}
    adata.obs = pd.DataFrame(columns).assign(family=adata.obs["family"].astype(str))
    return adata


def simulated_counts(rng):
    """Six subjects twice each. The genes differ in depth, and in their variances between and within subjects."""
    subject = np.arange(12) // 2
    between, within = np.sqrt(0.06 * 5 / rng.chisquare(5, (2, N_GENES)))
    noise = between * rng.normal(size=(6, N_GENES))[subject] + within * rng.normal(size=(12, N_GENES))
    counts = rng.poisson(rng.uniform(0.5, 2, (12, 1)) * np.exp2(rng.normal(7, 2, N_GENES) + noise))
    adata = ad.AnnData(counts, pd.DataFrame({"subject": subject.astype(str)}).rename(index=str))
    ep.pp.normalize(adata)
    return adata


def visits(adata, rng, n_subjects, n_visits):
    """Some subjects, each with a number of its samples that is drawn from `n_visits`."""
    rows = adata.obs.groupby("subject", observed=True).indices
    chosen = rng.choice([name for name in rows if len(rows[name]) >= max(n_visits)], n_subjects, replace=False)
    kept = [np.sort(rng.choice(rows[name], rng.choice(n_visits), replace=False)) for name in chosen]
    return adata[np.concatenate(kept)].copy()


def against_lmer():
    rng = np.random.default_rng(0)
    whole = flu(N_LMER_GENES, rng)
    gappy = visits(whole, rng, 16, [1, 2, 3, 12])
    gappy.X[rng.random(gappy.shape) < 0.1] = np.nan
    for name, adata, formula in [
        ("flu", whole, "~ group + day + (1 | subject)"),
        ("flu", whole, "~ group + (1 | subject) + (1 | visit)"),
        ("flu", whole, "~ group + phase + (1 | subject/phase)"),
        ("flu", whole, "~ group * day + (day | subject)"),
        ("flu", whole, "~ group + day + (day || subject) + (1 | visit)"),
        ("flu, unbalanced, gaps", gappy, "~ group + day + (1 | subject)"),
        ("flu, unbalanced, gaps", gappy, "~ group + (1 | subject) + (1 | visit)"),
        ("pine, voom", pine(N_LMER_GENES, rng), "~ visit + (1 | family/subject)"),
    ]:
        fit = ep.tl.lm_fit(adata, formula, weights="voom" if "counts" in adata.layers else None)
        found = gaps(fit, lmer(fit, adata.obs))
        print(f"{name:22} {formula:48}", "  ".join(f"{key} {gap:.2g}" for key, gap in found.items()), flush=True)


def adjusted(adata, formula, coef="label", **options):
    table = ep.tl.top_table(ep.tl.ebayes(ep.tl.lm_fit(adata, formula, **options)), coef)
    return table.loc[adata.var_names, "adj.P.Val"].to_numpy()


def subject_means(adata):
    means = adata.to_df().groupby(adata.obs["subject"].to_numpy()).mean()
    obs = adata.obs.groupby("subject", observed=True).first().loc[means.index]
    fit = ep.tl.lm_fit(ad.AnnData(means, obs), "~ label")
    table = ep.tl.top_table(ep.tl.ebayes(fit, trend="counts" in adata.layers))
    return table.loc[adata.var_names, "adj.P.Val"].to_numpy()


def label_subjects(adata, rng):
    codes, subjects = pd.factorize(adata.obs["subject"])
    adata.obs["label"] = np.array(["a", "b"])[rng.permutation(len(subjects)) % 2][codes]
    return adata


def label_samples(adata, rng):
    """Half of each subject's samples get each label."""
    shuffled = adata.obs.sample(frac=1, random_state=rng)
    adata.obs["label"] = (shuffled.groupby("subject", observed=True).cumcount() % 2).map({0: "a", 1: "b"})
    return adata


def designs(rng):
    """Each design's name, and a function that draws a study of it."""
    arrays, counts = flu(N_GENES, rng), pine(N_GENES, rng)
    return {
        "flu, all samples": arrays.copy,
        "flu, 6 subjects × 2": lambda: visits(arrays, rng, 6, [2]),
        "flu, 12 subjects × 1 to 10": lambda: visits(arrays, rng, 12, [1, 2, 3, 5, 10]),
        "pine counts, 12 subjects × 2": lambda: visits(counts, rng, 12, [2]),
        "simulated counts, 6 × 2": lambda: simulated_counts(rng),
    }


def null():
    rng = np.random.default_rng(0)
    print(f"Of {N_NULL_RUNS} runs with random subject labels, those with any gene at 5% FDR: mixed, subject means")
    for name, draw in designs(rng).items():
        found = np.zeros(2, dtype=int)
        for _ in range(N_NULL_RUNS):
            adata = label_subjects(draw(), rng)
            found += [(p < 0.05).any() for p in (adjusted(adata, "~ label + (1 | subject)"), subject_means(adata))]
        print(f"  {name:30}", *found, flush=True)


def plant(adata, rng, size):
    """Change a tenth of the genes in the samples labelled b, by about `size`. Counts are thinned."""
    true = np.arange(adata.n_vars) % 10 == 0
    effect = np.outer(adata.obs["label"] == "b", true * rng.normal(0, size, adata.n_vars))
    if "counts" not in adata.layers:
        adata.X = adata.X + effect
        return adata, true
    kept = np.exp2(effect - effect.max(axis=0))
    thinned = ad.AnnData(rng.binomial(np.rint(adata.layers["counts"]).astype(int), kept), adata.obs, adata.var)
    ep.pp.normalize(thinned)
    return thinned, adata.var_names.get_indexer(thinned.var_names) % 10 == 0


def power():
    rng = np.random.default_rng(1)
    print("Share of planted genes found at 5% FDR (and of the hits that are false): mixed, then its peer")
    for name, draw in designs(rng).items():
        for kind, label, peer in [
            ("between subjects; subject means", label_subjects, subject_means),
            ("within subjects; fixed subjects", label_samples, lambda adata: adjusted(adata, "~ subject + label")),
        ]:
            runs = []
            for _ in range(N_POWER_RUNS):
                adata = label(draw(), rng)
                adata, true = plant(adata, rng, (8 if "counts" in adata.layers else 4) / np.sqrt(adata.n_obs))
                hits = [p < 0.05 for p in (adjusted(adata, "~ label + (1 | subject)"), peer(adata))]
                runs.append([(hit[true].mean(), hit[~true].sum() / max(hit.sum(), 1)) for hit in hits])
            print(f"  {name:30} {kind}", *(f"{a:.1%} ({b:.1%})" for a, b in np.mean(runs, axis=0)), flush=True)


def zeros():
    """Against edgeR's voomLmFit."""
    for name, formula in [("mammary", "~ CellType * Status"), ("airway", "~ dex + celltype")]:
        adata = real(name, design=formula)
        fit, plain = (ep.tl.lm_fit(adata, formula, weights=weights) for weights in ("auto", "voom"))
        theirs = voom_lm_fit(adata, fit.design)
        lost = theirs["df"] < theirs["df"].max()
        t, plain_t = (ep.tl.top_table(ep.tl.ebayes(one), fit.design.columns[1])["t"] for one in (fit, plain))
        print(
            f"{name}: {lost.sum()} genes lose df, and {(fit.df_residual != theirs['df']).sum()} get other df than R's;",
            f"logFC within {(fit.coefficients.iloc[:, 1] - theirs['logFC']).abs().max():.1e},",
            f"sigma within {(fit.sigma / theirs['sigma'] - 1).abs().max():.1e}. In those genes t is a median",
            f"{(t / theirs['t'])[lost].median():.3f} times R's",
            f"(plain voom: {(plain_t / theirs['t'])[lost].median():.2f})",
        )


if __name__ == "__main__":
    logging.getLogger("expr_pca").setLevel(logging.WARNING)
    parts = {"lmer": against_lmer, "null": null, "power": power, "zeros": zeros}
    with warnings.catch_warnings(action="ignore", category=ep.StudyWarning):
        for part in sys.argv[1:] or parts:
            parts[part]()
