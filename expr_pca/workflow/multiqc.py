"""The verdict, the scores and the sample checks as MultiQC's custom content, which it finds by the files' names."""

import json
from html import escape
from typing import Any

from expr_pca import get
from expr_pca.checks.analysis import Analysis
from expr_pca.workflow.summary import json_values

_SAMPLE_COLUMNS = {"flags": "Flags", "distance_ratio": "Distance ratio", "nearest": "Nearest sample"}


def files(analysis: Analysis) -> dict[str, str]:
    """Each file's text, by its name."""
    sections = {"verdict": _verdict(analysis), "scores": _scores(analysis), "samples": _samples(analysis)}
    texts = {}
    for name, section in sections.items():
        if section is not None:
            content = {"id": f"expr_pca_{name}", "parent_id": "expr_pca", "parent_name": "expr_pca", **section}
            texts[f"expr_pca_{name}_mqc.json"] = json.dumps(json_values(content)) + "\n"
    return texts


def _verdict(analysis: Analysis) -> dict[str, Any]:
    told = [finding for finding in analysis.findings if finding.severity != "ok"]
    items = "".join(f"<li><b>{finding.severity}</b>: {escape(finding.message)}</li>" for finding in told)
    return {
        "section_name": f"Verdict: {analysis.severity}",
        "plot_type": "html",
        "data": f"<p>{escape(analysis.verdict.message)}</p><ul>{items}</ul>",
    }


def _scores(analysis: Analysis) -> dict[str, Any] | None:
    scores, ratio = get.scores(analysis.adata), analysis.variance_ratio
    if len(ratio) < 2:
        return None
    labels = {"xlab": f"PC1 ({ratio[0]:.1%})", "ylab": f"PC2 ({ratio[1]:.1%})"}
    labels |= {"xsuffix": "", "ysuffix": ""}  # or MultiQC takes the labels' % for the axes' unit
    return {
        "section_name": "Principal components",
        "plot_type": "scatter",
        "pconfig": {"id": "expr_pca_scores_plot", "title": "expr_pca: samples on PC1 and PC2", **labels},
        "data": {_text(name): {"x": x, "y": y} for name, x, y in scores[["PC1", "PC2"]].itertuples()},
    }


def _samples(analysis: Analysis) -> dict[str, Any] | None:
    if analysis.samples is None:
        return None
    table = analysis.samples.table.filter(_SAMPLE_COLUMNS)
    table = table.assign(flags=table["flags"].replace("", "none"), nearest=table["nearest"].map(_text))
    return {
        "section_name": "Sample checks",
        "plot_type": "table",
        "pconfig": {"id": "expr_pca_samples_table", "title": "expr_pca: sample checks"},
        "headers": {name: {"title": title} for name, title in _SAMPLE_COLUMNS.items()},
        "data": {_text(name): row for name, row in table.to_dict("index").items()},
    }


def _text(name: object) -> str:
    """MultiQC writes names into its page as they are."""
    return escape(str(name))
