"""A gene's effect in each study, and over all."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from expr_pca.pl import drawing, palette
from expr_pca.study.genes import find_gene, gene_labels
from expr_pca.study.units import Unit

#: Each study's interval is this many standard errors each way, as in metafor.
_Z_95 = 1.959964
#: The areas of the squares, in points², for a study of no weight and for the weightiest.
_AREAS = (12, 110)


def forest(table: pd.DataFrame, gene: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw one gene's effect and 95% interval in each study, with the combined effect as a diamond.

    Parameters
    ----------
    table
        The result of `tl.meta_analysis`.
    gene
        Its id or symbol. By default, the table's first gene.
    """
    table = drawing.check_table(table, ["logFC", "CI.L", "CI.R", "tau2", "I2"], "ep.tl.meta_analysis")
    position = 0 if gene is None else find_gene(table, gene)
    row = table.iloc[position]
    studies = [name.removeprefix("SE.") for name in table.columns if name.startswith("SE.")]
    effects, errors = (row[[f"{what}.{name}" for name in studies]].to_numpy(float) for what in ("logFC", "SE"))
    weights, heights = np.nan_to_num(1 / (errors**2 + np.nan_to_num(row["tau2"]))), np.arange(len(studies))

    ax = drawing.axes(ax, (5.4, min(1.6 + 0.3 * len(studies), 12)))
    ax.axvline(0, color=palette.MISSING, linewidth=1, zorder=0)
    ax.hlines(heights, effects - _Z_95 * errors, effects + _Z_95 * errors, color=palette.INK, linewidth=1)
    areas = np.interp(weights, [0, weights.max()], _AREAS)
    ax.scatter(effects, heights, areas, color=palette.MAIN, marker="s", zorder=3)
    for height in heights[np.isnan(effects)]:
        ax.text(0.5, height, "not measured", transform=ax.get_yaxis_transform(), ha="center", va="center", alpha=0.6)
    last = len(studies)
    corners = row[["CI.L", "logFC", "CI.R", "logFC"]].to_numpy(float)
    ax.fill(corners, last + np.array([0, -0.3, 0, 0.3]), color=palette.ACCENT)
    drawing.name_ticks(ax.yaxis, [*studies, "Combined"])
    ax.spines["left"].set_visible(False)
    name = drawing.text(gene_labels(table).iloc[position])
    ax.set(ylim=(last + 0.7, -0.7), xlabel=Unit(table.attrs.get("unit", Unit.UNKNOWN)).effect)
    ax.set_title(name if np.isnan(row["I2"]) else f"{name} (I² = {row['I2']:.0f}%)")
    return ax
