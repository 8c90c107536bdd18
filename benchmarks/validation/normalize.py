"""The same real samples as counts, abundances and raw logs: `python -m benchmarks.validation.normalize`."""

import logging

import numpy as np

import expr_pca as ep
from benchmarks.validation.planting import folder
from expr_pca.core.normalize.levels import levels

NORMALISED = ("chemostat", "flu_challenge", "yeast_arrays")
COUNTS = "airway chd8 geuvadis influenza_brain mammary marioni pine seqc_illumina yeast48".split()


def read(name):
    return ep.read(folder(name) / "matrix.tsv.gz", folder(name) / "samples.csv")


def compare(title, adata, forms):
    print(f"\n| {title} | genes | up | down | median logFC |\n|---|---|---|---|---|")
    for name, x in forms.items():
        data = adata.copy()
        data.X = x
        ep.pp.normalize(data, design="~ side")
        table = ep.tl.top_table(ep.tl.ebayes(ep.tl.lm_fit(data, "~ side")))
        hits = table["logFC"][table["adj.P.Val"] < 0.05]
        print(f"| {name} | {len(table):,} | {sum(hits > 0):,} | {sum(hits < 0):,} | {table['logFC'].median():.3f} |")


def composition(rng):
    adata = read("mammary")
    adata = adata[(adata.obs["CellType"] == "luminal") & (adata.obs["Status"] != "pregnant")].copy()
    adata.obs["side"] = np.where(adata.obs["Status"] == "virgin", "a", "b")
    cpm = adata.X / adata.X.sum(axis=1, keepdims=True) * 1e6
    fpkm = cpm / rng.lognormal(0.7, 0.7, adata.n_vars)  # made-up lengths, in kilobases
    tpm = fpkm / fpkm.sum(axis=1, keepdims=True) * 1e6
    forms = {"counts": adata.X, "CPM": cpm, "FPKM": fpkm, "TPM": tpm, "log2(CPM + 1)": np.log2(cpm + 1)}
    compare("luminal cells, lactating against virgin", adata, forms)


def depth(rng):
    adata = read("yeast48")
    adata = adata[adata.obs["strain"] == "WT"].copy()
    is_thinned = rng.permutation(adata.n_obs) % 2 == 1
    adata.obs["side"] = np.where(is_thinned, "b", "a")
    counts = rng.binomial(adata.X.astype(int), np.where(is_thinned, 0.5, 1)[:, None]).astype(float)
    estimates = counts * rng.uniform(0.8, 1.2, counts.shape)
    forms = {"counts": counts, "log2(count + 1)": np.log2(counts + 1), "log2(estimate + 1)": np.log2(estimates + 1)}
    compare("wild-type yeast, one half at half depth", adata, forms)


def unevenness():
    print("\n| values | the SD of the samples' shifts, over that of the noise |\n|---|---|")
    studies = {name: read(name).X for name in NORMALISED}
    studies |= {"tissues": ep.datasets.tissues().X, "bladder": ep.datasets.bladder().X}
    studies |= {"log2 of kidney": np.log2(read("kidney").X)}
    studies |= {f"log2(count + 1) of {name}": np.log2(read(name).X + 1) for name in COUNTS}
    for name, x in studies.items():
        print(f"| {name} | {levels(x).unevenness:.2f} |")


if __name__ == "__main__":
    logging.getLogger("expr_pca").setLevel(logging.WARNING)
    composition(np.random.default_rng(0))
    depth(np.random.default_rng(0))
    unevenness()
