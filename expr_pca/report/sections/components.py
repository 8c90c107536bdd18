"""The components: their sizes, and the samples on them."""

import numpy as np
import pandas as pd

from expr_pca.checks.analysis import Analysis
from expr_pca.core.svd.result import DEFAULT_SHARE, component_names
from expr_pca.messages import counted, sentence
from expr_pca.report import formats
from expr_pca.report.data import PageData, packed
from expr_pca.report.formats import number, percent
from expr_pca.report.parts import Block, Cell, Column, Section, figure, table
from expr_pca.report.sections.association import explained_shares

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
        table("Leading components", frame.iloc[:_IN_TABLE], "PC", columns, wide=False),
    ]
    return Section("components", "Components", _how_many(analysis), reading, blocks, status="info")


def _how_many(analysis: Analysis) -> str:
    ratio, count, eigengenes = analysis.variance_ratio, analysis.components, analysis.eigengenes
    said = [f"PC1 holds {percent(ratio[0])} of the variance" + "".join(f" and PC2 {percent(r)}" for r in ratio[1:2])]
    if count is not None:
        needed = f"more than {count.n_seen} components"
        if count.by_variance is not None:
            needed = counted(count.by_variance, "component")
        above = f"at least {count.by_parallel_analysis}" if count.at_least else count.by_parallel_analysis
        verb = "stands" if count.by_parallel_analysis == 1 else "stand"
        said.append(f"It takes {needed} to reach {count.share:.0%}, and {above} {verb} above the noise")
    if eigengenes is not None and np.isfinite(eigengenes.entropy):
        said.append(
            f"The entropy is {eigengenes.entropy:.2f} (0 if one component held everything, 1 if all were equal)"
        )
    return " ".join(map(sentence, said))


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
        "mix. Point at a sample to name it; click a legend's entry to single it out. The menus choose the colours "
        "and the components."
    )
    return Section("scores", "Score plots", summary, reading, blocks, status="info")


def _colours(analysis: Analysis, data: PageData) -> dict[str | None, str]:
    """The columns that get a score plot, with its title: those with a role, or else the most telling."""
    roles = analysis.study.roles
    chosen: dict[str | None, str] = {}
    for role, names in (("phenotype", roles.phenotype), ("batch", roles.batch)):
        chosen |= {name: _title(name, role) for name in names[: _SCORE_PLOTS // 2]}
    suspects = [] if analysis.suspects is None else analysis.suspects.table.query("status != 'none'").index
    for name in (*suspects, *explained_shares(analysis.association).index):
        if len(chosen) < 2 and name not in chosen and data.colour(name) is not None:
            chosen[name] = f"By {name}"
    return chosen or {data.columns[0].name if data.columns else None: "Samples"}


def _title(column: str, role: str) -> str:
    return f"By {column}" if column.lower() == role else f"By {column} ({role})"
