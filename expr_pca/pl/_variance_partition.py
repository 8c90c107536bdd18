"""The genes' shares of variance, term by term."""

from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from expr_pca.core.types import Floats
from expr_pca.messages import InputError
from expr_pca.models.partition import RESIDUAL
from expr_pca.pl import palette
from expr_pca.pl.drawing import axes, check_table, name_ticks

#: The outline is a histogram of this many bins, smoothed and mirrored at its ends: a kernel would spill past 0%.
_BINS, _SMOOTHING = 100, np.hanning(17)


def variance_partition(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """A violin for each term, of its share of each gene's variance: the largest median first, and the residual last.

    The bar spans the middle half of the genes, and the dot is the median.

    Parameters
    ----------
    table
        The result of `ep.tl.variance_partition`.
    """
    shares = check_table(table, [RESIDUAL], "ep.tl.variance_partition").select_dtypes("number").dropna()
    if shares.empty:
        raise InputError("No gene of this table has shares to draw.")
    terms = [*shares.drop(columns=RESIDUAL).median().sort_values(ascending=False, kind="stable").index, RESIDUAL]
    ax = axes(ax, (float(np.clip(1.8 + 0.9 * len(terms), 4, 12)), 4.0))
    violins = ax.violin(
        [_outline(shares[term].to_numpy()) for term in terms], range(len(terms)), widths=0.8, showextrema=False
    )
    for body, term in zip(cast("list[Any]", violins["bodies"]), terms, strict=True):
        body.set(facecolor=palette.MISSING if term == RESIDUAL else palette.MAIN, alpha=0.7)
    low, median, high = shares[terms].quantile([0.25, 0.5, 0.75]).to_numpy()
    ax.vlines(range(len(terms)), low, high, color=palette.INK, linewidth=3)
    ax.scatter(range(len(terms)), median, 14, "white", edgecolors=palette.INK, linewidths=0.6, zorder=3)
    name_ticks(ax.xaxis, terms, rotation=30, horizontalalignment="right", rotation_mode="anchor")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(ylim=(-0.02, 1.02), ylabel="Share of a gene's variance")
    return ax


def _outline(shares: Floats) -> dict[str, Floats | float]:
    low, high = shares.min(), shares.max()
    counts = np.histogram(shares, _BINS, (low, max(high, low + 1e-3)))[0]
    mirrored = np.pad(counts, len(_SMOOTHING) // 2, mode="symmetric")
    widths = np.convolve(mirrored, _SMOOTHING, mode="valid")
    summary = {"mean": shares.mean(), "median": np.median(shares), "min": low, "max": high}
    return {"coords": np.linspace(low, high, _BINS), "vals": widths, **summary}
