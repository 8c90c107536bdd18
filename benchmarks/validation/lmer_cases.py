"""Run lmerTest or voomLmFit on the genes of one of our fits, and compare."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.datasets import run_r

#: A gene is away from the boundary if no root in lme4's Cholesky factors is under this.
AWAY = 0.05


def lmer(fit, obs):
    """A row for each gene: `criterion`, `least_root`, and for each i `coef{i}`, `se{i}`, `df{i}`, `var{i}`.

    The values and weights are those of `fit`. The variances are in rising order. R's search goes on
    well past its default tolerance, which leaves variances wrong in the third digit.
    """
    y = np.asarray(fit.data.y[:, :], dtype=float)
    w = np.ones(y.shape) if fit.data.weights is None else np.array(fit.data.weights[:, :])
    if fit.data.sample_weights is not None:
        w *= fit.data.sample_weights[:, None]
    control = "optimizer = 'bobyqa', optCtrl = list(rhoend = 1e-9)"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        y.tofile(folder / "y.bin")
        w.tofile(folder / "w.bin")
        obs.to_csv(folder / "obs.csv")
        run_r(f"""
            suppressMessages(library(lmerTest)); setwd("{folder.as_posix()}")
            obs <- read.csv("obs.csv", row.names = 1, stringsAsFactors = TRUE)
            load <- function(file) matrix(readBin(file, "double", {y.size}), {y.shape[1]})
            values <- load("y.bin"); weights <- load("w.bin")
            one <- function(gene) {{
                obs$y <- values[gene, ]; obs$w <- weights[gene, ]
                model <- lmer(y {fit.formula}, obs, weights = w, control = lmerControl({control}))
                table <- unname(coef(summary(model))); parts <- as.data.frame(VarCorr(model))
                c(criterion = REMLcrit(model),
                  least_root = min(getME(model, "theta")[getME(model, "lower") == 0]) * sqrt(mean(obs$w)),
                  coef = table[, 1], se = table[, 2], df = table[, 3], var = sort(parts$vcov[is.na(parts$var2)]))
            }}
            found <- suppressWarnings(suppressMessages(t(sapply(seq_len(nrow(values)), one))))
            write.csv(found, "found.csv", row.names = FALSE)
        """)
        return pd.read_csv(folder / "found.csv")


def gaps(fit, theirs):
    """How far our criterion is above R's at most; and the largest differences away from the boundary.

    That of the coefficients is absolute and the others are relative. A gene with a better peak than R's is left out.
    """
    excess = fit.reml_criterion.to_numpy() - theirs["criterion"].to_numpy()
    compared = (theirs["least_root"].to_numpy() > AWAY) & (excess > -1e-6)
    components = fit.variance_components
    ours = {
        "coef": fit.coefficients,
        "se": fit.stdev_unscaled.mul(fit.sigma, axis=0),
        "df": fit.df_coefficients,
        "var": np.sort(components.loc[:, ~components.columns.str.startswith("cov(")], axis=1),
    }
    found = {"criterion": excess.max(), "compared": compared.sum(), "better": np.sum(excess < -1e-6)}
    for name, values in ours.items():
        expected = theirs.filter(regex=rf"^{name}\d*$").to_numpy()[compared]
        difference = np.abs(np.asarray(values)[compared] - expected)
        found[name] = np.max(difference if name == "coef" else difference / expected)
    return pd.Series(found)


def voom_lm_fit(adata, design):
    """edgeR's `logFC` and `t` of the second coefficient, `sigma` and `df`, for normalised counts."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        adata.to_df("counts").T.to_csv(folder / "x.csv")
        design.to_csv(folder / "design.csv")
        run_r(f"""
            suppressMessages(library(edgeR)); setwd("{folder.as_posix()}")
            x <- read.csv("x.csv", row.names = 1); design <- as.matrix(read.csv("design.csv", row.names = 1))
            fit <- voomLmFit(calcNormFactors(DGEList(x)), design, span = 0.3 + 0.7 * (50 / nrow(x))^(1 / 3))
            found <- data.frame(logFC = fit$coef[, 2], sigma = fit$sigma, df = fit$df.residual, t = eBayes(fit)$t[, 2])
            write.csv(found, "found.csv", row.names = FALSE)
        """)
        return pd.read_csv(folder / "found.csv").set_axis(adata.var_names)
