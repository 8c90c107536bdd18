"""No package offers these steps, so each peer is the plain R that an analyst would write for it."""

import numpy as np

import expr_pca as ep
from benchmarks.datasets import WIDE, Shape
from benchmarks.harness import Job, R

#: Residuals of genes × samples `x`, by two matrix products.
LEFT = "left <- function(formula) { q <- qr.Q(qr(model.matrix(formula, obs))); x - (x %*% q) %*% t(q) }"
#: The test of one column with up to 999 permutations within groups, given residuals `r` and their scaled Gram matrix.
TEST = """
    test <- function(column, r, gram) {
        design <- qr(model.matrix(~ obs$group + obs[[column]]))
        q <- qr.Q(design)[, 3:design$rank, drop = FALSE]
        statistic <- function(q) sum(q * (gram %*% q))
        shuffled <- function() ave(seq_len(nrow(q)), obs$group, FUN = sample)
        hits <- replicate(999, statistic(q[shuffled(), , drop = FALSE])) >= statistic(q)
        ss <- sum((r %*% q)^2)
        excess <- ss - ncol(q) * (sum(r^2) - ss) / (nrow(q) - design$rank)
        c(share = max(excess / sum((x - rowMeans(x))^2), 0), p = (sum(hits) + 1) / 1000)
    }
"""
GRAM = "r <- left(~ group); gram <- crossprod(r / sqrt(rowSums(r^2)))"


def with_pca(study):
    adata = study.adata()
    ep.tl.pca(adata, min(10, adata.n_obs - 1))
    return adata


def batch_test(study, timed):
    adata = with_pca(study)
    with timed:
        result = ep.tl.batch_test(adata, "batch", phenotype="group")
    return np.append(result.variance_share, result.genes["F"])


def association(study, timed):
    adata = with_pca(study)
    with timed:
        table = ep.tl.pc_association(adata, ["group", "batch", "age"], n_pcs=5)
    return table["r2"].to_numpy()


def shares(study, timed):
    adata = study.adata()
    with timed:
        result = ep.tl.variance_shares(adata, ["group", "batch"])
    return result.genes.to_numpy()


def suspects(study, timed):
    adata = study.adata()
    del adata.obs["subject"]
    with timed:
        table = ep.tl.rank_suspects(adata, phenotype="group").table
    return table.loc[["batch", "age"], "variance_share"].to_numpy()


def audit(study, timed):
    adata = study.adata()
    with timed:
        result = ep.tl.audit_design(adata, "batch", phenotype="group")
    return np.array([result.variance_inflation])


def several_batches(study, timed):
    adata = with_pca(study)
    adata.obs["lane"] = np.arange(adata.n_obs) // 2 % 3
    with timed:
        results = ep.tl.batch_tests(adata, ["batch", "lane"], phenotype="group")
    return [result.variance_share for result in results.values()]


def qc(study, timed):
    adata = study.adata()
    with timed:
        return ep.qc(adata, phenotype="group", batch="batch").variance_ratio


OTHERS = (*WIDE, Shape(200, 12_000, batches=40))
JOBS = [
    Job(
        "batch test",
        batch_test,
        {
            "R, limma": R(
                "limma",
                f"""{GRAM}; verdict <- test("batch", r, gram)
                design <- model.matrix(~ group + batch, obs)
                genes <- topTable(eBayes(lmFit(x, design)[, -(1:2)]), number = Inf, sort.by = "none")""",
                'c(verdict["share"], if (is.null(genes$F)) genes$t^2 else genes$F)',
                setup=f"{LEFT}\n{TEST}",
            )
        },
        wide=OTHERS,
    ),
    Job(
        "PC association",
        association,
        {
            "R": R(
                "stats",
                'r2 <- apply(scores, 2, function(pc) sapply(obs[c("group", "batch", "age")],'
                " function(column) summary(lm(pc ~ column))$r.squared))",
                "as.vector(r2)",
                setup="scores <- eigen(crossprod(x - rowMeans(x)), symmetric = TRUE)$vectors[, 1:5]",
            )
        },
        wide=(),
    ),
    Job(
        "variance shares",
        shares,
        {
            "R": R(
                "stats",
                """rss <- sapply(c(~ group + batch, ~ batch, ~ group, ~ 1), function(f) rowSums(left(f)^2))
                df <- c(1, nlevels(obs$batch) - 1)
                chance <- outer(rss[, 1] / (ncol(x) - 1 - sum(df)), df)
                shares <- pmax((rss[, 2:3] - rss[, 1] - chance) / rss[, 4], 0)""",
                "shares",
                setup=LEFT,
            )
        },
        wide=OTHERS,
    ),
    Job(
        "rank suspects",
        suspects,
        {
            "R": R(
                "stats",
                f'{GRAM}; ranked <- sapply(c("batch", "age"), test, r, gram)',
                'ranked["share", ]',
                setup=f"{LEFT}\n{TEST}",
            )
        },
        wide=OTHERS,
    ),
    Job("design audit", audit, wide=()),
    Job("two batch columns", several_batches, wide=()),
    Job("`ep.qc`", qc, wide=(*OTHERS, Shape(100, 10_000, missing=0.3))),
]
