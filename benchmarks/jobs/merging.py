import numpy as np

import expr_pca as ep
from benchmarks.datasets import Shape
from benchmarks.harness import Job, R

CONTROLS, K = 1000, 3
#: metafor takes milliseconds a gene, so the study is small in genes.
FOR_METAFOR = (Shape(100, 5000),)
EACH_STUDY = """
    fits <- lapply(split(seq_len(ncol(x)), obs$batch), function(s) eBayes(lmFit(x[, s], model.matrix(~ obs$group[s]))))
    effects <- sapply(fits, function(fit) fit$coefficients[, 2])
    errors <- sapply(fits, function(fit) fit$stdev.unscaled[, 2] * sqrt(fit$s2.post))
    y <- sapply(seq_len(nrow(x)), function(g) {
      rma(effects[g, ], sei = errors[g, ], test = "adhoc", control = list(threshold = 1e-10, maxiter = 1000))$pval
    })
"""


def meta_analysis(study, timed):
    adata = study.adata()
    with timed:
        table = ep.tl.meta_analysis(adata, "~ group", study="batch")
    return table["P.Value"][adata.var_names]


def ruv(by_replicates):
    """Successive samples are replicates, in pairs. The result is centred, since ruv does not keep a gene's mean."""

    def run(study, timed):
        adata = study.adata()
        adata.obs["specimen"] = np.arange(adata.n_obs) // 2
        inputs = {"controls": np.arange(adata.n_vars) < CONTROLS, "replicates": "specimen" if by_replicates else None}
        with timed:
            ep.pp.remove_unwanted_variation(adata, K, keep="group", batch="batch", **inputs)
        return (adata.layers["corrected"] - adata.layers["corrected"].mean(axis=0)).T

    return run


def merge(study, timed):
    adata = study.adata()
    halves = {name: adata[start::2].copy() for start, name in enumerate("ab")}
    with timed:
        return ep.merge(halves).X


def agreement(study, timed):
    adata = study.adata()
    with timed:
        return ep.tl.batch_agreement(adata, "batch", phenotype="group").table["correlation"]


RUV_INPUTS = f"Y <- t(x); control <- seq_len(nrow(x)) <= {CONTROLS}; M <- factor((seq_len(ncol(x)) - 1) %/% 2)"
CENTRED = "t(scale(y, scale = FALSE))"
JOBS = [
    Job(
        "meta-analysis",
        meta_analysis,
        {"limma + metafor": R("metafor", EACH_STUDY, "y", "library(limma)")},
        target=100,
        shapes=FOR_METAFOR,
        wide=(),
    ),
    Job(
        "RUV by control genes",
        ruv(by_replicates=False),
        {"ruv": R("ruv", f"f <- RUV2(Y, obs$group, control, {K}); y <- Y - f$W %*% f$alpha", CENTRED, RUV_INPUTS)},
        target=4,
    ),
    Job(
        "RUV-III",
        ruv(by_replicates=True),
        {"ruv": R("ruv", f"y <- RUVIII(Y, M, control, {K})", CENTRED, RUV_INPUTS)},
        target=4,
    ),
    Job("merge two studies", merge),
    Job("agreement of batches", agreement),
]
