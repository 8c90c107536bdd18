"""Each sample's distribution of values."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from expr_pca.core.rle import rle_quantiles
from expr_pca.pl import palette
from expr_pca.pl.colouring import Colouring
from expr_pca.pl.drawing import axes, name_ticks
from expr_pca.study.matrix import expression, in_memory


def rle(adata: AnnData, color: str | None = None, *, layer: str | None = None, ax: Axes | None = None) -> Axes:
    """Relative log expression: a box for each sample, of its differences from each gene's median.

    Boxes span the quartiles and whiskers the 5th to the 95th percentile. A poor sample is off zero, or wide.

    Parameters
    ----------
    color
        A column of `obs`, which also groups the samples.
    layer
        A log-scale layer to show in place of `X`.
    """
    x = in_memory(expression(adata, layer), "The RLE plot")
    colouring = Colouring.of(adata, color, layer=layer)
    n = adata.n_obs
    order = np.arange(n) if colouring.column is None else np.argsort(colouring.column.values, kind="stable")
    low, q1, median, q3, high = rle_quantiles(x)[order].T
    ax = axes(ax, (float(np.clip(3 + 0.11 * n, 5.4, 10)), 4.0))
    at, colors = np.arange(n), colouring.colors[order]
    ax.axhline(0, color="0.6", linewidth=0.6, zorder=0)
    ax.vlines(at, low, high, colors=colors.tolist(), linewidth=0.8, alpha=1 if n <= 200 else 0.3)
    left, right = at - 0.4, at + 0.4
    corners = np.array([(left, q1), (right, q1), (right, q3), (left, q3)]).transpose(2, 0, 1)  # samples × 4 × 2
    ax.add_collection(PolyCollection(list(corners), facecolors=colors.tolist(), linewidths=0))
    for marker in np.unique(colouring.markers):
        these = colouring.markers[order] == marker
        ax.scatter(at[these], median[these], np.clip(500 / n, 0.5, 10), palette.INK, marker=marker, lw=0, zorder=3)
    name_ticks(ax.xaxis, adata.obs_names[order], rotation=90)
    ax.set(xlim=(-0.8, n - 0.2), xlabel="Samples", ylabel="Relative log expression")
    colouring.explain(ax)
    return ax
