"""How much of the data each column of the sample sheet explains."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from expr_pca.pl import palette
from expr_pca.pl.drawing import axes, check_table, name_ticks


def pc_association(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """A map of components × covariates, shaded by R² adjusted for chance.

    Cells whose adjusted p-value is under 0.05 carry their value.

    Parameters
    ----------
    table
        The result of `ep.tl.pc_association`.
    """
    check_table(table, ["pc", "covariate", "adj_r2", "adj_p_value"], "ep.tl.pc_association")
    (rows, covariates), (cols, pcs) = pd.factorize(table["covariate"]), pd.factorize(table["pc"])
    r2 = np.full((len(covariates), len(pcs)), np.nan)
    r2[rows, cols] = table["adj_r2"]
    ax = axes(ax, (2.6 + 0.48 * len(pcs), min(1.4 + 0.34 * len(covariates), 14)))
    image = ax.imshow(r2, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    significant = (table["adj_p_value"] < 0.05).to_numpy()
    for row, col in zip(rows[significant], cols[significant], strict=True):
        color = "white" if r2[row, col] > 0.6 else palette.INK
        ax.text(col, row, f"{r2[row, col]:.2f}", color=color, ha="center", va="center", fontsize="small")
    name_ticks(ax.xaxis, pcs)
    name_ticks(ax.yaxis, covariates)
    ax.spines[:].set_visible(False)
    ax.set_xlabel("Values are shown where adjusted p < 0.05", fontsize="small")
    ax.figure.colorbar(image, ax=ax, label="Adjusted R²", aspect=12, pad=0.02)
    return ax


def variance_shares(shares: Any, *, ax: Axes | None = None) -> Axes:
    """A bar for the share of variance that each column alone accounts for, what they share, and the rest.

    Parameters
    ----------
    shares
        The result of `ep.tl.variance_shares`.
    """
    table = check_table(getattr(shares, "table", shares), ["share", "alone"], "ep.tl.variance_shares")
    own = table["share"].sort_values(ascending=False)
    rest = {} if shares is table else {"(shared)": shares.shared, "(unexplained)": shares.residual}
    values = [*own, *rest.values()]
    ax = axes(ax, (5.4, 1.0 + 0.32 * len(values)))
    bars = ax.barh(range(len(values)), values, color=[palette.MAIN] * len(own) + [palette.MISSING] * len(rest))
    ax.bar_label(bars, fmt="{:.1%}", padding=3, fontsize="small")
    name_ticks(ax.yaxis, [*own.index, *rest])
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.margins(x=0.14)
    ax.set(ylim=(len(values) - 0.4, -0.6), xlabel="Share of variance, given the other columns")
    return ax
