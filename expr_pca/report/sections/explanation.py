"""What each component is, and its top genes."""

import numpy as np
import pandas as pd

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.explanation.check import Explanation
from expr_pca.checks.explanation.links import Components
from expr_pca.report import formats
from expr_pca.report.data import PageData
from expr_pca.report.parts import Block, Cell, Column, Section, Table, table
from expr_pca.report.sections.genes import gene_table
from expr_pca.study.gene_sets import set_title
from expr_pca.study.genes import gene_labels

#: The genes named at each end of a component, and those in its table.
_NAMED, _LISTED = 8, 200
_READING = (
    "A column is named if it explains a quarter of the component or more, and a technical measure only if its own "
    "genes lead the component. A gene set is named if its genes lie together at one end, far more than others of like "
    "expression and length do. These are links, not causes, and which end is the high one is arbitrary."
)


def section(explanation: Explanation, analysis: Analysis, data: PageData) -> Section:
    components, genes = explanation.components, pd.DataFrame(analysis.adata.var)
    ranked = {name: _ranked(components, name, genes.index) for name in explanation.leading}
    blocks: list[Block] = [_ends(ranked, gene_labels(genes))]
    if len(links := explanation.table):
        columns: dict[str, Column] = {
            "pc": ("Component", str),
            "kind": ("Kind", str),
            "name": ("Name", str),
            "strength": ("Strength", formats.fixed),
            "end": ("End", str),
            "adj_p_value": ("Adjusted p", formats.p_value),
        }
        links = links.assign(
            name=links["name"].map(set_title), end=links["direction"].map({1: "high", -1: "low", 0: ""})
        )
        remark = (
            "The strength is an adjusted R², or a set's mean normal score. components_explained.tsv has every test."
        )
        blocks.append(table("The links in figures", links, None, columns, remark, folded=True))
    headings = {"loading": "Loading", "AveExpr": "Average"}
    blocks += [gene_table(f"Top genes of {name}", top, headings, data, folded=True) for name, top in ranked.items()]
    summary = "\n".join(explanation.lines())
    return Section("explanation", "What the components are", summary, _READING, blocks, status="info")


def _ranked(components: Components, name: str, genes: pd.Index) -> pd.DataFrame:
    """The genes with the largest loadings at each end, the largest first."""
    loadings = components.loadings[:, components.names.index(name)]
    order = np.argsort(loadings)[: np.isfinite(loadings).sum()]
    ends = np.union1d(order[: _LISTED // 2], order[-_LISTED // 2 :])
    top = ends[np.argsort(-np.abs(loadings[ends]), kind="stable")]
    return pd.DataFrame({"loading": loadings[top], "AveExpr": components.means[top]}, genes[top])


def _ends(ranked: dict[str, pd.DataFrame], labels: pd.Series) -> Table:
    rows = []
    for name, top in ranked.items():
        ends = (top.index[sign * top["loading"] > 0][:_NAMED] for sign in (1, -1))
        rows.append([Cell(name), *(Cell(", ".join(dict.fromkeys(labels[end]))) for end in ends)])
    return Table("The genes at each end", [Cell("Component"), Cell("High end"), Cell("Low end")], rows)
