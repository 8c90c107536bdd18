"""The analyses on which we are compared with limma: R's code beside our call.

R's code sees `x` (genes × samples; filtered counts for the count cases), `w` (weights), and `obs` with the factors
`group`, `batch` and `subject` and the number `age`. It ends with a table in the order of the genes.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import expr_pca as ep

R_PRELUDE = """
suppressMessages(library(edgeR))
design <- model.matrix(~ group + batch, obs)
simple <- model.matrix(~ group, obs)
table_of <- function(fit, coef = 2, ..., confint = FALSE)
    topTable(eBayes(fit, ...), coef, number = Inf, sort.by = "none", confint = confint)
span <- min(1, 0.3 + 0.7 * (50 / nrow(x))^(1 / 3))
counts <- function() calcNormFactors(DGEList(x))
"""


@dataclass(frozen=True)
class Case:
    r: str
    #: The largest difference allowed in t or F: relative above 1, absolute below.
    tolerance: float
    formula: str = "~ group + batch"
    fit: dict = field(default_factory=dict)
    ebayes: dict = field(default_factory=dict)
    table: dict = field(default_factory=dict)
    #: By default the design's second column is tested.
    coef: str | None = None

    def run(self, adata):
        """Our table in the order of the genes, with the correlation beside it if there is one."""
        fit = ep.tl.ebayes(ep.tl.lm_fit(adata, self.formula, **self.fit), **self.ebayes)
        table = ep.tl.top_table(fit, self.coef or fit.design.columns[1], **self.table).loc[adata.var_names]
        return table if fit.correlation is None else table.assign(correlation=fit.correlation)


def _blocked(data):
    return (
        f"rho <- duplicateCorrelation({data}, simple, block = obs$subject)$consensus;"
        f"cbind(table_of(lmFit({data}, simple, block = obs$subject, correlation = rho)), correlation = rho)"
    )


_BLOCK = {"block": "subject", "correlation": "consensus"}
ARRAY_CASES = {
    "plain": Case("table_of(lmFit(x, design), confint = TRUE)", 1e-7, table={"confint": True}),
    "F": Case("table_of(lmFit(x, design), grep('group', colnames(design)))", 1e-7, coef="group"),
    "weighted": Case("table_of(lmFit(x, design, weights = w))", 1e-6, fit={"weights": "w"}),
    "trend": Case("table_of(lmFit(x, design), trend = TRUE)", 1e-6, ebayes={"trend": True}),
    "treat": Case(
        "topTreat(treat(lmFit(x, design), lfc = 0.3), 2, number = Inf, sort.by = 'none')", 1e-6, table={"lfc": 0.3}
    ),
    "robust": Case("table_of(lmFit(x, design), robust = TRUE)", 1e-3, ebayes={"robust": True}),
    "robust trend": Case(
        "table_of(lmFit(x, design), robust = TRUE, trend = TRUE)", 1e-3, ebayes={"robust": True, "trend": True}
    ),
    "spline": Case(
        "table_of(lmFit(x, model.matrix(~ splines::ns(age, 3), obs)), 2:4)", 1e-7, "~ ns(age, 3)", coef="age"
    ),
    "array weights": Case(
        "table_of(lmFit(x, design, weights = arrayWeights(x, design)))", 1e-3, fit={"sample_weights": True}
    ),
    "block": Case(_blocked("x"), 5e-3, "~ group", fit=_BLOCK),
}
COUNT_CASES = {
    "voom": Case("table_of(lmFit(voom(counts(), design, span = span), design))", 1e-4),
    "voom robust": Case(
        "table_of(lmFit(voom(counts(), design, span = span), design), robust = TRUE)", 1e-3, ebayes={"robust": True}
    ),
    "voom quality": Case(
        "table_of(lmFit(voomWithQualityWeights(counts(), design, span = span), design))",
        1e-3,
        fit={"sample_weights": True},
    ),
    "voom block": Case(
        "rho <- duplicateCorrelation(voom(counts(), simple, span = span), simple, block = obs$subject)$consensus;"
        "v <- voom(counts(), simple, span = span, block = obs$subject, correlation = rho);" + _blocked("v"),
        5e-3,
        "~ group",
        fit=_BLOCK,
    ),
}


def r_script(adata, cases, folder):
    """Write the data to a folder. Returns R code that writes each case's table there, as <name>.csv."""
    x = adata.layers["counts"] if cases is COUNT_CASES else adata.X
    np.asarray(x, dtype=float).tofile(folder / "x.bin")
    np.asarray(adata.layers.get("w", x), dtype=float).tofile(folder / "w.bin")
    adata.obs[["group", "batch", "subject", "age"]].to_csv(folder / "obs.csv")
    load = f"""
        setwd("{folder.as_posix()}")
        obs <- read.csv("obs.csv", row.names = 1)
        obs[1:3] <- lapply(obs[1:3], factor)
        x <- matrix(readBin("x.bin", "double", {x.size}), {adata.n_vars})
        w <- matrix(readBin("w.bin", "double", {x.size}), {adata.n_vars})
    """
    runs = (f'write.csv(local({{ {case.r} }}), "{name}.csv", row.names = FALSE)' for name, case in cases.items())
    return "\n".join([load, R_PRELUDE, *runs])


def differences(ours, theirs):
    """The largest difference in each of R's columns: relative for p-values and for values above 1, else absolute."""
    ours = ours.select_dtypes("number").iloc[:, -theirs.shape[1] :].set_axis(theirs.columns, axis=1)
    floor = np.where(theirs.columns.str.contains("P.Val"), 1e-300, 1)
    gaps = np.abs(ours.to_numpy() - theirs.to_numpy()) / np.maximum(np.abs(theirs.to_numpy()), floor)
    return pd.Series(gaps.max(axis=0), theirs.columns)
