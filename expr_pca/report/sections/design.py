"""How the groups are spread over the batches, and what that costs each comparison."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.design.check import DesignAudit
from expr_pca.checks.findings import Finding
from expr_pca.pl import palette
from expr_pca.pl.labels import distinguished, shortened
from expr_pca.report import formats
from expr_pca.report.data import PageData, packed
from expr_pca.report.formats import number, whole
from expr_pca.report.parts import (
    MAX_ROWS,
    Block,
    Cell,
    Column,
    Figure,
    Section,
    Table,
    figure,
    messages_of,
    shaded,
    table,
)
from expr_pca.study.columns import covariate

#: The most levels across a cross-table, and the most whose names are not written upright.
_ACROSS, _FLAT = 40, 12
_MAX_FIGURES = 4


def section(found: DesignAudit, analysis: Analysis, data: PageData) -> Section | None:
    if not (found.crosstabs or found.findings):
        return None
    crosstabs = list(found.crosstabs.values())
    blocks: list[Block] = [_spread(counts, found.findings, analysis, data) for counts in crosstabs[:_MAX_FIGURES]]
    blocks += map(_crosstab, crosstabs)
    frame = found.comparisons.sort_values("variance_inflation", ascending=False, kind="stable")
    names = (frame["phenotype"] + ": " + frame["level"] + " vs " + frame["baseline"]).where(
        frame["level"] != "", frame["phenotype"]
    )
    columns: dict[str, Column] = {
        "estimable": ("Can be made", lambda can: Cell("yes") if can else Cell("no", severity="critical")),
        "variance_inflation": ("Variance inflation", number),
        "n": ("n", whole),
        "effective_n": ("Effective n", number),
        "batches": ("Batches that inform it", lambda text: Cell(shortened(text, 80) or formats.ABSENT, hint=text)),
    }
    blocks.append(table("Comparisons, the worst first", frame.set_axis(names.array), "Comparison", columns))
    if found.rerun:
        rerun = pd.DataFrame(analysis.adata.obs).loc[list(found.rerun)]
        known: dict[str, Column] = {name: (name, str) for name in analysis.roles.columns}
        blocks.append(table("Samples to run again, together in one batch", rerun, "Sample", known))
    summary = messages_of(found.findings) or (
        "Every comparison can be made with batch in the model, which inflates the variance of the worst by a factor "
        f"of {number(found.variance_inflation)}."
    )
    reading = (
        "Ideally every batch holds every group: two groups can be told apart from batch only where batches link them. "
        "The effective n is the number of samples that would give the same precision without batches; a variance "
        "inflation above 4 is nearly confounded."
    )
    return Section("design", "Study design", summary, reading, blocks, found.findings)


def _spread(counts: pd.DataFrame, findings: Sequence[Finding], analysis: Analysis, data: PageData) -> Figure:
    """Each batch's samples by group. A quantity, or more groups than colours, is drawn a point a sample."""
    shown, by = str(counts.index.name), str(counts.columns.name)
    title, column = f"{shown} by {by}", covariate(analysis.adata, shown)
    shows = [f for f in findings if {shown, by} <= {f.evidence.get("phenotype"), *f.evidence.get("columns", ())}]
    if column.levels is None or len(counts) > len(palette.COLORS):
        y = data.per_sample(pd.Series(column.values + column.is_factor, analysis.adata.obs_names))
        label = shortened(shown, 18) + (" (its nth level)" if column.is_factor else "")
        return figure(title, "row", shows=shows, wide=True, y=y, yLabel=label, colour=data.colour(by))
    levels = zip(distinguished(counts.index, 28), palette.COLORS, counts.to_numpy(), strict=False)
    stacks = [{"name": name, "color": color, "values": packed(row)} for name, color, row in levels]
    axes: dict[str, Any] = {
        "names": distinguished(counts.columns, 16),
        "xLabel": shortened(by, 44),
        "yLabel": "Samples",
    }
    return figure(title, "stacks", shows=shows, wide=True, stacks=stacks, counts=True, **axes)


def _crosstab(counts: pd.DataFrame) -> Table:
    down, across = str(counts.index.name), str(counts.columns.name)
    is_numeric = list(counts.index) == ["n", "min", "mean", "max"]
    title = f"{down} by {across}" if is_numeric else f"Samples by {down} and {across}"
    down, across = shortened(down, 24), shortened(across, 24)
    if counts.shape[1] > (_FLAT if is_numeric else _ACROSS) and counts.shape[1] > counts.shape[0]:
        counts, down, across = counts.T, across, down
    shown, most = counts.iloc[:MAX_ROWS, :_ACROSS], counts.to_numpy().max()

    def cell(value: float) -> Cell:
        if is_numeric:
            return Cell(whole(value) if float(value).is_integer() else number(value), "number")
        return shaded(whole(value), 0.08 + 0.3 * value / most) if value else Cell("·", "number")

    kind = "number upright" if shown.shape[1] > _FLAT else "number"
    labels = distinguished(shown.columns, 24)
    header = [
        Cell(f"{down} ↓ {across} →"),
        *(Cell(label, kind, hint=str(level)) for label, level in zip(labels, shown, strict=True)),
    ]
    rows = [[Cell(str(level)), *map(cell, row)] for level, row in zip(shown.index, shown.to_numpy(), strict=True)]
    remark = "" if shown.shape == counts.shape else "Part of a table of {:,} × {:,}.".format(*counts.shape)
    return Table(title, header, rows, remark, is_map=True)
