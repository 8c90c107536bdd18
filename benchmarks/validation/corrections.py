"""The corrections and SVA against R, on whole real data sets.

The bladder arrays come from R's bladderbatch; the pasilla and Law counts from the folder EXPR_PCA_TEST_DATA names.
"""

import logging
import os
import tempfile
from pathlib import Path

import numpy as np

import expr_pca as ep
from benchmarks.datasets import bladder_full, run_r


def in_r(adata, phenotype, batch, code):
    """The matrix that R code makes of `x` (genes × samples), `group`, `batch` and `mod`, transposed."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.asarray(adata.X, dtype=float).tofile(folder / "x.bin")
        adata.obs[[phenotype, batch]].to_csv(folder / "obs.csv", index=False)
        run_r(f"""
            suppressMessages({{library(limma); library(sva)}}); setwd("{folder.as_posix()}")
            obs <- read.csv("obs.csv"); group <- factor(obs[[1]]); batch <- factor(obs[[2]])
            mod <- model.matrix(~ group)
            x <- matrix(readBin("x.bin", "double", {adata.X.size}), ncol = nrow(obs)); x[is.na(x)] <- NA
            writeBin(as.double({code}), "y.bin")
        """)
        return np.fromfile(folder / "y.bin").reshape(adata.n_obs, -1)


def log_scale(adata):
    gaps = adata.copy()
    gaps.X[np.arange(adata.n_vars) % adata.n_obs, np.arange(adata.n_vars)] = np.nan
    cases = [
        (adata, ep.pp.remove_batch_effect, {}, "removeBatchEffect(x, batch, design = mod)"),
        (gaps, ep.pp.remove_batch_effect, {}, "removeBatchEffect(x, batch, design = mod)"),
        (adata, ep.pp.combat, {}, "ComBat(x, batch, mod)"),
        (gaps, ep.pp.combat, {}, "ComBat(x, batch, mod)"),
        (adata, ep.pp.combat, {"reference": 2}, "ComBat(x, batch, mod, ref.batch = 2)"),
        (adata, ep.pp.combat, {"mean_only": True}, "ComBat(x, batch, mod, mean.only = TRUE)"),
    ]
    for data, correct, options, code in cases:
        ours = correct(data, "batch", keep="cancer", copy=True, **options).layers["corrected"]
        difference = np.nanmax(np.abs(ours - in_r(data, "cancer", "batch", code)))
        print(f"bladder{', one value of each gene missing' * (data is gaps)}, {code}: within {difference:.1e}")


def surrogates(adata):
    ours = ep.tl.sva(adata, "~ cancer").variables.to_numpy()
    theirs = in_r(adata, "cancer", "batch", "t(sva(x, mod, mod[, 1], n.sv = num.sv(x, mod, seed = 1))$sv)")
    least = min(abs(np.corrcoef(a, b)[0, 1]) for a, b in zip(ours.T, theirs.T, strict=False))
    print(f"bladder, sva: {ours.shape[1]} variables (R: {theirs.shape[1]}), least correlation {least:.6f}")


def counts(name, adata, phenotype, batch):
    ep.pp.combat_seq(adata, batch, keep=phenotype)
    theirs = in_r(adata, phenotype, batch, "ComBat_seq(x, batch, group)")
    close = np.abs(adata.layers["corrected"] - theirs) <= np.maximum(1, 0.02 * theirs)
    print(
        f"{name}, ComBat_seq: {close.mean():.2%} within 1 count or 2% ({close[adata.X > 1].mean():.2%} of counts > 1)"
    )


def main():
    logging.getLogger("expr_pca").setLevel(logging.WARNING)
    bladder = bladder_full()
    log_scale(bladder)
    surrogates(bladder)
    folder = Path(os.environ["EXPR_PCA_TEST_DATA"]) / "batch_datasets"
    pasilla = ep.read(folder / "pasilla/pasilla_gene_counts.tsv", folder / "pasilla/pasilla_sample_annotation.csv")
    counts("pasilla", pasilla, "condition", "type")
    counts("Law", ep.read(folder / "law_GSE63310/counts.csv", folder / "law_GSE63310/samples.csv"), "group", "lane")


if __name__ == "__main__":
    main()
