"""Which columns of a table of genes the pages show, and which plots they draw from them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from expr_pca.core.types import Floats
from expr_pca.messages import counted, sentence
from expr_pca.models.caveats import CaveatKind
from expr_pca.models.top_genes import FDR, TopGenes
from expr_pca.pl.labels import distinguished
from expr_pca.pl.results import effect_label, expression_label, log10_p, p_columns
from expr_pca.report.parts import Figure, figure

MAX_FOLD_CHANGES = 4
#: About this many dots fill a plot's axis.
_DOTS = 110
_P_VALUES = ("P.Value", "adj.P.Val", "P.calibrated", "adj.P.calibrated")


class GeneColumn(NamedTuple):
    #: Its name in the TSV file, and its heading.
    key: str
    name: str
    #: "number", "share", or "p" for a p-value, whose values are its log10.
    format: str
    #: None stands for the genes' averages, which the explorer holds once.
    values: Floats | None


def gene_columns(genes: pd.DataFrame, headings: Mapping[str, str]) -> list[GeneColumn]:
    return [
        GeneColumn(key, name, "p", log10_p(genes[key]))
        if key in _P_VALUES
        else GeneColumn(key, name, "share" if key == "variance_share" else "number", genes[key].to_numpy())
        for key, name in headings.items()
    ]


def fold_changes(genes: pd.DataFrame) -> list[str]:
    """The columns of an F test's fold changes."""
    return [name for name in map(str, genes.columns) if name.startswith("logFC.")]


def headings(genes: pd.DataFrame, n_fold_changes: int = MAX_FOLD_CHANGES) -> dict[str, str]:
    """The heading of each column to show. Against a component, no uncalibrated p-value is."""
    p, adjusted = p_columns(genes)
    if p != "P.Value":
        calibrated = {p: "Calibrated p", adjusted: "Adjusted p"} if genes[p].notna().any() else {}
        return {"logFC": "Slope", "AveExpr": "Average", "t": "t", **calibrated}
    if "F" in genes.columns:
        names = fold_changes(genes)[:n_fold_changes]
        levels = distinguished((name.removeprefix("logFC.").rsplit("_vs_", 1)[0] for name in names), 12)
        effects = {name: f"logFC {level}" for name, level in zip(names, levels, strict=True)}
        return effects | {"AveExpr": "Average", "F": "F", p: "p", adjusted: "Adjusted p"}
    return {"logFC": "logFC", "AveExpr": "Average", "t": "t", p: "p", adjusted: "Adjusted p"}


def positions(genes: pd.DataFrame, shown: Mapping[str, str]) -> dict[str, int | None]:
    """Where the effect and the adjusted p-value are among the shown columns, if they are."""
    keys = {"effect": "logFC", "adjusted": p_columns(genes)[1]}
    return {role: list(shown).index(key) if key in shown else None for role, key in keys.items()}


def plots(genes: pd.DataFrame, shown: Mapping[str, str], table: int | None) -> list[Figure]:
    """The volcano and MA plots of the page's table `table`. An F test has no one fold change, and so one plot."""
    if genes.attrs["n_significant"] is None:
        return []
    p, _ = p_columns(genes)
    labels = {
        "logFC": effect_label(genes),
        "AveExpr": f"Average {expression_label(genes)}",
        p: f"−log₁₀ {shown[p].lower()}",
    }

    def plot(title: str, x: str, y: str) -> Figure:
        axes: dict[str, Any] = {"x": list(shown).index(x), "y": list(shown).index(y)}
        axes |= {"xLabel": labels[x], "yLabel": labels[y], **positions(genes, shown)}
        return figure(title, "genes", table=table, **axes)

    if "logFC" not in shown:
        return [plot("Significance against expression", "AveExpr", p)]
    return [plot("Volcano plot", "logFC", p), plot("MA plot", "AveExpr", "logFC")]


def caveats(top: TopGenes) -> list[str]:
    """A table's caveats. The pages show no uncalibrated p-value, so they need no warning of them."""
    about = top.table.attrs
    kinds = zip(about["caveats"], about["caveat_kinds"], strict=True)
    return [caveat for caveat, kind in kinds if kind != CaveatKind.UNCALIBRATED]


def summary(top: TopGenes) -> str:
    about = top.table.attrs
    said = [f"The table tests {about['tested']}", *caveats(top)]
    if (found := about["n_significant"]) is not None:
        count = f"{found:,} of {counted(about['n_tested'], 'gene')} {'is' if found == 1 else 'are'} significant"
        ways = top.up_and_down
        split = f": {ways[0]:,} up and {ways[1]:,} down" if found and ways else ""
        said.insert(0, f"{count} at {FDR:.0%} FDR{split}")
    return " ".join(map(sentence, said))


def outline(genes: pd.DataFrame, n_first: int) -> pd.DataFrame:
    """The first genes, and of the rest one for each dot that their plots would show."""
    p, adjusted = p_columns(genes)
    if len(genes) <= n_first or genes.attrs["n_significant"] is None:
        return genes.iloc[:n_first]
    effect = _steps(genes["logFC"].to_numpy()) if "logFC" in genes.columns else None
    average, strength = _steps(genes["AveExpr"].to_numpy()), _steps(log10_p(genes[p]))
    keep = np.arange(len(genes)) < n_first
    for x, y in [(average, strength)] if effect is None else [(effect, strength), (average, effect)]:
        dot = 2 * (x * (_DOTS + 1) + y) + (genes[adjusted].to_numpy() < FDR)
        keep[np.unique(dot, return_index=True)[1]] = True
    return genes[keep]


def _steps(values: Floats) -> Floats:
    low, high = np.nanmin(values), np.nanmax(values)
    return np.rint(_DOTS * (values - low) / (high - low or 1))
