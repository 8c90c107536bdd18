"""Samples coloured by a column of the sheet, alike in every plot."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba_array
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import ScaledTranslation

from expr_pca.core.covariate import Covariate
from expr_pca.core.types import Floats
from expr_pca.pl import palette
from expr_pca.pl.drawing import text, texts
from expr_pca.study.columns import covariate

_OUTLINE = (0.0, 0.0, 0.0, 0.45)
_LEGEND_ROWS = 16


@dataclass(frozen=True, eq=False)
class Colouring:
    """Each sample's colour (RGBA) and marker, and what they stand for."""

    colors: Floats
    markers: np.ndarray
    column: Covariate | None = None
    #: A factor's levels as labels, each with its colour and marker.
    key: tuple[tuple[str, str, str], ...] = ()
    #: A numeric column's colour scale.
    scale: ScalarMappable | None = None

    @classmethod
    def of(cls, adata: AnnData, name: str | None) -> Self:
        circles = np.full(adata.n_obs, "o")
        if name is None:
            return cls(to_rgba_array([palette.MAIN] * adata.n_obs), circles)
        column = covariate(adata, name, complete=False)
        if column.levels is None:
            ramp = LinearSegmentedColormap.from_list("ramp", palette.RAMP).with_extremes(bad=palette.MISSING)
            values = np.ma.masked_invalid(column.values)
            scale = ScalarMappable(Normalize(values.min(), values.max()), ramp)
            return cls(np.asarray(scale.to_rgba(values)), circles, column, scale=scale)
        key = [(level, *palette.LEVELS[i % len(palette.LEVELS)]) for i, level in enumerate(texts(column.levels))]
        if not column.known.all():
            key.append(("missing", palette.MISSING, "o"))  # last, where the code −1 finds it
        _, colors, markers = zip(*key, strict=True)
        return cls(to_rgba_array(colors)[column.values], np.array(markers)[column.values], column, tuple(key))

    @property
    def width(self) -> float:
        """About how many inches the legend takes."""
        if self.column is None:
            return 0.0
        longest = max((len(label) for label, _, _ in self.key), default=6)
        n_columns = -(-min(len(self.key), len(palette.LEVELS)) // _LEGEND_ROWS)
        return max(n_columns * (0.3 + 0.07 * longest), 0.08 * len(text(self.column.name)), 0.7)

    def scatter(self, ax: Axes, x: Floats, y: Floats, *, size: float = 1.0) -> None:
        """A point for each sample, smaller when there are many."""
        n = len(x)
        area = size * float(np.interp(np.log10(n), [1, 2.3, 3.7], [48, 24, 4]))
        points = ax.scatter(x, y, area, self.colors, edgecolors=_OUTLINE, linewidths=0.4 * (n <= 1500), zorder=2)
        points.set_rasterized(n > 5000)
        shapes = {name: MarkerStyle(name) for name in palette.MARKERS}
        paths = {name: shape.get_path().transformed(shape.get_transform()) for name, shape in shapes.items()}
        points.set_paths([paths[name] for name in self.markers])

    def explain(
        self, ax: Axes, *, at: tuple[float, float] = (1.02, 1.0), height: float = 0.5, shift: float = 0
    ) -> None:
        """A legend or a colour bar, its top left corner `shift` inches right of `at`, in the Axes' coordinates."""
        if self.column is None:
            return
        place = ax.transAxes + ScaledTranslation(shift, 0, ax.figure.dpi_scale_trans)
        if self.scale is not None:
            bar = ax.inset_axes((at[0] + 0.02, at[1] - height, 0.035, height), transform=place)
            ax.figure.colorbar(self.scale, cax=bar, label=text(self.column.name))
            return
        shown = self.key[: len(palette.LEVELS)]
        more = len(self.key) - len(shown)
        title = text(self.column.name) + (f" ({more} more repeat these)" if more else "")
        edge: dict[str, Any] = {"linestyle": "", "markeredgecolor": _OUTLINE, "markeredgewidth": 0.4}
        legend = Legend(
            ax,
            [Line2D([], [], color=color, marker=marker, **edge) for _, color, marker in shown],
            ["level"] * len(shown),
            title=title,
            loc="upper left",
            bbox_to_anchor=at,
            bbox_transform=place,
            ncols=-(-len(shown) // _LEGEND_ROWS),
            fontsize="small" if len(shown) <= 12 else "x-small",
            frameon=False,
            alignment="left",
            borderaxespad=0,
            handletextpad=0.1,
            columnspacing=0.6,
            labelspacing=0.3,
        )
        # Named afterwards, since matplotlib drops a label that starts with an underscore.
        for entry, (level, _, _) in zip(legend.get_texts(), shown, strict=True):
            entry.set_text(level)
        if ax.legend_ is None:
            ax.legend_ = legend
        else:
            ax.add_artist(legend).set_clip_on(False)
