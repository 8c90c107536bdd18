"""No package does these jobs, so each stands beside the first step that an R user would take by hand."""

import numpy as np

import expr_pca as ep
from benchmarks.datasets import USUAL, USUAL_COUNTS, WIDE, WIDE_COUNTS
from benchmarks.harness import Job, R


def check(study, timed):
    adata = study.adata()
    with timed:
        result = ep.tl.check_samples(adata, phenotype="group", batch="batch", block="subject")
    return result.table["nearest_distance"].to_numpy()


def summed(study, timed):
    adata = study.adata()
    with timed:
        result = ep.pp.sum_replicates(adata, "subject")
    return result.X.T


def hidden(study, timed):
    adata = study.adata()
    adata.obs = adata.obs[["group"]]
    with timed:
        result = ep.tl.hidden_factors(adata, phenotype="group")
    return result.table["variance_share"].to_numpy()[:1]


def largest_share(ours, theirs):
    """Nothing is returned where no component is above the noise."""
    return float(np.abs(np.ravel(ours) - np.ravel(theirs)).max(initial=0))


JOBS = [
    Job(
        "sample checks",
        check,
        {
            "R, dist and prcomp": R(
                "stats",
                "d <- as.matrix(dist(t(x))); p <- prcomp(t(x), rank. = 10)",
                "apply(d + diag(Inf, ncol(x)), 1, min) / sqrt(nrow(x))",
            )
        },
        shapes=USUAL[:1],  # dist takes minutes at a thousand samples
        wide=[shape for shape in WIDE if shape.samples <= 200],
    ),
    Job(
        "summing replicates",
        summed,
        {"edgeR": R("edgeR", "y <- sumTechReps(x, obs$subject)", "y")},
        shapes=USUAL_COUNTS,
        wide=WIDE_COUNTS,
        counts=True,
    ),
    Job(
        "hidden factors",
        hidden,
        {
            "R, prcomp of residuals": R(
                "limma",
                "p <- prcomp(t(removeBatchEffect(x, obs$group)), rank. = 10)",
                "p$sdev[1]^2 / sum(apply(x, 1, var))",
            )
        },
        compare=largest_share,
        tolerance=1e-3,
    ),
]
