"""What correcting for batch would do."""

from typing import Any

import pandas as pd

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.correction.check import CorrectionAudit
from expr_pca.checks.findings import worst
from expr_pca.report.data import PageData, packed
from expr_pca.report.formats import number, percent
from expr_pca.report.parts import Block, Column, Section, Status, figure, messages_of, table

_EFFECTS_DRAWN = 1500
_OF_SHARES = ("correction_batch_left", "correction_other_column")


def section(audit: CorrectionAudit, analysis: Analysis, data: PageData) -> Section | None:
    before = data.add_scores(audit.scores_before, audit.ratio_before)
    after = data.add_scores(audit.scores_after, audit.ratio_after)
    blocks: list[Block] = [
        figure(f"{when}, by {name}", "scores", source=source, colour=data.colour(name), fixed=True)
        for name in (*audit.origin["batch"][:2], *analysis.roles.phenotype[:1])
        for when, source in (("Before", before), ("After", after))
    ]
    held_out = audit.batch_left.rename(columns={"before": "held_before"})
    shares: dict[str, Column] = {
        "role": ("Role", str),
        "before": ("Before", percent),
        "after": ("After", percent),
        "held_before": ("Held-out samples, before", percent),
        "held_out": ("Held-out samples, after", percent),
    }
    remark = (
        "Batch is always gone from the samples that the correction was fitted to. Held-out samples are the fair test."
    )
    others = audit.other_columns[["before", "after"]].astype(float).assign(role="not protected")
    frame = pd.concat([audit.shares.join(held_out), others[~others.index.isin(audit.shares.index)]])
    shows = [finding for finding in audit.findings if finding.kind in _OF_SHARES]
    blocks.append(table("Share of variance", frame, "Column", shares, remark, shows=shows))
    if len(audit.effects):
        some = audit.effects.iloc[:: -(-len(audit.effects) // _EFFECTS_DRAWN)]
        spec = {"x": packed(some["one_step"]), "y": packed(some["corrected"]), "names": some.index.tolist()}
        labels: dict[str, Any] = {"xLabel": "With batch in the model", "yLabel": "In the corrected data"}
        blocks.append(figure(f"Effects in {len(some):,} genes, {audit.comparison}", "agreement", **spec, **labels))
    blocks += [_phenotype(str(name), figures, audit) for name, figures in audit.phenotype.iterrows()]
    summary = (
        f"A trial of {audit.description}. The other sections use the uncorrected data.\n{messages_of(audit.findings)}"
    )
    if audit.n_samples < analysis.adata.n_obs or audit.n_genes < analysis.adata.n_vars:
        summary += f"\nIt was judged on {audit.n_samples:,} samples and {audit.n_genes:,} genes."
    reading = (
        "After a good correction the batches mix and the groups stay apart. Corrected data is for looking: to test "
        f"genes, use the uncorrected data with the design {audit.formula}."
    )
    status: Status = "ok" if worst(audit.findings) == "ok" else "note"  # it is only a trial
    return Section("correction", "Before and after correction", summary, reading, blocks, audit.findings, status)


def _phenotype(name: str, figures: pd.Series, audit: CorrectionAudit) -> Block:
    rows = {
        "Size of its effects": (number(1), number(figures["slope"])),
        "Correlation of its effects": (number(1), number(figures["correlation"])),
        "Variance, shuffled": map(percent, figures[["shuffled_before", "shuffled_after"]]),
        "Genes at p < 0.05, shuffled": map(percent, figures[["false_positives_one_step", "false_positives"]]),
    }
    frame = pd.DataFrame([list(row) for row in rows.values()], list(rows), ["model", "corrected"])
    columns: dict[str, Column] = {"model": ("Batch in the model", format), "corrected": ("Corrected data", format)}
    remark = "A shuffled phenotype has no real effect, so what the correction adds to it is invented."
    shows = [f for f in audit.findings if f.kind not in _OF_SHARES and f.evidence["column"] == name]
    return table(f"What becomes of {name}", frame, "Measure", columns, remark, wide=False, shows=shows)
