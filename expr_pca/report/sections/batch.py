"""Batches: their effect, what they cost the design, and the columns that might be one."""

import numpy as np
import pandas as pd

from expr_pca.core.findings import SEVERITIES, Severity
from expr_pca.messages import counted, listing
from expr_pca.pl import palette
from expr_pca.pl.labels import distinguished, shortened
from expr_pca.report import formats
from expr_pca.report.data import PageData, packed
from expr_pca.report.formats import number, p_value, percent, whole
from expr_pca.report.parts import (
    MAX_ROWS,
    Block,
    Cell,
    Column,
    Section,
    Table,
    bar,
    bars,
    figure,
    reasons,
    shaded,
    table,
    told,
)
from expr_pca.report.sections.genes import gene_table
from expr_pca.tl._batch_test import BatchTest
from expr_pca.workflow.analysis import Analysis

_OF_DESIGN = ("confounded", "nearly_confounded", "confounded_covariate")
_SUSPECTS: dict[str, Severity] = {"suspect": "warning", "confounded": "warning", "inconclusive": "note", "none": "ok"}
_BATCH_GENES = 500
#: The most levels across a cross-table, and the most whose names are not written upright.
_ACROSS, _FLAT = 40, 12


def tests(analysis: Analysis, data: PageData) -> Section | None:
    results = list(analysis.batches.values())
    if not results:
        return None
    frame = pd.DataFrame(
        {
            "status": [Cell(r.status.replace("_", " "), severity=r.severity) for r in results],
            "share": [r.variance_share for r in results],
            "p": ["≤ " * (r.p_value * (r.n_draws + 1) < 1.5) + p_value(r.p_value) for r in results],
            "adjusted": [r.adj_p_value for r in results],
            "genes": [r.n_genes_affected if np.isfinite(r.p_value) else np.nan for r in results],
            "given": [", ".join(r.given) or "nothing" for r in results],
            "test": [f"{r.n_draws:,} {r.method}s" if r.n_draws else formats.ABSENT for r in results],
        },
        index=list(analysis.batches),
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
    blocks: list[Block] = [table("Verdict on each batch column", frame, "Batch", columns)]
    for result in results:
        blocks += _evidence(result, data, has_phenotype=bool(analysis.roles.phenotype))
    findings = [finding for result in results for finding in result.findings if finding.kind not in _OF_DESIGN]
    reading = (
        "Batch is tested after allowing for the rest of the model, so that biology is not mistaken for it. The bars "
        "split each component; a shared part is variation that the design cannot assign to one or the other."
    )
    status = max((result.severity for result in results), key=SEVERITIES.index)
    summary = "\n".join(
        dict.fromkeys([*(result.message for result in results), *(finding.message for finding in findings)])
    )
    return Section("batch", "Batch effect", summary, reading, blocks, findings, status)


def _evidence(result: BatchTest, data: PageData, *, has_phenotype: bool) -> list[Block]:
    pcs, genes = result.pcs, result.genes.dropna(subset="P.Value")
    parts = [("batch only", "batch_only", palette.ACCENT)]
    if has_phenotype:
        parts += [("shared", "shared", palette.MISSING), ("phenotype only", "phenotype_only", palette.MAIN)]
    stacks = [{"name": name, "color": color, "values": packed(pcs[part].fillna(0))} for name, part, color in parts]
    columns: dict[str, Column] = {part: (name.capitalize(), percent) for name, part, _ in parts}
    blocks: list[Block] = [
        figure(f"What {result.batch!r} explains of each component", "stacks", stacks=stacks),
        table("The same, in figures", pcs, "", columns | {"adj_p_value": ("Adj. p", p_value)}, wide=False),
    ]
    if len(genes):
        shown = {"variance_share": "Share of variance", "F": "F", "P.Value": "p", "adj.P.Val": "Adjusted p"}
        top = genes.nsmallest(_BATCH_GENES, "P.Value")
        title = f"The {len(top):,} genes most affected by {result.batch!r}"
        blocks.append(gene_table(title, top, shown, data, folded=True))
    return blocks


def design(analysis: Analysis, data: PageData) -> Section | None:
    audit = analysis.design
    if audit is None or not (audit.crosstabs or audit.findings):
        return None
    blocks: list[Block] = [_crosstab(names[0], names[1], counts) for names, counts in audit.crosstabs.items()]
    frame = audit.comparisons.sort_values("variance_inflation", ascending=False, kind="stable")
    names = [f"{r.phenotype}: {r.level} vs {r.baseline}" if r.level else r.phenotype for r in frame.itertuples()]
    columns: dict[str, Column] = {
        "estimable": ("Can be made", lambda can: Cell("yes") if can else Cell("no", severity="critical")),
        "variance_inflation": ("Variance inflation", number),
        "n": ("n", whole),
        "effective_n": ("Effective n", number),
        "batches": ("Batches that inform it", lambda text: Cell(shortened(text, 80) or formats.ABSENT, hint=text)),
    }
    blocks.append(table("Comparisons, the worst first", frame.set_axis(names), "Comparison", columns))
    if audit.rerun:
        rerun = analysis.adata.obs.loc[list(audit.rerun)]
        known: dict[str, Column] = {name: (name, str) for name in analysis.roles.columns}
        blocks.append(table("Samples to run again, together in one batch", rerun, "Sample", known))
    summary = told(audit.findings) or (
        "Every comparison can be made with batch in the model, which inflates the variance of the worst by a factor "
        f"of {number(audit.variance_inflation)}."
    )
    reading = (
        "Two groups can be told apart from batch only where batches link them. The effective n is the number of "
        "samples that would give the same precision without batches; a variance inflation above 4 is nearly confounded."
    )
    return Section("design", "Study design", summary, reading, blocks, audit.findings)


def _crosstab(phenotype: str, batch: str, counts: pd.DataFrame) -> Table:
    is_numeric = list(counts.index) == ["n", "min", "mean", "max"]
    title = f"{phenotype} in each batch" if is_numeric else f"Samples by {phenotype} and {batch}"
    down, across = shortened(phenotype, 24), shortened(batch, 24)
    if counts.shape[1] > (_FLAT if is_numeric else _ACROSS) and counts.shape[1] > counts.shape[0]:
        counts, down, across = counts.T, across, down
    shown, most = counts.iloc[:MAX_ROWS, :_ACROSS], counts.to_numpy().max()

    def cell(value: float) -> Cell:
        if is_numeric:
            return Cell(whole(value) if float(value).is_integer() else number(value), "number")
        return shaded(whole(value), 0.08 + 0.3 * value / most) if value else Cell("·", "number")

    kind = "number upright" if shown.shape[1] > _FLAT else "number"
    labels = distinguished(shown.columns, 24)
    header = [
        Cell(f"{down} ↓ {across} →"),
        *(Cell(label, kind, hint=str(level)) for label, level in zip(labels, shown, strict=True)),
    ]
    rows = [[Cell(str(level)), *map(cell, row)] for level, row in zip(shown.index, shown.to_numpy(), strict=True)]
    remark = "" if shown.shape == counts.shape else "Part of a table of {:,} × {:,}.".format(*counts.shape)
    return Table(title, header, rows, remark, is_map=True)


def suspects(analysis: Analysis, data: PageData) -> Section | None:
    found = analysis.suspects
    if found is None or found.table.empty:
        return None
    columns: dict[str, Column] = {
        "variance_share": ("Share of variance", bars(found.table["variance_share"], palette.ACCENT)),
        "kind": ("Kind", str),
        "p_value": ("p", p_value),
        "adj_p_value": ("Adjusted p", p_value),
        "status": ("Verdict", lambda status: Cell(status, severity=_SUSPECTS[status])),
    }
    blocks = [
        table("Each candidate, tested as if it were the batch", found.table, "Candidate", columns),
        *reasons("Columns left out", "Column", found.skipped, folded=True),
    ]
    summary = told(found.findings[:3]) or f"No sign of a batch in {counted(len(found.table), 'candidate')}."
    reading = (
        "No batch column was named, so the sheet's other columns, dates and library size were each tried, allowing "
        "for the number of tries. A suspect may be biology: only you know what the column records."
    )
    return Section("suspects", "Suspected batches", summary, reading, blocks, found.findings)


def shares(analysis: Analysis, data: PageData) -> Section | None:
    found = analysis.shares
    if found is None:
        return None
    frame = found.table.assign(median=found.genes.median(), many=(found.genes > 0.25).sum())
    frame = frame.sort_values("share", ascending=False, kind="stable")
    longest = max(frame["share"].max(), found.shared, found.residual)
    colors = dict.fromkeys(analysis.roles.batch, palette.ACCENT)
    cells = [bar(share, longest, colors.get(name, palette.MAIN)) for name, share in frame["share"].items()]
    rest = {"(shared)": found.shared} if len(frame) > 1 else {}
    rest["(unexplained)"] = found.residual
    others = pd.DataFrame({"bar": [bar(share, longest, palette.MISSING) for share in rest.values()]}, list(rest))
    columns: dict[str, Column] = {
        "bar": ("Its own share", lambda cell: cell),
        "alone": ("Taken alone", percent),
        "median": ("In the median gene", percent),
        "many": ("Genes over 25%", whole),
    }
    blocks = [table("Share of all variance", pd.concat([frame.assign(bar=cells), others]), "Column", columns)]
    summary = (
        f"{listing(frame.index[:1])} accounts for {percent(frame['share'].iloc[0])} of the variance on its own, and "
        f"{percent(found.residual)} is not explained by any of these columns."
    )
    if found.shared >= 0.01:
        summary += f" Another {percent(found.shared)} cannot be assigned to just one of them."
    reading = (
        "A column's own share is what it explains given the others, less what chance would give. Where columns "
        "overlap, the variance that they explain together but not apart is shared."
    )
    return Section("shares", "Variance shares", summary, reading, blocks, status="info")
