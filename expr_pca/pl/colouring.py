"""Samples coloured by a column of the sheet or by a gene, and shaped by another column, alike in every plot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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

from expr_pca.core import blocks
from expr_pca.core.covariate import Covariate
from expr_pca.core.types import Floats
from expr_pca.messages import InputError
from expr_pca.pl import palette
from expr_pca.pl.drawing import text, texts
from expr_pca.study import columns
from expr_pca.study.columns import Columns, covariate
from expr_pca.study.genes import find_gene, find_genes, gene_labels
from expr_pca.study.matrix import check_anndata, expression

_OUTLINE = (0.0, 0.0, 0.0, 0.45)
_LEGEND_ROWS = 16


def gene_column(adata: AnnData, gene: object, layer: str | None) -> Covariate:
    """A gene's values, under its symbol."""
    x, position = expression(adata, layer), find_gene(adata.var, gene)
    return Covariate(gene_labels(adata.var).iloc[position], blocks.dense(x[:, [position]])[:, 0])


def _column_or_gene(adata: AnnData, name: str, layer: str | None) -> Covariate:
    """A column comes first, even one in another case, so that a slip of the shift key never draws a gene."""
    check_anndata(adata)
    is_column = str(name).casefold() in (str(column).casefold() for column in adata.obs.columns)
    if is_column or not isinstance(name, str):
        return covariate(adata, name, complete=False)
    if len(find_genes(adata.var, name)):
        return gene_column(adata, name, layer)
    try:
        return covariate(adata, name, complete=False)
    except InputError as error:
        raise InputError(f"{error} Nor is it a gene; normalising leaves out those that are barely expressed.") from None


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
    #: What the markers stand for, if that is another column.
    shapes: Self | None = None

    @classmethod
    def of(cls, adata: AnnData, name: str | None, shape: str | None = None, layer: str | None = None) -> Self:
        """By a column or by a gene's values in `layer`, with a marker for each level of `shape`."""
        if name is None:
            colouring = cls(to_rgba_array([palette.MAIN] * adata.n_obs), np.full(adata.n_obs, "o"))
        elif not (column := _column_or_gene(adata, name, layer)).is_factor:
            colouring = cls._by_number(column, palette.RAMP)
        elif shape is None:
            colouring = cls._by_level(column, palette.LEVELS)
        else:
            _check_fits(column, len(palette.MANY_COLORS), "colours")
            colouring = cls._by_level(column, [(color, "o") for color in palette.MANY_COLORS])
        if shape is None:
            return colouring
        shaping = covariate(adata, shape, factor=True, complete=False).completed()
        _check_fits(shaping, len(palette.SHAPES), "shapes")
        shaping = replace(shaping, levels=tuple(level or "missing" for level in shaping.levels or ()))
        shapes = cls._by_level(shaping, [("white", marker) for marker in palette.SHAPES])
        return replace(colouring, markers=shapes.markers, shapes=shapes)

    @classmethod
    def several(cls, adata: AnnData, names: Columns) -> list[Self]:
        """For the columns of one figure. No two share a colour."""
        found = [_column_or_gene(adata, name, None) for name in columns.names(names)]
        if len(found) > len(palette.MANY_COLORS):
            raise InputError(f"One figure has colours for at most {len(palette.MANY_COLORS)} columns.")
        return [
            cls._by_level(column, [(color, marker) for marker in palette.MARKERS for color in colors])
            if column.is_factor
            else cls._by_number(column, colors)
            for column, colors in zip(found, palette.share_out([column.n_levels for column in found]), strict=True)
        ]

    @classmethod
    def _by_number(cls, column: Covariate, colors: Sequence[str]) -> Self:
        ramp = LinearSegmentedColormap.from_list("ramp", colors).with_extremes(bad=palette.MISSING)
        values = np.ma.masked_invalid(column.values)
        scale = ScalarMappable(Normalize(values.min(), values.max()), ramp)
        return cls(np.asarray(scale.to_rgba(values)), np.full(len(values), "o"), column, scale=scale)

    @classmethod
    def _by_level(cls, column: Covariate, looks: Sequence[tuple[str, str]]) -> Self:
        key = [(level, *looks[i % len(looks)]) for i, level in enumerate(texts(column.levels or ()))]
        if not column.known.all():
            key.append(("missing", palette.MISSING, "o"))  # last, where the code −1 finds it
        _, colors, markers = zip(*key, strict=True)
        return cls(to_rgba_array(colors)[column.values], np.array(markers)[column.values], column, tuple(key))

    @property
    def width(self) -> float:
        """About how many inches the legends take."""
        return self._own_width + (self.shapes.width if self.shapes else 0.0)

    @property
    def _own_width(self) -> float:
        if self.column is None:
            return 0.0
        longest = max((len(label) for label, _, _ in self.key), default=6)
        n_columns = -(-min(len(self.key), len(palette.LEVELS)) // _LEGEND_ROWS)
        return max(n_columns * (0.3 + 0.07 * longest), 0.08 * len(text(self.column.name)), 0.7)

    def scatter(self, ax: Axes, x: Floats, y: Floats, *, size: float = 1.0) -> None:
        """A point for each sample, smaller when there are many."""
        n = len(x)
        area = size * float(np.interp(np.log10(n), [1, 2.3, 3.7], [48, 24, 4]))
        outline = 0.4 if n <= 1500 else 0
        points = ax.scatter(x, y, area, self.colors, edgecolors=_OUTLINE, linewidths=outline, zorder=2)
        points.set_rasterized(n > 5000)
        shapes = {name: MarkerStyle(name) for name in set(self.markers)}
        paths = {name: shape.get_path().transformed(shape.get_transform()) for name, shape in shapes.items()}
        points.set_paths([paths[name] for name in (self.markers if len(paths) > 1 else paths)])

    def explain(
        self, ax: Axes, *, at: tuple[float, float] = (1.02, 1.0), height: float = 0.5, shift: float = 0
    ) -> None:
        """The legends or colour bar, their top left corner `shift` inches right of `at`, in the Axes' coordinates."""
        self._explain_own(ax, at, height, shift)
        if self.shapes:
            self.shapes.explain(ax, at=at, shift=shift + self._own_width + 0.15)

    def _explain_own(self, ax: Axes, at: tuple[float, float], height: float, shift: float) -> None:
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
        edge: dict[str, Any] = {"linestyle": "", "markeredgecolor": _OUTLINE, "markeredgewidth": 0.6}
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


def _check_fits(column: Covariate, most: int, marks: str) -> None:
    if column.n_levels > most:
        raise InputError(
            f"{column.name!r} has {column.n_levels:,} levels, and there are {most} {marks} to tell them apart. "
            "Give it as `color` without `shape`, which uses both."
        )
