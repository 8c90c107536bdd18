"""What the components go with in the sheet."""

import numpy as np
import pandas as pd

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.association import Association
from expr_pca.messages import joined
from expr_pca.report import formats
from expr_pca.report.data import PageData
from expr_pca.report.formats import p_value
from expr_pca.report.parts import MAX_ROWS, Cell, Column, Section, Table, reasons, shaded, table


def explained_shares(table: pd.DataFrame) -> pd.Series:
    """The share of all variance that each column goes with in the leading components, the largest first."""
    shares = (table["adj_r2"] * table["variance_ratio"]).astype(float).groupby(table["covariate"], sort=False).sum()
    return shares.sort_values(ascending=False, kind="stable")


def section(association: Association, analysis: Analysis, data: PageData) -> Section | None:
    found = association.table
    if found.empty:
        return None
    ratio = found.groupby("pc", sort=False)["variance_ratio"].first()
    header = [Cell("Column"), *(Cell(f"{pc}\n{share:.0%}", "number lines") for pc, share in ratio.items())]
    names = explained_shares(found).index
    by_name = dict(list(found.groupby("covariate", sort=False)))
    rows = [[Cell(name), *map(_association_cell, by_name[name].itertuples())] for name in names[:MAX_ROWS]]
    remark = "pc_association.tsv has every p-value."
    if len(names) > MAX_ROWS:
        remark = f"The {MAX_ROWS} strongest of {len(names):,} columns; {remark}"
    ranked = found.sort_values("p_value", kind="stable")
    columns: dict[str, Column] = {
        "covariate": ("Column", str),
        "pc": ("Component", str),
        "adj_r2": ("Adjusted R²", formats.fixed),
        "n": ("n", formats.whole),
        "p_value": ("p", p_value),
        "adj_p_value": ("Adjusted p", p_value),
    }
    blocks = [
        Table("Share of each component that goes with each column (adjusted R²)", header, rows, remark, is_map=True),
        table("The links in figures, the most significant first", ranked, None, columns, limit=20, folded=True),
        *reasons("Columns left out", "Column", found.attrs.get("skipped", {}), folded=True),
    ]
    reading = (
        "Darker is stronger, and bold with * is significant (adjusted p < 0.05). Each column is taken alone, so a "
        "batch that holds more of one group shows here even if it has no effect of its own."
    )
    return Section("association", "Components and covariates", _strongest(found), reading, blocks, status="info")


def _association_cell(row: tuple) -> Cell:
    r2, p, n = (getattr(row, name) for name in ("adj_r2", "adj_p_value", "n"))
    star = "*" if p < 0.05 else ""
    text = formats.ABSENT if np.isnan(r2) else f"{r2:.2f}{star}"
    return shaded(text, r2, strong=p < 0.05, hint=f"adjusted p = {p_value(p)}, n = {n:,}")


def _strongest(found: pd.DataFrame) -> str:
    significant = found[found["adj_p_value"] < 0.05]
    best = significant.loc[significant.groupby("pc", sort=False)["adj_r2"].idxmax()].head(3)
    said = [f"{row.pc} goes most with {row.covariate!r} ({row.adj_r2:.2f})" for row in best.itertuples()]
    if not said:
        return "No column of the sample sheet goes significantly with a leading component."
    return f"{joined(said)}."
