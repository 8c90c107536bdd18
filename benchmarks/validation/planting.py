"""Real studies, and effects and faults of known size planted in their samples.

Counts are only ever thinned or added up, so their noise stays that of the real libraries (Gerard 2020). Every function
takes and returns an AnnData of values as the study's file holds them, and leaves its input as it was.
"""

import os
from functools import cache
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

#: By study: the kind of its values, and the arguments that name its columns.
STUDIES = {
    "yeast48": ("counts", {"phenotype": "strain"}),
    "yeast_arrays": ("log", {"phenotype": "condition"}),
    "mammary": ("counts", {"phenotype": ["CellType", "Status"]}),
    "chd8": ("counts", {"phenotype": "Group", "batch": "SeqRun", "covariates": ["DPC", "Sex"]}),
    "airway": ("counts", {"phenotype": "dex", "block": "celltype"}),
    "influenza_brain": ("counts", {"phenotype": "time"}),
    "pine": ("counts", {"phenotype": "DNB_AUDPS_BV_group"}),
    "marioni": ("counts", {"phenotype": "Tissue"}),
    "seqc_illumina": ("counts", {"phenotype": "rna"}),
    "seqc_solid": ("counts", {"phenotype": "rna"}),
    "geuvadis": ("counts", {"phenotype": "group"}),
    "flu_challenge": ("log", {"phenotype": "Condition", "covariates": "Hours", "block": "Subject"}),
    "kidney": ("linear", {"phenotype": "disease"}),
    "chemostat": ("log", {"phenotype": "nutrient", "covariates": "rate"}),
}
#: As published by Schurch et al. 2016.
BAD_YEAST = (*(f"WT_rep{i}" for i in (21, 22, 25, 28, 34, 36)), *(f"Snf2_rep{i:02}" for i in (6, 13, 25, 35)))
#: Independent samples of one kind, by name: their study, and the query that picks them from its sheet.
POOLS = {
    "yeast_wt": ("yeast48", "strain == 'WT' and index not in @BAD_YEAST"),
    "yeast_snf2": ("yeast48", "strain != 'WT' and index not in @BAD_YEAST"),
    "geuvadis_female": ("geuvadis", "group == 'Female' and index != 'NA20804'"),
    "geuvadis_male": ("geuvadis", "group == 'Male' and index != 'NA20804'"),
    "pine_t2": ("pine", "index.str.startswith('T2')"),
    "pine_t3": ("pine", "index.str.startswith('T3')"),
}
#: A gene of a pool of counts has at least this mean; the rest would be filtered out, and only cost time.
_LEAST_MEAN_COUNT = 5


def folder(study):
    return Path(os.environ["EXPR_PCA_TEST_DATA"]).parent / "studies" / study


def roles(study):
    """The arguments of `ep.qc` or `tl.check_samples` that name a study's columns."""
    return dict(STUDIES[study][1])


def load(study, sheet="samples.csv"):
    """A study with its whole sheet. `uns["values"]` is "counts", "linear" or "log"."""
    matrix = _matrix(study)
    obs = pd.read_csv(folder(study) / sheet, index_col=0).loc[matrix.columns]
    var = pd.DataFrame(index=matrix.index.astype(str))
    return ad.AnnData(matrix.to_numpy(float).T.copy(), obs=obs, var=var, uns={"values": STUDIES[study][0]})


@cache
def _matrix(study):
    return pd.read_csv(folder(study) / "matrix.tsv.gz", sep="\t", index_col=0)


def pool(name, genes=None):
    """One of `POOLS`, with an empty sheet, and with about `genes` of its expressed genes if that is given."""
    study, query = POOLS[name]
    adata = load(study)
    adata = expressed(adata[adata.obs.query(query, engine="python").index], genes)
    adata.obs = adata.obs[[]]
    return adata


def expressed(adata, genes=None):
    """Without the genes of few counts; of the rest, `genes` evenly spaced ones if that is given."""
    kept = np.arange(adata.n_vars)
    if adata.uns["values"] == "counts":
        kept = np.flatnonzero(np.asarray(adata.X).mean(axis=0) >= _LEAST_MEAN_COUNT)
    if genes is not None and genes < len(kept):
        kept = kept[np.linspace(0, len(kept) - 1, genes).astype(int)]
    return adata[:, kept].copy()


def random_split(adata, size, rng, groups=("a", "b")):
    """`size` random samples for each group, as `obs["group"]`. They are named s1, s2, ..., so ids give nothing away."""
    chosen = adata[rng.choice(adata.n_obs, size * len(groups), replace=False)].copy()
    chosen.obs = pd.DataFrame({"group": np.repeat(groups, size)}, index=[f"s{i + 1}" for i in range(chosen.n_obs)])
    return chosen


def leaning_batch(size, first):
    """Which samples of a two-group split are in a batch that holds `first` of one group and the rest of the other."""
    return np.concatenate([np.arange(size) < first, np.arange(size) < size - first])


def random_effects(n_genes, share, sd, rng):
    """Log2 fold changes: normal with this SD for a random `share` of the genes, and exactly 0 for the rest."""
    effects = np.zeros(n_genes)
    changed = rng.choice(n_genes, round(share * n_genes), replace=False)
    effects[changed] = rng.normal(0, sd, len(changed))
    return effects


def plant(adata, scores, effects, rng):
    """Add `scores` (a mask or a number for each sample) × `effects` (log2, for each gene) to the expression."""
    shifts = np.outer(np.asarray(scores, float), effects)
    if adata.uns["values"] == "log":
        return _with_values(adata, adata.X + shifts)
    if adata.uns["values"] == "linear":
        return _with_values(adata, adata.X * 2**shifts)
    return _with_values(adata, thin(adata.X, 2 ** (shifts - shifts.max(axis=0)), rng))


def thin(counts, share, rng):
    """Keep each read with this probability. Estimated counts are rounded first."""
    return rng.binomial(np.rint(counts).astype(np.int64), share).astype(float)


def split_lanes(adata, lanes, rng, samples=None):
    """Deal the reads of each of `samples` (all by default) into equal lanes; `obs["library"]` says whose they are."""
    samples = set(adata.obs_names if samples is None else samples)
    rows, sources, names = [], [], []
    for name, counts in zip(adata.obs_names, adata.X, strict=True):
        if name in samples:
            rows += list(rng.multinomial(np.rint(counts).astype(np.int64), np.full(lanes, 1 / lanes)).T)
            names += [f"{name}_L{lane + 1}" for lane in range(lanes)]
            sources += [name] * lanes
        else:
            rows.append(counts)
            names.append(name)
            sources.append(name)
    obs = adata.obs.loc[sources].assign(library=sources).set_axis(names)
    return ad.AnnData(np.array(rows, float), obs=obs, var=adata.var.copy(), uns=dict(adata.uns))


def mix(adata, sample, source, fraction, rng):
    """Make `fraction` of a sample's RNA come from `source`: another sample's name, or a row of values.

    Reads taken from a sample of the study stay in it too, so the two share some noise; a row from outside shares none.
    """
    values, i = np.array(adata.X), adata.obs_names.get_loc(sample)
    own, other = values[i], values[adata.obs_names.get_loc(source)] if isinstance(source, str) else np.ravel(source)
    if adata.uns["values"] == "log":
        values[i] = np.log2((1 - fraction) * 2**own + fraction * 2**other)
    elif adata.uns["values"] == "linear":
        values[i] = (1 - fraction) * own + fraction * other * np.nansum(own) / np.nansum(other)
    else:
        reads = min(own.sum(), other.sum() / fraction)
        values[i] = thin(own, (1 - fraction) * reads / own.sum(), rng)
        values[i] += thin(other, min(fraction * reads / other.sum(), 1), rng)
    return _with_values(adata, values)


def exchange(adata, first, second):
    """Two samples, by name, take each other's values, as when two tubes are swapped."""
    values, rows = np.array(adata.X), adata.obs_names.get_indexer([first, second])
    values[rows] = values[rows[::-1]]
    return _with_values(adata, values)


def _with_values(adata, values):
    return ad.AnnData(values, obs=adata.obs.copy(), var=adata.var.copy(), uns=dict(adata.uns))
