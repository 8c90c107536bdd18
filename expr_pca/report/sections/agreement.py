"""Each batch's fold changes against the others'."""

from expr_pca.checks.agreement.check import BatchAgreement
from expr_pca.checks.agreement.comparison import Comparison, Outcome
from expr_pca.checks.analysis import Analysis
from expr_pca.checks.findings import Finding
from expr_pca.core.agreement import Replication
from expr_pca.pl.labels import shortened
from expr_pca.report.data import PageData, packed
from expr_pca.report.formats import number
from expr_pca.report.parts import Block, Column, Section, Status, figure, messages_of, table
from expr_pca.study.excerpts import spaced

_GENES_DRAWN = 1500
#: For each phenotype and batch column: the comparisons and batches that disagree most.
_MAX_FIGURES = 4


def section(found: BatchAgreement, analysis: Analysis, data: PageData) -> Section | None:
    noisy = [finding for finding in found.findings if finding.kind == "noisy_batch"]
    if not (found.comparisons or noisy):
        return None
    blocks: list[Block] = []
    lines = [messages_of(found.findings)] if found.findings else []
    for comparison in found.comparisons:
        about = comparison.figures()
        shows = [finding for finding in found.findings if finding.evidence == about]
        clearest, *others = comparison.interaction.replications[:_MAX_FIGURES]
        blocks += [_scatter(comparison, clearest, shows), *(_scatter(comparison, one, []) for one in others)]
        if comparison.outcome is Outcome.CANNOT_TELL:
            lines.append(
                f"Within single batches of {comparison.batch.name!r}, the effect of {comparison.phenotype.name!r} is "
                "too weak to tell whether they agree."
            )
    columns: dict[str, Column] = {
        "phenotype": ("Phenotype", str),
        "comparison": ("Comparison", str),
        "column": ("Column", str),
        "batch": ("Batch", str),
        "correlation": ("Correlation with the others", number),
        "expected_correlation": ("What noise allows", number),
        "concordance": ("Concordance, free of noise", number),
    }
    if found.comparisons:
        blocks.append(table("Fold changes, batch by batch", found.table, None, columns))
    for noise in found.noise:
        if shows := [finding for finding in noisy if finding.evidence["columns"] == [noise.batch.name]]:
            ratios: dict[str, Column] = {"ratio": ("Variance, against a typical batch's", number)}
            frame = noise.ratios.sort_values(ascending=False).to_frame("ratio")
            blocks.append(table(f"Noise, by {noise.batch.name}", frame, "Batch", ratios, wide=False, shows=shows))
    reading = (
        "Each dot is a gene. If the batches agree, the genes that change lie along the diagonal, and the rest form a "
        "round cloud of noise. A concordance of 1 means the same true effects, and 0 unrelated ones."
    )
    title = "Does the effect hold in every batch?"
    status: Status = "ok" if found.findings else "info"
    return Section("agreement", title, "\n".join(lines), reading, blocks, found.findings, status)


def _scatter(comparison: Comparison, one: Replication, shows: list[Finding]) -> Block:
    batch, others = comparison.batches(one)
    drawn = spaced(len(comparison.genes), _GENES_DRAWN)
    return figure(
        f"{comparison.phenotype.name}: {comparison.contrast(one)}, by {comparison.batch.name}",
        "agreement",
        shows=shows,
        x=packed(one.other_effects[drawn]),
        y=packed(one.effects[drawn]),
        names=comparison.genes[drawn].tolist(),
        xLabel=f"Effect in {shortened(others[0], 30)}" if len(others) == 1 else "Effect in the other batches",
        yLabel=f"Effect in {shortened(batch, 30)}",
    )
