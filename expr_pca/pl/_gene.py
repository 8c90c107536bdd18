"""One gene's values, by group or along a number."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from expr_pca.core.covariate import Covariate
from expr_pca.core.types import Floats
from expr_pca.pl import palette
from expr_pca.pl.colouring import Colouring, gene_column
from expr_pca.pl.drawing import axes, name_ticks, text
from expr_pca.study.columns import covariate
from expr_pca.study.units import unit

#: The share of a group's place that its points take.
_SPREAD = 0.72
#: Multiples of the golden ratio spread points evenly, in no visible order and with no seed.
_GOLDEN = 0.618034
#: The groups' names lie flat if they have at most this many characters together.
_FLAT_CHARACTERS = 45


def gene(
    adata: AnnData,
    gene: str,
    by: str,
    *,
    color: str | None = None,
    shape: str | None = None,
    block: str | None = None,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A gene's value in each sample: by group, with each group's mean, or along a number such as time.

    Parameters
    ----------
    gene
        Its id or symbol.
    by
        A column of `obs`. Samples without a value in it are not drawn.
    color
        A column of `obs`; by default the groups. Each group is split by its levels, and over time each level gets a
        line through its means.
    shape
        A column of `obs` whose levels get a marker each, such as the batch.
    block
        The column that names each sample's subject. A line joins each subject's samples.
    layer
        A log-scale layer to show in place of `X`, such as a corrected one.
    """
    values, along = gene_column(adata, gene, layer), covariate(adata, by, complete=False)
    subjects = None if block is None else covariate(adata, block, factor=True, complete=False)
    is_own_colour = along.is_factor and color in (None, by) and along.n_levels <= len(palette.COLORS)
    colouring = Colouring.of(adata, by if is_own_colour else color, shape, layer)
    explained = colouring.shapes if is_own_colour else colouring  # the axis names the groups
    points = _points(values.values, along, colouring.column, subjects)
    width = float(np.clip(2.2 + 0.6 * along.n_levels, 3.6, 10)) if along.is_factor else 5.4
    ax = axes(ax, (width + (explained.width if explained else 0), 4.0))
    drawn = points.dropna(subset=["x", "y"]).sort_values("x", kind="stable")
    if subjects is not None:
        lines = [own[["x", "y"]].to_numpy() for subject, own in drawn.groupby("subject") if subject >= 0]
        ax.add_collection(LineCollection(lines, colors="0.7", linewidths=0.7, zorder=1))
    colouring.scatter(ax, points["x"].to_numpy(), points["y"].to_numpy())
    if along.levels is None:
        _draw_courses(ax, drawn, colouring)
    else:
        _draw_groups(ax, drawn, along.levels)
    title = values.name if layer is None else f"{values.name} ({layer})"
    ax.set(title=text(title, 48), xlabel=text(along.name), ylabel=unit(adata).expression)
    if explained:
        explained.explain(ax)
    return ax


def _points(y: Floats, along: Covariate, colour: Covariate | None, subjects: Covariate | None) -> pd.DataFrame:
    """By sample: `x`, `y`, its `subject`, its `part` of its group, and that part's `centre` and `width`."""
    is_split = colour is not None and 0 < colour.n_levels <= len(palette.COLORS)
    points = pd.DataFrame({"x": np.where(along.known, along.values, np.nan), "y": y})
    points["part"] = colour.values if colour and is_split else -1
    points["subject"] = -1 if subjects is None else subjects.values
    if not along.is_factor:
        return points
    parts = points.groupby("x")["part"]
    points["width"] = _SPREAD / parts.transform("nunique")
    points["centre"] = points["x"] - _SPREAD / 2 + (parts.rank(method="dense") - 0.5) * points["width"]
    # A subject has the same offset in every group, so that its line's slope is true.
    turn = points["subject"].where(points["subject"] >= 0, points.groupby("centre").cumcount())
    return points.assign(x=points["centre"] + 0.7 * points["width"] * ((turn * _GOLDEN + 0.5) % 1 - 0.5))


def _draw_groups(ax: Axes, points: pd.DataFrame, levels: tuple[str, ...]) -> None:
    means = points.groupby("centre")[["y", "width"]].mean()
    half = 0.45 * means["width"]
    ax.hlines(means["y"], means.index - half, means.index + half, colors=palette.INK, linewidths=1.4, zorder=3)
    is_flat = len(levels) * max(map(len, levels), default=0) <= _FLAT_CHARACTERS
    name_ticks(ax.xaxis, levels, **({} if is_flat else {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}))
    ax.set_xlim(-0.6, len(levels) - 0.4)


def _draw_courses(ax: Axes, points: pd.DataFrame, colouring: Colouring) -> None:
    """A line through each level's means, if the number is a set of times or doses that samples share."""
    for part, own in points.groupby("part"):
        means = own.groupby("x")["y"].mean()
        if len(own) >= 2 * len(means):
            color = colouring.key[part][1] if part >= 0 else palette.INK
            ax.plot(means.index, means, color=color, linewidth=1.8, zorder=3)
