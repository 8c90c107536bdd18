"""The size of each component, and its genes."""

from functools import partial
from typing import Literal

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from expr_pca.core.svd.result import DEFAULT_SHARE
from expr_pca.pl import palette
from expr_pca.pl.components import axis_label, components, shown_pca
from expr_pca.pl.drawing import MAX_NAMES, axes, gene_labels, name_ticks
from expr_pca.study.options import one_of, whole_number


def scree(adata: AnnData, *, n_comps: int = 20, layer: str | None = None, ax: Axes | None = None) -> Axes:
    """Each component's share of the total variance, with the cumulative line.

    Parameters
    ----------
    n_comps
        The most components to show.
    layer
        Show the PCA of this layer in place of the stored one.
    """
    n_comps = whole_number("n_comps", n_comps, 1)
    ratio = shown_pca(adata, layer, n_comps).ratio[:n_comps]
    numbers = np.arange(1, len(ratio) + 1)
    ax = axes(ax)
    bars = ax.bar(numbers, ratio, color=palette.MAIN, label="Each")
    (line,) = ax.plot(numbers, np.cumsum(ratio), "o-", color=palette.INK, markersize=3, lw=1, label="Cumulative")
    rule = ax.axhline(DEFAULT_SHARE, color="0.5", linestyle="--", linewidth=0.8, label=f"{DEFAULT_SHARE:.0%}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlim=(0.3, len(ratio) + 0.7), ylim=(0, 1.02), xlabel="Component", ylabel="Share of variance")
    ax.legend(handles=[bars, line, rule], frameon=False, fontsize="small")
    return ax


def loadings(
    adata: AnnData,
    pc: int = 1,
    *,
    n_genes: int = 20,
    kind: Literal["unit", "scaled"] = "unit",
    gene_names: str | None = None,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The genes that load most on a component, in either direction.

    Parameters
    ----------
    pc
        The component's number; PC1 is 1.
    kind
        "unit" for the unit vector V, "scaled" for V S / √(n − 1).
    gene_names
        A column of `var` to name the genes by.
    layer
        Show the PCA of this layer in place of the stored one.
    """
    n_genes = whole_number("n_genes", n_genes, 1, MAX_NAMES, "more names do not fit")
    is_unit = one_of("kind", kind, ("unit", "scaled")) == "unit"
    pca, (position,) = components(partial(shown_pca, adata, layer), [pc], most=1)
    values = pca.loadings[:, position] * (1 if is_unit else np.sqrt(pca.variance[position]))
    top = np.argsort(-np.abs(values), kind="stable")[:n_genes]
    order = np.argsort(values[top], kind="stable")
    top = top[order]
    names = gene_labels(adata.var, gene_names)[top]
    ax = axes(ax, (5.0, min(1.0 + 0.19 * len(top), 8)))
    ax.barh(range(len(top)), values[top], color=np.where(values[top] > 0, palette.ACCENT, palette.MAIN))
    ax.axvline(0, color=palette.INK, linewidth=0.8)
    ax.locator_params(axis="x", nbins=6)
    ax.spines["left"].set_visible(False)
    name_ticks(ax.yaxis, list(names))
    measure = "Loading (unit vector)" if is_unit else "Scaled loading"
    ax.set(ylim=(-0.8, len(top) - 0.2), xlabel=f"{measure} on {axis_label(pca, position)}")
    return ax
