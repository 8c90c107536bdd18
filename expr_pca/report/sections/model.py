"""The model of the gene tables, and what was added to it."""

import pandas as pd

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.model.addition import Addition
from expr_pca.checks.model.check import PLAIN_COLUMN, Model
from expr_pca.core.batch.association import associate
from expr_pca.messages import sentence
from expr_pca.report.data import MAX_COMPONENTS, PageData
from expr_pca.report.parts import Block, Column, Section, figure, messages_of, table


def section(model: Model, analysis: Analysis, data: PageData) -> Section | None:
    if not model.findings:
        return None
    rows = [(one.name or str(one.kind), one.kind.replace("_", " "), sentence(one.reason)) for one in model.additions]
    frame = pd.DataFrame(rows, columns=["term", "kind", "reason"]).set_index("term")
    columns: dict[str, Column] = {"kind": ("Kind", str), "reason": ("Why", str)}
    blocks: list[Block] = [table("Added" if model.chosen else "Advised", frame, "Term", columns)] if rows else []
    for addition in model.additions:
        blocks += _score_plot(addition, analysis, data)
    reading = "The design was given, and was fitted exactly."
    if model.chosen:
        reading = "No sample was dropped or relabelled, and nothing that may be biology was added."
    if model.added:
        reading += f" The gene files keep the adjusted p-values of {model.plain_formula} in the column {PLAIN_COLUMN}."
    return Section(
        "model", "The model", f"{model.describe()}\n{messages_of(model.findings)}", reading, blocks, model.findings
    )


def _score_plot(addition: Addition, analysis: Analysis, data: PageData) -> list[Block]:
    """On the two components that go most with its column."""
    scores = analysis.study.pca().scores[:, :MAX_COMPONENTS]
    if addition.column is None or scores.shape[1] < 2 or (colour := data.colour(addition.name)) is None:
        return []
    x, y = sorted(pd.Series(associate(scores, addition.column).r2).fillna(0).nlargest(2).index)
    return [figure(f"By {addition.name}", "scores", wide=True, source=data.main, colour=colour, x=x, y=y)]
