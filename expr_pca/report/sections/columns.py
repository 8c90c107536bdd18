"""What the sheet's columns explain: those that might be a batch, and the share of each that was named."""

from typing import Any

import pandas as pd

from expr_pca.checks.findings import Severity
from expr_pca.core.rle import QUANTILES
from expr_pca.messages import counted, listing
from expr_pca.pl import palette
from expr_pca.pl.labels import distinguished
from expr_pca.report.data import MAX_COMPONENTS, PageData, packed
from expr_pca.report.formats import p_value, percent, whole
from expr_pca.report.parts import (
    Block,
    Cell,
    Column,
    Figure,
    Section,
    bar,
    bars,
    figure,
    reasons,
    table,
    told,
)
from expr_pca.workflow.analysis import Analysis

_SUSPECTS: dict[str, Severity] = {"suspect": "warning", "confounded": "warning", "inconclusive": "note", "none": "ok"}


def suspects(analysis: Analysis, data: PageData) -> Section | None:
    found = analysis.suspects
    if found is None or found.table.empty:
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
    summary = told(found.findings[:3]) or f"No sign of a batch in {counted(len(found.table), 'candidate')}."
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


def shares(analysis: Analysis, data: PageData) -> Section | None:
    found = analysis.shares
    if found is None:
        return None
    frame = found.table.assign(median=found.genes.median(), many=(found.genes > 0.25).sum())
    frame = frame.sort_values("share", ascending=False, kind="stable")
    longest = max(frame["share"].max(), found.shared, found.residual)
    colors = dict.fromkeys(analysis.roles.batch, palette.ACCENT)
    cells = [bar(share, longest, colors.get(name, palette.MAIN)) for name, share in frame["share"].items()]
    rest = {"(shared)": found.shared} if len(frame) > 1 else {}
    rest["(unexplained)"] = found.residual
    others = pd.DataFrame({"bar": [bar(share, longest, palette.MISSING) for share in rest.values()]}, list(rest))
    columns: dict[str, Column] = {
        "bar": ("Its own share", lambda cell: cell),
        "alone": ("Taken alone", percent),
        "median": ("In the median gene", percent),
        "many": ("Genes over 25%", whole),
    }
    spec: dict[str, Any] = {
        "names": distinguished(frame.index, 16),
        "colors": [colors.get(name, palette.MAIN) for name in frame.index],
        "quantiles": [packed(row) for row in found.genes[frame.index].quantile(QUANTILES).fillna(0).clip(0).to_numpy()],
    }
    blocks: list[Block] = [
        figure("Gene by gene", "spreads", wide=True, xLabel="Column", yLabel="Share of a gene's variance", **spec),
        table("Share of all variance", pd.concat([frame.assign(bar=cells), others]), "Column", columns),
    ]
    given = " after allowing for the other columns" * (len(frame) > 1)
    summary = (
        f"{listing(frame.index[:1])} accounts for {percent(frame['share'].iloc[0])} of the variance{given}, and "
        f"{percent(found.residual)} is not explained by any of these columns."
    )
    if found.shared >= 0.01:
        summary += f" Another {percent(found.shared)} cannot be assigned to just one of them."
    reading = (
        "A column's own share is what it explains given the others, less what chance would give. Where columns "
        "overlap, the variance that they explain together but not apart is shared. A box holds the middle half of "
        "the genes, and its line nine in ten."
    )
    return Section("shares", "Variance shares", summary, reading, blocks, status="info")
