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
from expr_pca.report.pathways import pathway_sentence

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
    """The heading of each column to show: no empty one, and against a component no uncalibrated p-value."""
    p, adjusted = p_columns(genes)
    if p != "P.Value":
        wanted = {"logFC": "Slope", "AveExpr": "Average", "t": "t", p: "Calibrated p"}
    elif "F" in genes.columns:
        names = fold_changes(genes)[:n_fold_changes]
        levels = distinguished((name.removeprefix("logFC.").rsplit("_vs_", 1)[0] for name in names), 12)
        wanted = {name: f"logFC {level}" for name, level in zip(names, levels, strict=True)}
        wanted |= {"AveExpr": "Average", "F": "F", p: "p"}
    else:
        wanted = {"logFC": "logFC", "AveExpr": "Average", "t": "t", p: "p"}
    wanted[adjusted] = "Adjusted p"
    return {key: heading for key, heading in wanted.items() if not np.isnan(genes[key].to_numpy()).all()}


def positions(genes: pd.DataFrame, shown: Mapping[str, str]) -> dict[str, int | None]:
    """Where the effect and the adjusted p-value are among the shown columns, if they are."""
    keys = {"effect": "logFC", "adjusted": p_columns(genes)[1]}
    return {role: list(shown).index(key) if key in shown else None for role, key in keys.items()}


def plots(genes: pd.DataFrame, shown: Mapping[str, str], table: int | None) -> list[Figure]:
    """The plots of the page's table `table` that its columns allow. An F test has no one fold change to draw."""
    p, _ = p_columns(genes)
    labels = {
        "logFC": effect_label(genes),
        "AveExpr": f"Average {expression_label(genes)}",
        p: f"−log₁₀ {shown.get(p, '').lower()}",
    }
    wanted = {"Volcano plot": ("logFC", p), "MA plot": ("AveExpr", "logFC")}
    if "logFC" not in shown:
        wanted = {"Significance against expression": ("AveExpr", p)}
    made = []
    for title, (x, y) in wanted.items():
        if x in shown and y in shown:
            axes: dict[str, Any] = {"x": list(shown).index(x), "y": list(shown).index(y), **positions(genes, shown)}
            made.append(figure(title, "genes", table=table, xLabel=labels[x], yLabel=labels[y], **axes))
    return made


def caveats(top: TopGenes) -> list[str]:
    """A table's caveats. The pages show no uncalibrated p-value, so they need no warning of them."""
    about = top.table.attrs
    kinds = zip(about["caveats"], about["caveat_kinds"], strict=True)
    return [caveat for caveat, kind in kinds if kind != CaveatKind.UNCALIBRATED]


def summary(top: TopGenes) -> str:
    about = top.table.attrs
    found = about["n_significant"]
    said = [f"The table {'ranks the genes by' if found is None else 'tests'} {about['tested']}", *caveats(top)]
    if found is not None:
        count = f"{found:,} of {counted(about['n_tested'], 'gene')} {'is' if found == 1 else 'are'} significant"
        ways = top.up_and_down
        split = f": {ways[0]:,} up and {ways[1]:,} down" if found and ways else ""
        said.insert(0, f"{count} at {FDR:.0%} FDR{split}")
    if top.gene_sets is not None:
        said.append(pathway_sentence(top.gene_sets))
    return " ".join(map(sentence, said))


def outline(genes: pd.DataFrame, n_first: int) -> pd.DataFrame:
    """The first genes, and of the rest one for each dot that their plots would show."""
    p, adjusted = p_columns(genes)
    if len(genes) <= n_first:
        return genes
    effect = _steps(genes["logFC"].to_numpy()) if "logFC" in genes.columns else None
    average, strength = _steps(genes["AveExpr"].to_numpy()), _steps(log10_p(genes[p]))
    keep = np.arange(len(genes)) < n_first
    for x, y in [(average, strength)] if effect is None else [(effect, strength), (average, effect)]:
        dot = 2 * (x * (_DOTS + 1) + y) + (genes[adjusted].to_numpy() < FDR)
        keep[np.unique(dot, return_index=True)[1]] = True
    return genes[keep]


def _steps(values: Floats) -> Floats:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return np.rint(_DOTS * (values - low) / (high - low or 1))
