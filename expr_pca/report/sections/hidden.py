"""Factors that the sheet does not record."""

from typing import Any

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.hidden.check import HiddenFactors
from expr_pca.messages import counted, joined
from expr_pca.pl import palette
from expr_pca.report import formats
from expr_pca.report.data import PageData
from expr_pca.report.parts import Block, Cell, Column, Section, bars, figure, messages_of, table


def section(found: HiddenFactors, analysis: Analysis, data: PageData) -> Section | None:
    frame, blocks = found.table, list[Block]()
    if len(frame):
        told = [finding for finding in found.findings if finding.kind == "hidden_factor"]
        name = told[0].evidence["factor"] if told else frame.index[0]
        colour = data.colour(next(iter((*analysis.roles.batch, *analysis.roles.phenotype)), None))
        spec = {
            "y": data.per_sample(found.scores[name].where(found.scores[name].abs() > 1e-9)),
            "yLabel": f"Score on {name}",
            "colour": colour,
        }
        columns: dict[str, Column] = {
            "variance_share": ("Share of variance", bars(frame["variance_share"], palette.MAIN)),
            "closest_pc": ("Most like", str),
            "split": ("Splits off", lambda n: Cell(counted(int(n), "sample") if n else formats.ABSENT)),
            "reported": ("Reported", lambda reported: Cell("yes" if reported else "no")),
        }
        shown = frame.assign(split=frame["smaller_group"] * frame["splits"])
        blocks += [
            figure(f"The samples on {name}", "row", wide=True, grouped=False, shows=told, **spec),
            table("Factors above the noise", shown, "Factor", columns, limit=5),
        ]
    for finding in found.findings:
        if finding.kind == "interaction":
            first, second = finding.evidence["columns"]
            marks: dict[str, Any] = {"colour": data.colour(first), "shape": data.colour(second)}
            blocks.append(figure(f"By {first} and {second}", "scores", source=data.main, shows=[finding], **marks))
    quiet = "What the sheet leaves unexplained is neither large nor splits the samples into groups."
    summary = messages_of(found.findings) or (quiet if len(frame) else "No unexplained pattern stands above the noise.")
    allowed = f", left after allowing for {joined(map(repr, found.explained_by))}" if found.explained_by else ""
    reading = f"Hidden factors are patterns with no recorded cause{allowed}. Most real studies have some."
    if blocks:
        reading += " A step or a drift along the samples can point to the order in which they were processed."
    return Section("hidden", "Hidden factors", summary, reading, blocks, found.findings)
