"""The verdict on each batch column, with its evidence."""

from typing import Any

import numpy as np
import pandas as pd

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.batch.check import BatchTest, BatchTests
from expr_pca.checks.batch.wording import is_bound
from expr_pca.checks.findings import SEVERITIES, Finding
from expr_pca.pl import palette
from expr_pca.report import formats
from expr_pca.report.data import PageData, packed
from expr_pca.report.formats import p_value, percent, whole
from expr_pca.report.parts import (
    Block,
    Cell,
    Column,
    Section,
    figure,
    table,
)
from expr_pca.report.sections.genes import gene_table

_BATCH_GENES = 500


def section(batches: BatchTests, analysis: Analysis, data: PageData) -> Section:
    results = list(batches.tests.values())
    frame = pd.DataFrame(
        {
            "status": [Cell(r.status.replace("_", " "), severity=r.severity) for r in results],
            "share": [r.variance_share for r in results],
            "p": [("≤ " if is_bound(r.p_value, r.n_draws) else "") + p_value(r.p_value) for r in results],
            "adjusted": [r.adj_p_value for r in results],
            "genes": [r.n_genes_affected if np.isfinite(r.p_value) else np.nan for r in results],
            "given": [", ".join(r.given) or "nothing" for r in results],
            "test": [f"{r.n_draws:,} {r.method}s" if r.n_draws else formats.ABSENT for r in results],
        },
        index=list(batches.tests),
    )
    columns: dict[str, Column] = {
        "status": ("Verdict", lambda cell: cell),
        "share": ("Share of variance", percent),
        "p": ("p", format),
        **({"adjusted": ("Adjusted p", p_value)} if len(results) > 1 else {}),
        "genes": ("Genes shifted (5% FDR)", whole),
        "given": ("Allowing for", str),
        "test": ("Test", str),
    }
    joint = [finding for finding in batches.findings if len(finding.evidence.get("columns", ())) > 1]
    blocks: list[Block] = [table("Verdict on each batch column", frame, "Batch", columns, shows=joint)]
    for result in results:
        own = [finding for finding in batches.findings if finding.evidence.get("columns") == [result.batch]]
        blocks += _evidence(result, own, data, has_phenotype=bool(analysis.roles.phenotype))
    findings = batches.findings
    reading = (
        "Batch is tested after allowing for the rest of the model, so that biology is not mistaken for it. The bars "
        "split each component; a shared part is variation that the design cannot assign to one or the other."
    )
    status = max((result.severity for result in results), key=SEVERITIES.index)
    with_finding = {name for finding in findings for name in finding.evidence.get("columns", ())}
    messages = [finding.message for finding in findings]
    messages += [result.message for result in results if result.batch not in with_finding]
    summary = "\n".join(dict.fromkeys(messages))
    return Section("batch", "Batch effect", summary, reading, blocks, findings, status)


def _evidence(result: BatchTest, own: list[Finding], data: PageData, *, has_phenotype: bool) -> list[Block]:
    pcs, genes = result.pcs, result.genes.dropna(subset="P.Value")
    parts = [("batch only", "batch_only", palette.ACCENT)]
    if has_phenotype:
        parts += [("shared", "shared", palette.MISSING), ("phenotype only", "phenotype_only", palette.MAIN)]
    stacks = [{"name": name, "color": color, "values": packed(pcs[part].fillna(0))} for name, part, color in parts]
    columns: dict[str, Column] = {part: (name.capitalize(), percent) for name, part, _ in parts}
    names = [str(i + 1) for i in range(len(pcs))]
    axes: dict[str, Any] = {"names": names, "xLabel": "Component", "yLabel": "Share of the component"}
    is_over = pcs[[part for _, part, _ in parts]].sum(axis=1).max() > 1.005
    remark = "Each part is taken given the other, so in an unbalanced design they can exceed 100%." if is_over else ""
    blocks: list[Block] = [
        figure(f"What {result.batch!r} explains of each component", "stacks", shows=own, stacks=stacks, **axes),
        table("The same, in figures", pcs, "", columns | {"adj_p_value": ("Adj. p", p_value)}, remark, wide=False),
    ]
    if len(genes):
        shown = {"variance_share": "Share of variance", "F": "F", "P.Value": "p", "adj.P.Val": "Adjusted p"}
        top = genes.nsmallest(_BATCH_GENES, "P.Value")
        title = f"The {len(top):,} genes most affected by {result.batch!r}"
        blocks.append(gene_table(title, top, shown, data, folded=True))
    return blocks
