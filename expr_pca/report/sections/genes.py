"""The top genes for PC1 and for each phenotype."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from expr_pca.checks.analysis import Analysis
from expr_pca.messages import counted, sentence
from expr_pca.models.top_genes import TopGenes, gene_step
from expr_pca.pl.labels import distinguished
from expr_pca.pl.results import log10_p, p_columns, p_counts
from expr_pca.report import formats
from expr_pca.report.data import PageData
from expr_pca.report.parts import Block, Column, Figure, Section, Table, figure, table

#: Rows written as HTML; the script has the rest.
_FIRST_ROWS = 12
#: The numbers in all the gene tables together, and the genes in any: about 2.5 MB, and their names.
_MAX_CELLS, _MAX_GENES = 420_000, 30_000
_MAX_FOLD_CHANGES = 4
_FORMATS = dict.fromkeys(["P.Value", "adj.P.Val", "P.calibrated", "adj.P.calibrated"], "p") | {
    "variance_share": "share"
}
_WRITERS = {"number": formats.number, "share": formats.percent, "p": formats.p_value}


def sections(analysis: Analysis, data: PageData) -> list[Section]:
    tops = [*analysis.top.items(), *([("PC1", analysis.top_pc1)] if analysis.top_pc1 else [])]
    width = sum(len(_headings(top.table)) + 1 for _, top in tops)
    n_genes = min(_MAX_GENES, _MAX_CELLS // max(width, 1))
    made = [_section(f"genes-{i + 1}", name, top, n_genes, data) for i, (name, top) in enumerate(tops)]
    absent = [name for name in analysis.roles.phenotype if name not in analysis.top]
    return [*(_refused(f"no-genes-{i + 1}", name, analysis) for i, name in enumerate(absent)), *made]


def _refused(anchor: str, name: str, analysis: Analysis) -> Section:
    """Says why there is no table, where a reader will look for one."""
    summary = f"Genes were not tested for {name!r}. {analysis.skipped.get(gene_step(name), '')}"
    reading = "This does not mean that no gene differs: the test could not be made."
    is_confounded = analysis.design is not None and analysis.design.confounded
    return Section(anchor, f"Top genes: {name}", summary, reading, [], status="critical" if is_confounded else "note")


def gene_table(title: str, genes: pd.DataFrame, headings: Mapping[str, str], data: PageData, **options: Any) -> Table:
    """A table that sorts and searches, of the named numeric columns."""
    kinds = {name: _FORMATS.get(name, "number") for name in headings}
    values = [
        (headings[name], kind, log10_p(genes[name]) if kind == "p" else genes[name]) for name, kind in kinds.items()
    ]
    first = genes.iloc[:_FIRST_ROWS][list(headings)]
    columns: dict[str, Column] = {}
    if data.symbols is not None:
        first, columns["symbol"] = first.assign(symbol=data.symbols[first.index]), ("Symbol", str)
    for name, heading in headings.items():
        columns[name] = (heading, _WRITERS[kinds[name]])
    return table(title, first, "Gene", columns, genes=data.add_genes(genes.index, values), **options)


def _fold_changes(genes: pd.DataFrame) -> list[str]:
    return [name for name in map(str, genes.columns) if name.startswith("logFC.")]


def _headings(genes: pd.DataFrame) -> dict[str, str]:
    p, adjusted = p_columns(genes)
    if p != "P.Value":
        calibrated = {p: "Calibrated p", adjusted: "Adjusted p"} if genes[p].notna().any() else {}
        return {"logFC": "Slope", "AveExpr": "Average", "t": "t", **calibrated}
    if "F" in genes.columns:
        names = _fold_changes(genes)[:_MAX_FOLD_CHANGES]
        levels = distinguished((name.removeprefix("logFC.").rsplit("_vs_", 1)[0] for name in names), 12)
        effects = {name: f"log₂ FC {level}" for name, level in zip(names, levels, strict=True)}
        return effects | {"AveExpr": "Average", "F": "F", p: "p", adjusted: "Adjusted p"}
    return {"logFC": "log₂ FC", "AveExpr": "Average", "t": "t", p: "p", adjusted: "Adjusted p"}


def _section(anchor: str, name: str, top: TopGenes, n_genes: int, data: PageData) -> Section:
    genes, headings = top.table, _headings(top.table)
    p, _ = p_columns(genes)
    part = f", the top {n_genes:,} genes" if len(genes) > n_genes else ""
    n_levels = len(_fold_changes(genes))
    remark = f"The first {_MAX_FOLD_CHANGES} of {n_levels} fold changes." * (n_levels > _MAX_FOLD_CHANGES)
    listed = gene_table(f"The strongest first{part}", genes.iloc[:n_genes], headings, data, remark=remark)
    blocks: list[Block] = [listed]
    # The page shows no uncalibrated p-value, so it needs no warning of them.
    caveats = [caveat for caveat in genes.attrs["caveats"] if "P.Value" not in caveat]
    said = [f"The table tests {genes.attrs['tested']}", *caveats]
    reading = (
        f"The model is {top.formula}. Click a heading to sort by it; the top_genes file has every gene and column."
    )
    if "against" in genes.attrs["tested"]:
        reading += " To compare against another level, give --reference COLUMN=LEVEL."
    if (found := genes.attrs["n_significant"]) is not None:
        tested = counted(genes.attrs["n_tested"], "gene")
        said.insert(0, f"{found:,} of {tested} {'is' if found == 1 else 'are'} significant at 5% FDR")
        histogram = figure("P-values", "histogram", counts=p_counts(genes[p]).tolist(), label=headings[p])
        blocks = [_volcano(genes, headings, listed, part), histogram, listed]
        reading += " The histogram should be flat but for a peak at zero; another shape points to a missing factor."
        if p != "P.Value":
            reading += (
                " PC1 is made from these same genes, so ordinary p-values would be too small: these are calibrated."
            )
    summary = " ".join(map(sentence, said))
    return Section(anchor, f"Top genes: {name}", summary, reading, blocks, status="note" if caveats else "info")


def _volcano(genes: pd.DataFrame, headings: Mapping[str, str], listed: Table, part: str) -> Figure:
    """Drawn from the listed table's columns. A test of several levels has no one fold change to draw."""
    p, adjusted = p_columns(genes)
    if "logFC" not in headings:
        title, x, label = "Significance against expression", "AveExpr", "Average log₂ expression"
    else:
        title, x, label = "Volcano plot", "logFC", "log₂ fold change" if p == "P.Value" else "Slope on PC1"
    at = list(headings).index
    labels: dict[str, Any] = {"xLabel": label, "yLabel": f"−log₁₀ {headings[p].lower()}"}
    return figure(title + part, "genes", table=listed.genes, x=at(x), y=at(p), adjusted=at(adjusted), **labels)
