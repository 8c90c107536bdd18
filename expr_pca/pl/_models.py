"""Per-gene results of a linear model."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from expr_pca.core.types import Floats
from expr_pca.messages import InputError
from expr_pca.models.fit import Fit, check_fit
from expr_pca.pl import palette
from expr_pca.pl.drawing import MAX_NAMES, axes, check_table, gene_labels, name_points, text
from expr_pca.pl.results import direction_label, effect_label, expression_label, log10_p, p_columns, p_counts
from expr_pca.study.options import fraction, whole_number

_SOURCE = "ep.tl.top_table"


def volcano(
    table: pd.DataFrame,
    *,
    alpha: float = 0.05,
    n_labels: int = 8,
    gene_names: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each gene's p-value against its log fold change. Against a component, the calibrated p-values are used.

    Parameters
    ----------
    table
        The result of `ep.tl.top_table` for one coefficient or contrast.
    alpha
        Genes with a smaller adjusted p-value are coloured.
    n_labels
        How many of the top genes to name.
    gene_names
        A column of the table to name them by, in place of their symbols.
    """
    p = _p_column(_one_comparison(table))
    ax = _genes(table, table["logFC"].to_numpy(), -log10_p(table[p]), alpha, n_labels, gene_names, ax)
    ax.set(xlabel=effect_label(table), ylabel=f"−log₁₀ {_p_name(p)}")
    return ax


def ma(
    table: pd.DataFrame,
    *,
    alpha: float = 0.05,
    n_labels: int = 8,
    gene_names: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each gene's log fold change against its average expression. The options are those of `volcano`."""
    _one_comparison(table)
    ax = _genes(table, table["AveExpr"].to_numpy(), table["logFC"].to_numpy(), alpha, n_labels, gene_names, ax)
    ax.axhline(0, color=palette.INK, linewidth=0.6)
    ax.set(xlabel=f"Average {expression_label(table)}", ylabel=effect_label(table))
    return ax


def p_values(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """A histogram of p-values. Against a component, the calibrated ones are used.

    It should be flat but for a peak at zero; another shape points to something that the model lacks.

    Parameters
    ----------
    table
        The result of `ep.tl.top_table`, for all genes.
    """
    p = _p_column(check_table(table, ["P.Value"], _SOURCE))
    if len(table) < table.attrs.get("n_tested", 0):
        raise InputError("The histogram needs every gene, and this table has only some. Call top_table without n.")
    counts = p_counts(table[p])
    ax = axes(ax)
    ax.bar((np.arange(len(counts)) + 0.5) / len(counts), counts, 0.94 / len(counts), color=palette.MAIN)
    ax.axhline(counts.mean(), color=palette.INK, linestyle="--", linewidth=0.8, label="If no gene differs")
    ax.set(xlim=(0, 1), xlabel=_p_name(p), ylabel="Genes")
    ax.legend(frameon=False, fontsize="small")
    return ax


def mean_variance(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Each gene's residual spread against its expression.

    For a fit with voom, the curve is the trend that its weights come from. Otherwise it is the prior that
    `ep.tl.ebayes` shrank the variances to: if the points do not follow a flat one, moderate with `trend=True`.

    Parameters
    ----------
    fit
        The result of `ep.tl.lm_fit` or `ep.tl.ebayes`.
    """
    check_fit(fit)
    ax = axes(ax)
    line: Floats | None
    if fit.voom is not None:
        x, y, label = fit.voom.x, fit.voom.y, "Mean log₂ count"
        line, name = fit.voom.curve.at(x), "voom trend"
    else:
        x, y, label = fit.amean.to_numpy(), np.sqrt(fit.sigma.to_numpy()), f"Average {fit.unit.expression}"
        line, name = None if fit.moderation is None else fit.s2_prior.to_numpy() ** 0.25, "Prior"
    _cloud(ax, x, y, len(x), color="0.45")
    if line is not None:
        order = np.argsort(x)
        ax.plot(x[order], line[order], color=palette.ACCENT, linewidth=1.8, label=name)
        ax.legend(frameon=False, fontsize="small", loc="upper right")
    ax.set(xlabel=label, ylabel="√(residual SD)")
    return ax


def _one_comparison(table: pd.DataFrame) -> pd.DataFrame:
    if "logFC" not in check_table(table, ["AveExpr", "P.Value", "adj.P.Val"], _SOURCE).columns:
        raise InputError(
            "This table tests several coefficients at once, so a gene has no one fold change. "
            "Choose a comparison with top_table(fit, contrast=(column, level, baseline))."
        )
    return table


def _p_column(table: pd.DataFrame) -> str:
    p, _ = p_columns(table)
    if table[p].isna().all():
        raise InputError(" ".join([f"The table has no {p} to draw.", *table.attrs.get("caveats", [])[:1]]))
    return p


def _p_name(column: str) -> str:
    return "p-value" if column == "P.Value" else "calibrated p-value"


def _genes(
    table: pd.DataFrame, x: Floats, y: Floats, alpha: float, n_labels: int, gene_names: str | None, ax: Axes | None
) -> Axes:
    """The genes as points: the significant ones coloured by direction, and the top ones named."""
    p, adjusted = p_columns(table)
    significant = table[adjusted].to_numpy() < fraction("alpha", alpha)
    drawn = np.isfinite(x + y)
    top = np.argsort(table[p].to_numpy(), kind="stable")[: whole_number("n_labels", n_labels, 0, MAX_NAMES)]
    top = top[drawn[top]]
    names, up = gene_labels(table, gene_names)[top], table["logFC"].to_numpy() > 0
    ax = axes(ax, (6.4, 4.2))
    groups = {
        "Not significant": (~significant & drawn, palette.MISSING),
        "Down": (significant & ~up, palette.MAIN),
        "Up": (significant & up, palette.ACCENT),
    }
    for name, (these, color) in groups.items():
        _cloud(ax, x[these], y[these], len(x), color=color, label=f"{name} ({these.sum():,})")
    if table[adjusted].notna().any():
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "alignment": "left"}
        title = f"Adjusted p < {alpha:g}"
        ax.legend(title=title, frameon=False, fontsize="small", markerscale=2, handletextpad=0.1, reverse=True, **place)
    if direction := direction_label(table):
        ax.set_title(text(direction, 64), fontsize="medium")
    name_points(ax, names, np.column_stack([x, y])[top])
    return ax


def _cloud(ax: Axes, x: Floats, y: Floats, n_genes: int, **style: Any) -> None:
    """Many points, as an image within a vector file, which would otherwise be slow to open."""
    ax.scatter(x, y, 9 if n_genes <= 2000 else 4, linewidths=0, alpha=0.7, rasterized=n_genes > 2000, **style)
