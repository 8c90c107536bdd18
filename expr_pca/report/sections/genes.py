"""The top genes of each comparison and of PC1, and an overview of the comparisons."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from expr_pca.checks.analysis import Analysis
from expr_pca.messages import counted
from expr_pca.models.top_genes import FDR, TopGenes, gene_step, overlaps, overview
from expr_pca.pl import palette
from expr_pca.pl.results import p_columns, p_counts
from expr_pca.report import formats, gene_columns
from expr_pca.report.data import PageData
from expr_pca.report.parts import Block, Cell, Column, Section, Status, Table, bar, figure, shaded, table
from expr_pca.report.pathways import pathway_table

#: Rows written as HTML; the script has the rest.
_FIRST_ROWS = 12
#: The numbers that all the gene tables list together, and the genes in any: about 2.5 MB, and their names.
_MAX_CELLS, _MAX_GENES = 420_000, 30_000
_WRITERS = {"number": formats.number, "share": formats.percent, "p": formats.p_value}


def sections(analysis: Analysis, data: PageData) -> list[Section]:
    tops = [*analysis.top.values(), *([analysis.top_pc1] if analysis.top_pc1 else [])]
    width = sum(len(gene_columns.headings(top.table)) + 1 for top in tops)
    n_genes = min(_MAX_GENES, _MAX_CELLS // max(width, 1))
    made = [_section(i, top, n_genes, data) for i, top in enumerate(tops)]
    absent = [name for name in analysis.roles.phenotype if gene_step(name) in analysis.skipped]
    refused = [_refused(f"no-genes-{i + 1}", name, analysis) for i, name in enumerate(absent)]
    return [*refused, *([_overview(analysis.top)] if len(analysis.top) > 1 else []), *made]


def _anchor(position: int) -> str:
    return f"genes-{position + 1}"


def _refused(anchor: str, name: str, analysis: Analysis) -> Section:
    """Says why there is no table, where a reader will look for one."""
    summary = f"Genes were not tested for {name!r}. {analysis.skipped[gene_step(name)]}"
    reading = "This does not mean that no gene differs: the test could not be made."
    is_confounded = analysis.design is not None and analysis.design.confounded
    return Section(anchor, f"Top genes: {name}", summary, reading, [], status="critical" if is_confounded else "note")


def _overview(tops: Mapping[str, TopGenes]) -> Section:
    frame = overview(tops).drop(columns="tested").astype(float)
    numbered = [f"{i + 1}. {top.comparison.title}" for i, top in enumerate(tops.values())]
    frame["link"] = [Cell(title, link=_anchor(i)) for i, title in enumerate(numbered)]
    longest = np.nan_to_num(frame[["up", "down"]].to_numpy()).max() or 1

    def bars(color: str) -> Any:
        return lambda count: bar(count, longest, color, formats.whole)

    columns: dict[str, Column] = {
        "link": ("Comparison", lambda cell: cell),
        "n_tested": ("Tested", formats.whole),
        "significant": ("Significant", formats.whole),
        "up": ("Up", bars(palette.ACCENT)),
        "down": ("Down", bars(palette.MAIN)),
    }
    counts = table(f"Genes at {FDR:.0%} FDR", frame, None, columns, limit=len(frame))
    n_any = len({gene for top in tops.values() for gene in top.significant.tolist()})
    summary = f"The {len(tops):,} comparisons together find {counted(n_any, 'significant gene')}."
    reading = (
        "Each comparison's false discovery rate is controlled on its own. A test of several levels at once has no "
        "direction. A gene that is significant in one comparison and not in another need not differ between them, "
        "and comparisons with the same reference share its noise, and so some genes."
    )
    blocks = [counts, _overlaps(overlaps(tops).to_numpy(), numbered)]
    return Section("comparisons", "Comparisons", summary, reading, blocks, status="info")


def _overlaps(shared: np.ndarray, titles: list[str]) -> Table:
    def cell(row: int, column: int) -> Cell:
        n, own = shared[row, column], shared[row, row]
        if row == column:
            return Cell(formats.whole(n), "number strong")
        return shaded(formats.whole(n), n / own if own else 0, hint=f"{n:,} of the {own:,} genes of {titles[row]}")

    header = [Cell("Comparison"), *(Cell(str(i + 1), "number", hint=title) for i, title in enumerate(titles))]
    rows = [[Cell(title), *(cell(i, j) for j in range(len(titles)))] for i, title in enumerate(titles)]
    remark = "Darker is a larger share of the row's genes."
    return Table("Genes that are significant in both", header, rows, remark, is_map=True)


def gene_table(
    title: str,
    genes: pd.DataFrame,
    headings: Mapping[str, str],
    data: PageData,
    listed: int | None = None,
    **options: Any,
) -> Table:
    """A table that sorts and searches, of the named numeric columns. Rows past `listed` are only for its plots."""
    values = gene_columns.gene_columns(genes, headings)
    first, rows = genes.iloc[:_FIRST_ROWS], data.rows_of(genes.index)
    columns: dict[str, Column] = {}
    if data.symbols is not None:
        first = first.assign(symbol=data.symbols.iloc[rows[:_FIRST_ROWS]].to_numpy())
        columns["symbol"] = ("Symbol", str)
    columns |= {column.key: (column.name, _WRITERS[column.format]) for column in values}
    return table(title, first, "Gene", columns, genes=data.add_genes(rows, values, listed), **options)


def _section(position: int, top: TopGenes, n_genes: int, data: PageData) -> Section:
    genes, headings = top.table, gene_columns.headings(top.table)
    title = f"The top {n_genes:,} of {len(genes):,} genes" if len(genes) > n_genes else "Genes"
    n_levels, most = len(gene_columns.fold_changes(genes)), gene_columns.MAX_FOLD_CHANGES
    remark = f"The first {most} of {n_levels} fold changes." if n_levels > most else ""
    listed = gene_table(title, gene_columns.outline(genes, n_genes), headings, data, n_genes, remark=remark)
    blocks: list[Block] = [*gene_columns.plots(genes, headings, listed.genes)]
    reading = (
        f"The model is {top.formula}. Click a gene to mark it in the plots, or a heading to sort by it; the top_genes "
        "file has every gene and column."
    )
    if genes.attrs["n_significant"] is not None:
        p, _ = p_columns(genes)
        histogram = figure("P-values", "histogram", counts=p_counts(genes[p]).tolist(), label=headings[p])
        blocks.append(histogram)
        reading += " The histogram should be flat but for a peak at zero; another shape points to a missing factor."
        if p != "P.Value":
            reading += (
                " PC1 is made from these same genes, so ordinary p-values would be too small: these are calibrated."
            )
    blocks += [listed] if top.gene_sets is None else [listed, pathway_table(top.gene_sets)]
    status: Status = "note" if gene_columns.caveats(top) else "info"
    heading, summary = f"Top genes: {top.comparison.title}", gene_columns.summary(top)
    return Section(_anchor(position), heading, summary, reading, blocks, status=status, explore=position)
