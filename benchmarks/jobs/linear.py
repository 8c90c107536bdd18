from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import expr_pca as ep
from benchmarks.datasets import USUAL, USUAL_COUNTS, WIDE, WIDE_COUNTS, Shape
from benchmarks.harness import Job, R

#: The design is ~ group + batch, and the x1, x2, ... of a wide study.
R_DESIGN = "design <- model.matrix(~ ., obs[setdiff(names(obs), c('subject', 'age'))])"
WIDE_DESIGNS = (Shape(200, 12_000, batches=40), Shape(200, 12_000, covariates=55))


def formula(study):
    return "~ " + " + ".join(study.obs.columns.drop(["subject", "age"]))


def design(study):
    columns = pd.get_dummies(study.obs.drop(columns=["subject", "age"]), drop_first=True, dtype=float)
    return np.column_stack([np.ones(len(columns)), columns.pop("group_b"), columns])


def table(study, timed, column="t", lfc=0, **options):
    adata = study.adata()
    with timed:
        if study.counts:
            ep.pp.normalize(adata, group="group")
        top = ep.tl.top_table(ep.tl.ebayes(ep.tl.lm_fit(adata, formula(study)), **options), "group", lfc=lfc)
    return top.loc[adata.var_names, column]


def table_pylimma(study, timed, column="t", **options):
    import pylimma

    x, matrix = study.frame(), design(study)
    with timed:
        top = pylimma.top_table(pylimma.e_bayes(pylimma.lm_fit(x, matrix), **options), coef=1, number=len(x))
    return top.loc[x.index, column]


def table_limma(fit, column="t", top="topTable", packages="limma"):
    return R(packages, f"top <- {top}({fit}, 2, number = Inf)", f"top[rownames(fit), '{column}']", R_DESIGN)


def voom_pylimma(study, timed):
    import edgepython
    import pylimma

    x, matrix, group = study.frame().to_numpy(), design(study), study.obs["group"].to_numpy()
    with timed:
        x = x[edgepython.filter_by_expr(x, group=group, max_n_samples=len(group))]  # uncapped, as in edgeR 3
        v = pylimma.voom(x, matrix, lib_size=x.sum(axis=0) * edgepython.calc_norm_factors(x))
        fit = pylimma.e_bayes(pylimma.lm_fit(v["E"], matrix, weights=v["weights"]))
        pylimma.top_table(fit, coef=1, number=len(x))
    return fit["t"][:, 1]


def blocked(study, timed):
    """Ours fits the model too, which the peers are spared."""
    adata = study.adata()
    with timed:
        fit = ep.tl.lm_fit(adata, formula(study), block="subject", correlation="consensus")
    return [fit.correlation]


def blocked_pylimma(study, timed):
    import pylimma

    x, matrix, subjects = study.frame().to_numpy(), design(study), study.obs["subject"].to_numpy()
    with timed:
        return [pylimma.duplicate_correlation(x, matrix, block=subjects)["consensus_correlation"]]


def quality(study, timed):
    adata = study.adata()
    with timed:
        if study.counts:
            ep.pp.normalize(adata, group="group")
        return ep.tl.array_weights(adata, formula(study))


def quality_pylimma(study, timed):
    import pylimma

    x, matrix = study.frame().to_numpy(), design(study)
    with timed:
        return pylimma.array_weights(x, matrix)


def counted(study, timed):
    adata = study.adata()
    with timed:
        counts = ep.tl.count_significant(ep.tl.ebayes(ep.tl.lm_fit(adata, formula(study))))
    return counts[["down", "not_significant", "up"]]


def against_pc1(study, timed):
    """Ours adds the calibrated p-values, which the peer has not."""
    adata = study.adata()
    with timed:
        if study.counts:
            ep.pp.normalize(adata, group="group")
        ep.tl.pca(adata)
        top = ep.tl.top_table(ep.tl.ebayes(ep.tl.lm_fit(adata, "~ PC1")))
    return top.loc[adata.var_names, "t"].abs()


PC1 = "cbind(1, irlba({0}, 1, center = colMeans({0}), tol = 1e-9)$u)"
FIT = "eBayes(fit <- lmFit(x, design)"
DGE = "y <- calcNormFactors(DGEList(x[filterByExpr(x, group = obs$group), ]))"
SPAN = "span = min(1, 0.3 + 0.7 * (50 / nrow(y))^(1 / 3))"
JOBS = [
    Job(
        "fit, moderation, table",
        table,
        {"limma": table_limma(f"{FIT})"), "pylimma": table_pylimma},
        target=(10, 20),
        wide=WIDE + WIDE_DESIGNS,
    ),
    Job(  # The fold changes are compared: limma before 3.62 fits another prior when the df differ.
        "fit, moderation, table, missing values",
        partial(table, column="logFC"),
        {"limma": table_limma(f"{FIT})", "logFC"), "pylimma": partial(table_pylimma, column="log_fc")},
        target=10,
        shapes=[replace(shape, missing=0.02) for shape in USUAL],
        wide=[Shape(200, 12_000, missing=0.3), *(replace(shape, missing=0.02) for shape in WIDE_DESIGNS)],
    ),
    Job(
        "fit, robust trend moderation, table",
        partial(table, trend=True, robust=True),
        {
            "limma": table_limma(f"{FIT}, trend = TRUE, robust = TRUE)"),
            "pylimma": partial(table_pylimma, trend=True, robust=True),
        },
        tolerance=1e-3,
    ),
    Job(
        "fit, treat, table",
        partial(table, lfc=0.5),
        {"limma": table_limma("treat(fit <- lmFit(x, design), lfc = 0.5)", top="topTreat")},
    ),
    Job(
        "fit, moderation, counts of genes",
        counted,
        {"limma": R("limma", f"n <- summary(decideTests({FIT})))", "t(unclass(n))[-1, ]", R_DESIGN)},
    ),
    Job(
        "TMM, voom, fit, table",
        table,
        {
            "edgeR + limma": table_limma(
                f"eBayes({{{DGE}; fit <- lmFit(voom(y, design, {SPAN}), design)}})", packages="edgeR"
            ),
            "edgePython + pylimma": voom_pylimma,
        },
        target=25,
        shapes=USUAL_COUNTS,
        wide=(*WIDE_COUNTS, Shape(6, 60_000), *WIDE_DESIGNS),
        counts=True,
        tolerance=1e-3,
    ),
    Job(
        "PCA, genes against PC1",
        against_pc1,
        {
            "irlba + limma": R(
                "irlba limma",
                f"top <- topTable(eBayes(lmFit(x, {PC1.format('y')})), 2, Inf)",
                "abs(top[rownames(x), 't'])",
                "y <- t(x)",
            )
        },
        tolerance=1e-4,
    ),
    Job(
        "TMM, PCA, voom, genes against PC1",
        against_pc1,
        {
            "edgeR + irlba + limma": R(
                "edgeR irlba",
                f"""{DGE}; z <- t(cpm(y, log = TRUE)); design <- {PC1.format("z")}
                top <- topTable(eBayes(lmFit(voom(y, design, {SPAN}), design)), 2, Inf)""",
                "abs(top[rownames(y), 't'])",
            )
        },
        shapes=USUAL_COUNTS,
        wide=[Shape(6, 60_000), *WIDE_COUNTS[1:]],
        counts=True,
        tolerance=1e-3,
    ),
    Job(
        "duplicateCorrelation",
        blocked,
        {
            "limma": R("limma", "d <- duplicateCorrelation(x, design, block = obs$subject)", "d$consensus", R_DESIGN),
            "pylimma": blocked_pylimma,
        },
        target=30,
        shapes=[Shape(100, 20_000)],
        wide=[Shape(12, 500), Shape(24, 20_000, "F"), Shape(200, 2_000, batches=40), Shape(48, 5_000, missing=0.3)],
        tolerance=1e-3,
    ),
    Job(
        "array weights",
        quality,
        {"limma": R("limma", "w <- arrayWeights(x, design)", "w", R_DESIGN), "pylimma": quality_pylimma},
        target=5,
        shapes=USUAL[:1],
        wide=[*WIDE[:3], *WIDE_DESIGNS, Shape(48, 5_000, missing=0.3)],
        tolerance=1e-3,
    ),
    Job(
        "TMM, voom with quality weights",
        quality,
        {
            "edgeR + limma": R(
                "edgeR", f"{DGE}; v <- voomWithQualityWeights(y, design, {SPAN})", "v$targets$sample.weights", R_DESIGN
            )
        },
        shapes=[Shape(24, 20_000)],
        wide=[Shape(6, 500), *USUAL_COUNTS],
        counts=True,
        tolerance=1e-3,
    ),
]
