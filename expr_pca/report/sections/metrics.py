"""Technical measures of each sample."""

from functools import partial

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.metrics.check import SampleMetrics
from expr_pca.checks.metrics.measures import Kind, Measure
from expr_pca.checks.metrics.wording import written
from expr_pca.messages import joined, sentence
from expr_pca.report.data import PageData
from expr_pca.report.parts import Block, Column, Section, figure, messages_of, table

_READING = (
    "These come from the matrix alone. Fractions are shares of a sample's reads, or of its unlogged signal. The slope "
    "on length is the log₂ change against the average sample for each doubling of gene length. Tissue markers are in "
    "log₂ units above the study's lower quartile; their lists are model-labelled, so take them as signs, not proof."
)
_ROWS = 30


def section(metrics: SampleMetrics, analysis: Analysis, data: PageData) -> Section | None:
    measures = {found.name: found for found in metrics.measured.measures}
    if not measures:
        return None
    colour = data.colour(next(iter(analysis.roles.phenotype), None))
    blocks: list[Block] = []
    for finding in metrics.findings:
        found = measures[finding.evidence["metric"]]
        values, heading = data.per_sample(metrics.table[found.name]), _heading(found)
        blocks.append(figure(heading, "row", shows=[finding], y=values, yLabel=heading, colour=colour))
    named = list(dict.fromkeys(name for finding in metrics.findings for name in finding.samples))
    ordered = metrics.table.iloc[(~metrics.table.index.isin(named)).argsort(kind="stable")]
    columns: dict[str, Column] = {
        name: (_heading(found), str if found.kind is Kind.SEX else partial(written, found))
        for name, found in measures.items()
        if found.kind is not Kind.TISSUE or found.tissue in metrics.measured.foreign
    }
    columns["foreign_tissue"] = ("Foreign tissue", str)
    remark = "sample_metrics.tsv has them all."
    blocks.append(table("Each sample", ordered, "Sample", columns, remark, limit=_ROWS, folded=not metrics.findings))
    summary = messages_of(metrics.findings) or _ranges(list(measures.values()))
    return Section("metrics", "Technical measures", summary, _READING, blocks, metrics.findings, status="info")


def _heading(found: Measure) -> str:
    return sentence(found.label.removeprefix("the ").removeprefix("number of ")).removesuffix(".")


def _ranges(measures: list[Measure]) -> str:
    numbers = [found for found in measures if found.kind not in (Kind.SEX, Kind.TISSUE)][:4]
    ranges = [f"{m.label} from {written(m, m.values.min())} to {written(m, m.values.max())}" for m in numbers]
    return "No measure stands out." + (f" The samples range in {joined(ranges)}." if ranges else "")
