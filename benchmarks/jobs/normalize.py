import expr_pca as ep
from benchmarks.datasets import USUAL_COUNTS, WIDE_COUNTS
from benchmarks.harness import Job, R


def counts(study, timed):
    adata = study.adata()
    with timed:
        ep.pp.normalize(adata, group="group")
    return adata.X.T


def counts_edgepython(study, timed):
    import edgepython

    x, group = study.frame().to_numpy(), study.obs["group"].to_numpy()
    with timed:
        keep = edgepython.filter_by_expr(x, group=group, max_n_samples=len(group))  # uncapped, as in edgeR 3
        y = edgepython.calc_norm_factors(edgepython.make_dgelist(x[keep]))
        return edgepython.cpm(y, log=True)


def abundances(study, timed):
    adata = study.adata()
    adata.X = adata.X / adata.X.sum(axis=1).reshape(-1, 1) * 1e6
    with timed:
        ep.pp.normalize(adata, group="group")
    return adata.X.T


def quantile(study, timed):
    adata = study.adata()
    with timed:
        ep.pp.normalize(adata, quantile=True)
    return adata.X.T


def quantile_pylimma(study, timed):
    import pylimma

    x = study.frame().to_numpy()
    with timed:
        return pylimma.normalize_quantiles(x)


JOBS = [
    Job(
        "filter, TMM, log-CPM",
        counts,
        {
            "edgeR": R(
                "edgeR",
                "y <- cpm(calcNormFactors(DGEList(x[filterByExpr(x, group = obs$group), ])), log = TRUE)",
                "y",
            ),
            "edgePython": counts_edgepython,
        },
        shapes=USUAL_COUNTS,
        wide=WIDE_COUNTS,
        counts=True,
        tolerance=1e-4,
    ),
    Job(
        "CPM: filter, TMM, log",
        abundances,
        {
            "edgeR": R(
                "edgeR",
                "v <- cpm(x); n <- min(table(obs$group)); v <- v[rowSums(v > 0.1) >= min(n, 3 + 0.7 * n) - 1e-9, ]; "
                "s <- colSums(v) * calcNormFactors(v); y <- log2(t(t(v) / s * exp(mean(log(s)))) + 1)",
                "y",
            )
        },
        shapes=USUAL_COUNTS,
        wide=WIDE_COUNTS[:2],
        counts=True,
        tolerance=1e-3,
    ),
    Job(
        "quantile normalisation",
        quantile,
        {"limma": R("limma", "y <- normalizeQuantiles(x)", "y"), "pylimma": quantile_pylimma},
        target=4,
        tolerance=1e-5,
    ),
]
