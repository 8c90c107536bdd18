"""What the plots share: axes, and users' names as text."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patheffects import withStroke
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox

from expr_pca.messages import InputError, listing
from expr_pca.pl.labels import distinguished
from expr_pca.study import genes as study_genes

#: More names than this do not fit along an axis.
MAX_NAMES = 60
_LONGEST = 32


def axes(ax: Axes | None, size: tuple[float, float] = (5.4, 4.0)) -> Axes:
    """The user's Axes, or those of a new figure of `size` inches."""
    return grid(None if ax is None else [[ax]], (1, 1), size)[0, 0]


def grid(ax: Any, shape: tuple[int, int], size: tuple[float, float]) -> np.ndarray:
    """The user's grid of Axes, or that of a new figure of `size` inches."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(*shape, figsize=size, layout="constrained")[1]
    cells = np.asarray(ax, dtype=object)
    if cells.size != shape[0] * shape[1] or not all(isinstance(cell, Axes) for cell in cells.flat):
        wanted = "one matplotlib Axes" if shape == (1, 1) else f"a grid of {shape[0]} × {shape[1]} matplotlib Axes"
        raise InputError(f"`ax` must be {wanted}, as plt.subplots gives, or None for a new figure.")
    for cell in cells.flat:
        cell.spines[["top", "right"]].set_visible(False)
    return cells.reshape(shape)


def text(name: object, limit: int = _LONGEST) -> str:
    return texts([name], limit)[0]


def texts(names: Iterable[object], limit: int = _LONGEST) -> list[str]:
    """Users' names for matplotlib: never read as mathematics, and cut if they are long."""
    return [name.replace("$", r"\$") for name in distinguished(names, limit)]


def name_ticks(axis: Any, names: Sequence[object] | pd.Index, **style: Any) -> None:
    """Name the positions 0, 1, ... of an axis, if the names fit."""
    shown = texts(names) if len(names) <= MAX_NAMES else []
    axis.set_ticks(range(len(shown)), shown, fontsize="small" if len(shown) <= 25 else "xx-small", **style)
    axis.set_tick_params(length=0)


def name_points(ax: Axes, names: Iterable[object], points: np.ndarray) -> None:
    """Write each name at the nearest place by its point that is inside the axes and clear of the names before it."""
    if len(points) == 0:
        return
    ax.autoscale_view()
    figure: Any = ax.figure.figure  # the whole figure, of a subfigure too
    if layout := figure.get_layout_engine():
        layout.execute(figure)  # so that the axes have their final size
    to_points = 72 / figure.dpi
    frame = Bbox(ax.bbox.get_points() * to_points)
    font = FontProperties(size="x-small")
    height = 1.25 * font.get_size_in_points()
    taken: list[Bbox] = []
    for name, point in zip(texts(names), points, strict=True):
        x, y = ax.transData.transform(point) * to_points
        width = text_to_path.get_text_width_height_descent(name, font, ismath=False)[0] + 3
        sides = (5, -5 - width) if point[0] >= 0 else (-5 - width, 5)  # away from the origin first
        offsets = [(dx, rise * height) for rise in sorted(range(-8, 9), key=abs) for dx in sides]
        boxes = [Bbox.from_bounds(x + dx, y + dy - height / 2, width, height - 0.1) for dx, dy in offsets]
        free = (i for i, box in enumerate(boxes) if _within(box, frame) and not box.count_overlaps(taken))
        best = next(free, 0)
        taken.append(boxes[best])
        leader = {"arrowstyle": "-", "color": "0.6", "linewidth": 0.5, "shrinkA": 0, "shrinkB": 2}
        ax.annotate(
            name,
            tuple(point),
            offsets[best],
            textcoords="offset points",
            va="center",
            fontproperties=font,
            arrowprops=leader if offsets[best][1] else None,
            path_effects=[withStroke(linewidth=2, foreground="white")],
        ).set_in_layout(False)


def _within(box: Bbox, frame: Bbox) -> bool:
    return frame.contains(box.x0, box.y0) and frame.contains(box.x1, box.y1)


def gene_labels(genes: pd.DataFrame, column: str | None) -> np.ndarray:
    """A name for each row: its symbol, or its entry in an annotation column, where it has one; or else its id."""
    ids = genes.index.to_numpy(dtype=object)
    if column is None:
        return study_genes.gene_labels(genes).to_numpy(dtype=object)
    if column not in genes.columns:
        raise InputError(f"The genes have no column {column!r} to name them by. They have: {listing(genes.columns)}.")
    names = genes[column].astype(object).fillna("").to_numpy()
    return np.where(names == "", ids, names)


def check_table(table: object, columns: Sequence[str], source: str) -> pd.DataFrame:
    """The table, if it has the columns that a plot draws."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Expected the table that {source} returns, not a {type(table).__name__}.")
    if absent := [column for column in columns if column not in table.columns]:
        raise InputError(f"The table has no column {listing(absent)}. Give this plot the result of {source}.")
    if table.empty:
        raise InputError(f"The table from {source} has no rows, so there is nothing to draw.")
    return table
