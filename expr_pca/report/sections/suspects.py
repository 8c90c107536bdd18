"""Columns that might be a batch."""

from typing import Any

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.findings import Finding, Severity
from expr_pca.checks.suspects.check import Suspects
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

_SUSPECTS: dict[str, Severity] = {"suspect": "note", "confounded": "note", "inconclusive": "note", "none": "ok"}


def section(found: Suspects, analysis: Analysis, data: PageData) -> Section | None:
    if found.table.empty:
        return None
    # A measure is made from the same matrix, so its test is no evidence of a batch.
    shown = found.table.assign(status=found.table["status"].where(found.table["kind"] != "measure", "circular"))
    columns: dict[str, Column] = {
        "variance_share": ("Share of variance", bars(found.table["variance_share"], palette.ACCENT)),
        "kind": ("Kind", str),
        "p_value": ("p", p_value),
        "adj_p_value": ("Adjusted p", p_value),
        "status": ("Verdict", lambda status: Cell(status, severity=_SUSPECTS.get(status))),
    }
    blocks: list[Block] = [
        *(
            _on_its_components(finding, found, analysis, data)
            for finding in found.findings
            if finding.kind == "suspect"
        ),
        table("Each candidate, tested as if it were the batch", shown, "Candidate", columns),
        *reasons("Columns left out", "Column", found.skipped, folded=True),
    ]
    summary = messages_of(found.findings[:3]) or "No other column needs a place in the model."
    reading = (
        "The columns with no role, dates, parts of the ids and library size were each tried as a batch, allowing for "
        "the number of tries. A suspect may be biology: only you know what the column records."
    )
    return Section("suspects", "Suspected batches", summary, reading, blocks, found.findings)


def _on_its_components(finding: Finding, suspects: Suspects, analysis: Analysis, data: PageData) -> Figure:
    """A score plot coloured by a candidate, on the two components that go most with its column of the sheet."""
    name, found = finding.evidence["columns"][0], analysis.association
    column = suspects.table.loc[name, "column"]
    strongest = found[found["covariate"] == column].dropna(subset="adj_r2").sort_values("adj_r2")["pc"].tail(2)
    pcs = sorted(data.scores.columns.get_indexer(strongest).tolist())
    axes: dict[str, Any] = dict(zip("xy", pcs, strict=True)) if len(pcs) == 2 and pcs[1] < MAX_COMPONENTS else {}
    return figure(
        f"By {name}", "scores", wide=True, shows=[finding], source=data.main, colour=data.colour(name), **axes
    )
