"""Columns that might be a batch."""

from typing import Any

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.findings import Severity
from expr_pca.checks.suspects.check import Suspects
from expr_pca.messages import counted
from expr_pca.pl import palette
from expr_pca.report.data import MAX_COMPONENTS, PageData
from expr_pca.report.formats import p_value
from expr_pca.report.parts import (
    Block,
    Cell,
    Column,
    Figure,
    Section,
    bars,
    figure,
    messages_of,
    reasons,
    table,
)

_SUSPECTS: dict[str, Severity] = {"suspect": "warning", "confounded": "warning", "inconclusive": "note", "none": "ok"}


def section(found: Suspects, analysis: Analysis, data: PageData) -> Section | None:
    if found.table.empty:
        return None
    columns: dict[str, Column] = {
        "variance_share": ("Share of variance", bars(found.table["variance_share"], palette.ACCENT)),
        "kind": ("Kind", str),
        "p_value": ("p", p_value),
        "adj_p_value": ("Adjusted p", p_value),
        "status": ("Verdict", lambda status: Cell(status, severity=_SUSPECTS[status])),
    }
    blocks: list[Block] = [
        _on_its_components(str(found.table.index[0]), found.table["column"].iloc[0], analysis, data),
        table("Each candidate, tested as if it were the batch", found.table, "Candidate", columns),
        *reasons("Columns left out", "Column", found.skipped, folded=True),
    ]
    summary = messages_of(found.findings[:3]) or f"No sign of a batch in {counted(len(found.table), 'candidate')}."
    reading = (
        "The columns of the sheet that were given no role, dates and library size were each tried as a batch, allowing "
        "for the number of tries. A suspect may be biology: only you know what the column records."
    )
    return Section("suspects", "Suspected batches", summary, reading, blocks, found.findings)


def _on_its_components(name: str, column: str, analysis: Analysis, data: PageData) -> Figure:
    """A score plot coloured by a candidate, on the two components that go most with its column of the sheet."""
    found = analysis.association
    strongest = found[found["covariate"] == column].dropna(subset="adj_r2").sort_values("adj_r2")["pc"].tail(2)
    pcs = sorted(data.scores.columns.get_indexer(strongest).tolist())
    axes: dict[str, Any] = dict(zip("xy", pcs, strict=True)) if len(pcs) == 2 and pcs[1] < MAX_COMPONENTS else {}
    return figure(
        f"By {name}, the leading candidate", "scores", wide=True, source=data.main, colour=data.colour(name), **axes
    )
