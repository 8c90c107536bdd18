"""The share of the variance that each named column explains."""

from typing import Any

import pandas as pd

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.shares import VarianceShares
from expr_pca.core.rle import QUANTILES
from expr_pca.messages import listing
from expr_pca.pl import palette
from expr_pca.pl.labels import distinguished
from expr_pca.report.data import PageData, packed
from expr_pca.report.formats import percent, whole
from expr_pca.report.parts import (
    Block,
    Column,
    Section,
    bar,
    figure,
    table,
)


def section(found: VarianceShares, analysis: Analysis, data: PageData) -> Section | None:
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
    given = " after allowing for the other columns" if len(frame) > 1 else ""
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
