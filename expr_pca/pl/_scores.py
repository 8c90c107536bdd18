"""Samples on pairs of components."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from expr_pca.core.types import Ints
from expr_pca.messages import InputError, listing
from expr_pca.pl import palette
from expr_pca.pl.colouring import Colouring
from expr_pca.pl.components import axis_label, components, shown_pca
from expr_pca.pl.drawing import MAX_NAMES, axes, gene_labels, grid, name_points, text
from expr_pca.study.columns import Columns
from expr_pca.study.options import whole_number
from expr_pca.study.pca import StudyPca, current_pca
from expr_pca.study.sharing import sharing

_MAX_LABELS = 500


def scores(
    adata: AnnData,
    color: str | None = None,
    *,
    shape: str | None = None,
    pcs: Sequence[int] = (1, 2),
    label: bool | str | Sequence[str] = False,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The samples on two components, with each one's share of the variance on its axis.

    Parameters
    ----------
    color
        A column of `obs`, or a gene's id or symbol.
    shape
        A column of `obs` whose levels get a marker each, such as the batch.
    pcs
        The components' numbers; PC1 is 1.
    label
        The samples to name, or True for all.
    layer
        Show the PCA of this layer in place of the stored one.
    """
    pca, pair = components(partial(shown_pca, adata, layer), pcs)
    colouring, named = Colouring.of(adata, color, shape, pca.layer), _samples(adata, label)
    ax = axes(ax, (5.4 + colouring.width, 4.2))
    _draw(ax, pca, pair, colouring)
    if pca.layer is not None:
        ax.set_title(f"Layer: {text(pca.layer)}", fontsize="medium")
    colouring.explain(ax)
    name_points(ax, adata.obs_names[named], pca.scores[named][:, pair])
    return ax


def biplot(
    adata: AnnData,
    color: str | None = None,
    *,
    pcs: Sequence[int] = (1, 2),
    n_genes: int = 8,
    gene_names: str | None = None,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The score plot, with an arrow for each of the genes that lie farthest out on its two components.

    Arrows are the scaled loadings V S / √(n − 1), all stretched by one factor, and read on the top and right axes.

    Parameters
    ----------
    gene_names
        A column of `var` to name the genes by, in place of their symbols.
    color, pcs, layer
        As for `scores`.
    """
    n_genes = whole_number("n_genes", n_genes, 1, MAX_NAMES, "more names do not fit")
    pca, pair = components(partial(shown_pca, adata, layer), pcs)
    colouring, names = Colouring.of(adata, color, layer=pca.layer), gene_labels(adata.var, gene_names)
    arrows = pca.scaled_loadings[:, pair]
    top = np.argsort(-np.hypot(*arrows.T), kind="stable")[:n_genes]
    stretch = 0.8 * np.abs(pca.scores[:, pair]).max() / np.abs(arrows[top]).max()
    tips = stretch * arrows[top]
    ax = axes(ax, (6.2 + colouring.width, 4.8))
    _draw(ax, pca, pair, colouring)
    for tip in tips:
        style = {"arrowstyle": "-|>", "color": palette.INK, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}
        ax.annotate("", tuple(tip), (0, 0), arrowprops=style)
    ax.update_datalim(tips * (1.6, 1.1))  # room for the names
    to_loadings = (lambda score: score / stretch, lambda loading: loading * stretch)
    ax.secondary_xaxis("top", functions=to_loadings).set_xlabel("Scaled loading")
    ax.secondary_yaxis("right", functions=to_loadings)
    colouring.explain(ax, at=(1.12, 1.0))
    name_points(ax, names[top], tips)
    return ax


def pairs(
    adata: AnnData,
    color: str | None = None,
    *,
    pcs: Sequence[int] | None = None,
    layer: str | None = None,
    ax: Any = None,
) -> np.ndarray:
    """A score plot for each pair of some components.

    Parameters
    ----------
    pcs
        The components' numbers. By default the first four, or as many as there are.
    ax
        For k components, a grid of (k − 1) × (k − 1) Axes, which is also what is returned.
    color, layer
        As for `scores`.
    """
    with sharing(adata):
        if pcs is None:
            pcs = range(1, int(np.clip(shown_pca(adata, layer, 4).n_comps, 2, 4)) + 1)
        pca, positions = components(partial(shown_pca, adata, layer), pcs, most=8)
    colouring, side = Colouring.of(adata, color, layer=pca.layer), len(positions) - 1
    cells = grid(ax, (side, side), (1.2 + 2 * side + colouring.width, 1.0 + 2 * side))
    for (row, col), cell in np.ndenumerate(cells):
        if col > row:
            cell.set_axis_off()
            continue
        _draw(cell, pca, [positions[col], positions[row + 1]], colouring, size=0.55)
        cell.label_outer()
    colouring.explain(cells[0, -1], at=(1.02 if side == 1 else 0.1, 1.0), height=0.9)
    return cells


def before_after(
    adata: AnnData, color: Columns, *, layer: str = "corrected", pcs: Sequence[int] = (1, 2), ax: Any = None
) -> np.ndarray:
    """The score plot of `X` beside that of a corrected layer.

    Batches always overlap on the samples that a correction was fitted to: `ep.tl.audit_correction` is the fair test.

    Parameters
    ----------
    color
        A column of `obs`, or several for a row each: the batch and the phenotype, say.
    layer
        The corrected layer, on a log scale.
    ax
        A grid of Axes, two for each column in `color`, which is also what is returned.
    """
    sides = {
        when: components(partial(current_pca, adata, of), pcs) for when, of in (("Before", None), ("After", layer))
    }
    colourings = Colouring.several(adata, color) or [Colouring.of(adata, None)]
    width = 8.2 + max(colouring.width for colouring in colourings)
    cells = grid(ax, (len(colourings), 2), (width, 0.3 + 3.3 * len(colourings)))
    for row, colouring in zip(cells, colourings, strict=True):
        for cell, (pca, pair) in zip(row, sides.values(), strict=True):
            _draw(cell, pca, pair, colouring)
        colouring.explain(row[1])
    for cell, title in zip(cells[0], sides, strict=True):
        cell.set_title(title)
    return cells


def _draw(ax: Axes, pca: StudyPca, pair: list[int], colouring: Colouring, size: float = 1.0) -> None:
    colouring.scatter(ax, pca.scores[:, pair[0]], pca.scores[:, pair[1]], size=size)
    ax.set(xlabel=axis_label(pca, pair[0]), ylabel=axis_label(pca, pair[1]))


def _samples(adata: AnnData, label: bool | str | Sequence[str]) -> Ints:
    """The positions of the samples to name."""
    if label is None or isinstance(label, bool):
        chosen = np.full(adata.n_obs, bool(label))
    else:
        wanted = np.atleast_1d(label).tolist()
        if unknown := [name for name in wanted if name not in adata.obs_names]:
            raise InputError(f"label takes True or the ids of samples, and there is no sample {listing(unknown)}.")
        chosen = adata.obs_names.isin(wanted)
    if chosen.sum() > _MAX_LABELS:
        raise InputError(f"{chosen.sum():,} names do not fit in a plot. Give label at most {_MAX_LABELS} sample ids.")
    return np.flatnonzero(chosen)
