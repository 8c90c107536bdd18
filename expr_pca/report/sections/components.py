"""The components: their sizes, the samples on them, and what they go with."""

import numpy as np
import pandas as pd

from expr_pca.core.svd.result import DEFAULT_SHARE, component_names
from expr_pca.messages import counted
from expr_pca.report import formats
from expr_pca.report.data import PageData, packed
from expr_pca.report.formats import number, p_value, percent
from expr_pca.report.parts import MAX_ROWS, Block, Cell, Column, Section, Table, figure, reasons, shaded, table
from expr_pca.workflow.analysis import Analysis

_IN_SCREE, _IN_TABLE, _SCORE_PLOTS = 20, 10, 6


def scree(analysis: Analysis, data: PageData) -> Section:
    ratio, count, eigengenes = analysis.variance_ratio, analysis.components, analysis.eigengenes
    frame = pd.DataFrame({"share": ratio, "cumulative": np.cumsum(ratio)}, index=component_names(len(ratio)))
    reading = "Each bar is a pattern of differences between samples, and its height is how much of all variation it is."
    if count is not None:
        reading += " Bars under the noise floor are no larger than unrelated genes would give."
    if eigengenes is not None:
        frame = frame.join(eigengenes.table)
        frame["sample"] = [
            Cell(f"{data.labels.get(name, '')} ({share:.0%})", "tight", hint=str(name))
            for name, share in zip(frame["top_sample"], frame["top_sample_share"], strict=True)
        ]
        reading += " A kurtosis well above 0 means that a few samples drive the component, not the study as a whole."
    columns: dict[str, Column] = {
        "share": ("Share", percent),
        "cumulative": ("Sum", percent),
        "kurtosis": ("Kurtosis", lambda value: formats.fixed(value, 1)),
        "sample": ("Most influential", lambda cell: cell),
    }
    noise = count.noise_ratio if count is not None and np.isfinite(count.noise_ratio) else None
    blocks: list[Block] = [
        figure("Scree plot", "scree", ratio=packed(ratio[:_IN_SCREE]), noise=noise, target=DEFAULT_SHARE),
        table("Leading components", frame.iloc[:_IN_TABLE], "", columns, wide=False),
    ]
    return Section("components", "Components", _how_many(analysis), reading, blocks, status="info")


def _how_many(analysis: Analysis) -> str:
    ratio, count, eigengenes = analysis.variance_ratio, analysis.components, analysis.eigengenes
    said = [f"PC1 holds {percent(ratio[0])} of the variance" + "".join(f" and PC2 {percent(r)}" for r in ratio[1:2])]
    if count is not None:
        needed = f"more than {count.n_seen} components"
        if count.by_variance is not None:
            needed = counted(count.by_variance, "component")
        above = f"{'at least ' * count.at_least}{count.by_parallel_analysis}"
        verb = "stands" if count.by_parallel_analysis == 1 else "stand"
        said.append(f"It takes {needed} to reach {count.share:.0%}, and {above} {verb} above the noise")
    if eigengenes is not None and np.isfinite(eigengenes.entropy):
        said.append(
            f"The entropy is {eigengenes.entropy:.2f} (0 if one component held everything, 1 if all were equal)"
        )
    return " ".join(map(formats.sentence, said))


def scores(analysis: Analysis, data: PageData) -> Section:
    adata, frame = analysis.adata, data.scores
    colours = _colours(analysis, data)
    blocks: list[Block] = [
        figure(title, "scores", wide=len(colours) == 1, source=data.main, colour=data.colour(name))
        for name, title in colours.items()
    ]
    columns: dict[str, Column] = {name: (name, number) for name in frame.columns[:5]}
    blocks.append(table("Scores", frame, "Sample", columns, "pc_scores.tsv has them all.", limit=30, folded=True))
    summary = f"Each point is one of the {adata.n_obs:,} samples."
    if len(data.shown) < adata.n_obs:
        summary = f"These and later figures show {len(data.shown):,} of the {adata.n_obs:,} samples, drawn at random."
    if analysis.samples is not None and analysis.samples.flagged:
        summary += " Rings mark flagged samples."
    reading = (
        "Samples that lie close together have similar expression. They should group by biology, and batches should "
        "mix. Point at a sample to name it; the menus choose the colours and the components."
    )
    return Section("scores", "Score plots", summary, reading, blocks, status="info")


def _colours(analysis: Analysis, data: PageData) -> dict[str | None, str]:
    """The columns that get a score plot, with its title: those with a role, or else the most telling."""
    roles = analysis.roles
    chosen: dict[str | None, str] = {}
    for role, names in (("phenotype", roles.phenotype), ("batch", roles.batch)):
        chosen |= {name: f"By {name}" + f" ({role})" * (name.lower() != role) for name in names[: _SCORE_PLOTS // 2]}
    suspects = [] if analysis.suspects is None else analysis.suspects.table.query("status != 'none'").index
    for name in (*suspects, *_explained(analysis.association).index):
        if len(chosen) < 2 and name not in chosen and data.colour(name) is not None:
            chosen[name] = f"By {name}"
    return chosen or {data.columns[0].name if data.columns else None: "Samples"}


def _explained(table: pd.DataFrame) -> pd.Series:
    """The share of all variance that each column goes with in the leading components, the largest first."""
    shares = (table["adj_r2"] * table["variance_ratio"]).astype(float).groupby(table["covariate"], sort=False).sum()
    return shares.sort_values(ascending=False, kind="stable")


def association(analysis: Analysis, data: PageData) -> Section | None:
    found = analysis.association
    if found.empty:
        return None
    ratio = found.groupby("pc", sort=False)["variance_ratio"].first()
    header = [Cell("Column"), *(Cell(f"{pc}\n{share:.0%}", "number lines") for pc, share in ratio.items())]
    names = _explained(found).index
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
    text = formats.ABSENT if np.isnan(r2) else f"{r2:.2f}{'*' * bool(p < 0.05)}"
    return shaded(text, r2, strong=p < 0.05, hint=f"adjusted p = {p_value(p)}, n = {n:,}")


def _strongest(found: pd.DataFrame) -> str:
    significant = found[found["adj_p_value"] < 0.05]
    best = significant.loc[significant.groupby("pc", sort=False)["adj_r2"].idxmax()].head(3)
    said = [f"{row.pc} goes most with {row.covariate!r} ({row.adj_r2:.2f})" for row in best.itertuples()]
    if not said:
        return "No column of the sample sheet goes significantly with a leading component."
    return f"{formats.joined(said)}."
