"""Heat maps with the samples as columns, under a strip of colour for each of some covariates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from expr_pca.core import blocks
from expr_pca.core.cluster import LINKAGES, leaves, tree
from expr_pca.core.types import Floats, Ints
from expr_pca.messages import InputError, listing
from expr_pca.pl import palette
from expr_pca.pl.colouring import Colouring
from expr_pca.pl.drawing import axes, gene_labels, name_ticks, text
from expr_pca.study import distances
from expr_pca.study.columns import Columns
from expr_pca.study.genes import find_genes
from expr_pca.study.matrix import expression
from expr_pca.study.options import one_of, whole_number

#: The height of a strip, as a share of the map's.
_STRIP = 0.04
#: Standard scores beyond this take the colour scale's ends.
_Z_LIMIT = 2.5


def sample_distances(
    adata: AnnData,
    color: Columns = None,
    *,
    distance: str = "euclidean",
    linkage: str = "average",
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The distance between every two samples, ordered by their dendrogram.

    Parameters
    ----------
    color
        Columns of `obs` to show as strips.
    distance
        "euclidean" or "correlation", over all genes.
    linkage
        As for `ep.tl.cluster`.
    layer
        A log-scale layer to use in place of `X`.
    """
    one_of("linkage", linkage, LINKAGES)
    between = distances.sample_distances(adata, distance, layer)
    merges = tree(between, linkage)
    order = leaves(merges)
    shown = between[np.ix_(order, order)]
    np.fill_diagonal(shown, np.nan)  # zeros would take up much of the colour scale
    label = "Euclidean distance" if distance == "euclidean" else "1 − correlation"
    colourings = Colouring.several(adata, color)
    ax = axes(ax, (6.2 + _width(colourings), 6.4))
    _draw(ax, shown, label, cmap=colormaps["Blues_r"].with_extremes(bad=palette.MISSING))
    _annotate(ax, adata.obs_names, colourings, order)
    name_ticks(ax.yaxis, adata.obs_names[order])
    _dendrogram(ax.inset_axes((0, 1.01 + _STRIP * len(colourings), 1, 0.18)), merges, order)
    return ax


def top_genes(
    adata: AnnData,
    genes: pd.DataFrame | Sequence[str],
    color: Columns = None,
    *,
    n_genes: int = 30,
    gene_names: str | None = None,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Some genes across the samples, each as standard scores.

    Genes that rise and fall together are put together. Samples are grouped by the columns in `color`.

    Parameters
    ----------
    genes
        A table from `ep.tl.top_table`, or ids or symbols. The first `n_genes` are shown.
    color
        Columns of `obs` to show as strips.
    gene_names
        A column of `var` to name the genes by, in place of their symbols.
    layer
        A log-scale layer to show in place of `X`.
    """
    from scipy.spatial.distance import cdist

    x = expression(adata, layer)
    positions = _positions(adata, genes, whole_number("n_genes", n_genes, 1, 2000))
    z = _standard_scores(blocks.dense(x[:, positions]))
    filled = np.nan_to_num(z).T  # genes × samples
    rows = leaves(tree(cdist(filled, filled), "average")) if len(positions) > 1 else np.array([0])
    colourings = Colouring.several(adata, color)
    # Within a group, samples go by how much they resemble the first gene's pattern.
    keys = [colouring.column.values for colouring in reversed(colourings) if colouring.column]
    order = np.lexsort([(filled @ filled[0]) @ filled, *keys])
    names = gene_labels(adata.var, gene_names)[positions[rows]]
    ax = axes(ax, (6.6 + _width(colourings), float(np.clip(2.0 + 0.12 * len(rows), 4.4, 9))))
    scale = colormaps["RdBu_r"].with_extremes(bad=palette.MISSING)
    _draw(ax, z[np.ix_(order, rows)].T, "Standard score", cmap=scale, vmin=-_Z_LIMIT, vmax=_Z_LIMIT)
    _annotate(ax, adata.obs_names, colourings, order)
    name_ticks(ax.yaxis, list(names))
    return ax


def _positions(adata: AnnData, genes: pd.DataFrame | Sequence[str], n_genes: int) -> Ints:
    ids = (genes.index if isinstance(genes, pd.DataFrame) else pd.Index(np.atleast_1d(genes)))[:n_genes]
    if ids.empty:
        raise InputError("No genes were given to draw.")
    if ids.isin(adata.var_names).all():
        return adata.var_names.get_indexer_for(ids)
    found = {name: find_genes(adata.var, name) for name in ids}
    if absent := [name for name, positions in found.items() if not len(positions)]:
        raise InputError(f"The data has no gene {listing(absent)}. Give ids or symbols, or a top table.")
    return np.concatenate(list(found.values()))


def _standard_scores(values: Floats) -> Floats:
    frame = pd.DataFrame(values)  # skips missing values
    return ((frame - frame.mean()) / frame.std().replace(0, 1)).to_numpy()


def _width(colourings: list[Colouring]) -> float:
    return max(sum(colouring.width for colouring in colourings), 0.6)


def _draw(ax: Axes, values: Floats, label: str, **scale: Any) -> None:
    image = ax.imshow(values, aspect="auto", interpolation="nearest", **scale)
    ax.spines[:].set_visible(False)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.04, 0, 0.03, 0.28)), label=label)


def _annotate(ax: Axes, samples: pd.Index, colourings: list[Colouring], order: Ints) -> None:
    """Name the samples below the map, and put the strips above it and their legends beside it."""
    name_ticks(ax.xaxis, samples[order], rotation=90)
    shift = 0.0
    for row, colouring in enumerate(colourings):
        strip = ax.inset_axes((0, 1.01 + _STRIP * row, 1, 0.85 * _STRIP))
        strip.imshow(colouring.colors[None, order], aspect="auto", interpolation="nearest")
        for marker in palette.MARKERS[1:]:  # levels that share a colour
            at = np.flatnonzero(colouring.markers[order] == marker)
            strip.scatter(at, np.zeros(len(at)), np.clip(600 / len(order), 1, 12), "white", marker=marker, lw=0)
        strip.set_xticks([])
        strip.set_yticks([0], [text(colouring.column and colouring.column.name)], fontsize="small")
        strip.tick_params(length=0)
        strip.spines[:].set_visible(False)
        colouring.explain(ax, height=0.3, shift=shift)
        shift += colouring.width + 0.1


def _dendrogram(ax: Axes, merges: Floats, order: Ints) -> None:
    """Drawn from the linkage matrix without recursion, which a chain of a thousand samples would exhaust."""
    n = len(order)
    nodes = [(float(x), 0.0) for x in np.argsort(order)]
    joins = []
    for left, right, height, _ in merges:
        (x0, y0), (x1, y1) = nodes[int(left)], nodes[int(right)]
        joins.append([(x0, y0), (x0, height), (x1, height), (x1, y1)])
        nodes.append(((x0 + x1) / 2, height))
    ax.add_collection(LineCollection(joins, colors=palette.INK, linewidths=0.7 if n <= 200 else 0.3))
    ax.set(xlim=(-0.5, n - 0.5), ylim=(0, 1.02 * merges[:, 2].max() or 1))
    ax.set_axis_off()
