"""Results as text for a terminal."""

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING

from anndata import AnnData

from expr_pca.checks.findings import Finding
from expr_pca.messages import counted
from expr_pca.models.top_genes import TopGenes
from expr_pca.study import slots

if TYPE_CHECKING:  # `top` and `pca` load this module, and have no use for the checks
    from expr_pca.checks.analysis import Analysis

_WIDTH = 100
_FIRST_GENES = 5


def describe(analysis: Analysis) -> str:
    parts = [
        _headline(analysis),
        describe_findings(analysis.findings),
        *("\n".join(_labelled("", line) for line in check.lines()) for check in analysis.checks),
        "\n".join(map(_outcome, analysis.top.values())),
        *(_labelled("not done", f"{step}: {reason}") for step, reason in analysis.skipped.items()),
    ]
    return "\n\n".join(filter(None, parts))


def _headline(analysis: Analysis) -> str:
    first = _labelled("Verdict", f"{analysis.severity}. {describe_pca(analysis.adata)}")
    return "\n".join([first, *(_labelled(answer.question, answer.text) for answer in analysis.answers)])


def _outcome(top: TopGenes) -> str:
    genes = _labelled("genes", top.outcome)
    if top.gene_sets is None:
        return genes
    from expr_pca.report.pathways import pathway_sentence  # `top` and `pca` load this module, and need no report

    return f"{genes}\n{_labelled('  sets', pathway_sentence(top.gene_sets))}"


def describe_pca(adata: AnnData) -> str:
    pca = adata.uns[slots.PCA]
    shares = ", ".join(f"PC{i} {share:.1%}" for i, share in enumerate(pca["variance_ratio"][:3], start=1))
    reach = f"; 85% takes {counted(pca['n_comps_85'], 'component')}" if "n_comps_85" in pca else ""
    return f"{counted(adata.n_obs, 'sample')} × {counted(adata.n_vars, 'gene')}. {shares}{reach}."


def describe_table(top: TopGenes) -> str:
    """What a gene table tests, and how many genes pass unless a count would mislead, and its first rows."""
    table, about = top.table, top.table.attrs
    lines = [top.outcome, *about["caveats"]]
    shown = [name for name in ("logFC", "AveExpr", "t", "F", about["adj_p_column"]) if name in table.columns]
    first = table.head(_FIRST_GENES)[shown].dropna(axis=1, how="all").rename_axis(None)
    return "\n".join(lines) + ("\n\n" + first.to_string(float_format="{:.3g}".format) if len(first) else "")


def describe_findings(findings: Iterable[Finding]) -> str:
    return "\n\n".join(
        _labelled(finding.severity, finding.message)
        + (finding.next_step and "\n" + _labelled("  next", finding.instruction))
        for finding in findings
    )


def _labelled(label: str, text: str) -> str:
    """Wrapped text beside a label. Names are never broken, so that they can be copied."""
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=f"{label:<10}",
        subsequent_indent=" " * 10,
        break_long_words=False,
        break_on_hyphens=False,
    )
