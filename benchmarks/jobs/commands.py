"""Whole processes, from a TSV file to the written results, beside the R script that a user would write."""

import sys

import pandas as pd

from benchmarks.datasets import USUAL_COUNTS, Shape
from benchmarks.harness import Job

WIDE = (Shape(6, 500), Shape(24, 60_000), Shape(100, 450_000))
READ = """
    suppressMessages({library(data.table); library(limma)}); setDTthreads(0); files <- commandArgs(TRUE)
    x <- as.matrix(fread(files[1]), rownames = 1)
    obs <- read.csv(files[2], row.names = 1, stringsAsFactors = TRUE)[colnames(x), ]
    save <- function(table, name = "") fwrite(
        as.data.table(table, keep.rownames = TRUE), paste0(files[3], name), sep = "\t")
"""
PC1 = "pc1 <- prcomp(t(x), rank. = 1)$x[, 1]; save(topTable(eBayes(lmFit(x, cbind(1, pc1))), 2, Inf))"
PCA = """
    p <- prcomp(t(x), rank. = 50); save(p$x); save(p$rotation, "v"); save(p$sdev, "sd")
    save(sweep(p$rotation, 2, p$sdev[1:ncol(p$x)], "*"), "scaled")
"""
VOOM = """
    suppressMessages(library(edgeR)); design <- model.matrix(~ group + batch, obs)
    y <- calcNormFactors(DGEList(x[filterByExpr(x, design), ]))
    v <- voom(y, design, span = min(1, 0.3 + 0.7 * (50 / nrow(y))^(1 / 3)))
    save(topTable(eBayes(lmFit(v, design)), 2, Inf))
"""
CORRECT = "save(removeBatchEffect(x, obs$batch, design = model.matrix(~ group, obs)))"

COMBAT = "save(sva::ComBat(x, obs$batch, model.matrix(~ group, obs)))"
#: What every command must import, as quickly as the commands do it.
FLOOR = "import gc, sys; gc.disable(); sys.modules.update(dask=None, xarray=None); import anndata; gc.freeze()"
BATCH = ["--batch", "batch", "--keep", "group"]


def magnitudes(path, column):
    """A written column without its signs, which are arbitrary for a component."""
    return pd.read_csv(path, sep="\t", index_col=0, usecols=[0, column]).sort_index().abs().to_numpy()


def ours(command, options, output, table, column):
    def run(study, timed):
        target = study.folder / output
        words = [command, study.tsv, "--samples", study.sheet, *options, "-o", target]
        timed.command(sys.executable, "-m", "expr_pca", *words)
        return magnitudes(target / table, column)

    return run


def script(code, column):
    def run(study, timed):
        (study.folder / "job.R").write_text(READ + code)
        timed.command("Rscript", study.folder / "job.R", study.tsv, study.sheet, study.folder / "r.tsv")
        return magnitudes(study.folder / "r.tsv", column)

    return {"R script": run}


def process(*words):
    def run(study, timed):
        timed.command(sys.executable, *(word.format(folder=study.folder) for word in words))
        return []

    return run


ONCE = {"shapes": [Shape(57, 2_000)], "wide": ()}
T, FIRST = 3, 1  # the columns compared: a gene table's t, and the first component or sample
JOBS = [
    Job("`expr-pca top`, PC1", ours("top", [], "top.tsv", "", T), script(PC1, T), target=(1, 2), wide=WIDE),
    Job(
        "`expr-pca qc` (beside that script)",
        ours("qc", ["--phenotype", "group", "--batch", "batch"], "qc", "top_genes_PC1.tsv", T),
        script(PC1, T),
        target=(1, 2),
        wide=WIDE,
    ),
    Job(
        "`expr-pca top`, counts",
        ours("top", ["--design", "~ group + batch", "--coef", "group", "--plain-voom"], "top.tsv", "", T),
        script(VOOM, T),
        shapes=USUAL_COUNTS,
        wide=WIDE[:2],
        counts=True,
        tolerance=1e-4,
    ),
    Job("`expr-pca pca`", ours("pca", [], "pca", "pc_scores.tsv", FIRST), script(PCA, FIRST), wide=WIDE),
    Job(
        "`expr-pca correct`",
        ours("correct", BATCH, "corrected.tsv", "", FIRST),
        script(CORRECT, FIRST),
        target=(1, 2.5),
        wide=WIDE,
    ),
    Job(
        "`expr-pca correct`, ComBat",
        ours("correct", [*BATCH, "--method", "combat"], "corrected.tsv", "", FIRST),
        script(COMBAT, FIRST),
        wide=(),
    ),
    Job("`expr-pca demo`", process("-m", "expr_pca", "demo", "-o", "{folder}/demo"), **ONCE),
    Job("`expr-pca --help`", process("-m", "expr_pca", "--help"), **ONCE),
    Job("floor: `import anndata`", process("-c", FLOOR), **ONCE),
]
