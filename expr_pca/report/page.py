"""report.html: the verdict, the findings, and the sections that give their evidence."""

from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec

from expr_pca.checks.analysis import Analysis, Answer
from expr_pca.checks.check import Check
from expr_pca.checks.findings import Finding, worst
from expr_pca.report.data import PageData
from expr_pca.report.document import document, title
from expr_pca.report.methods import methods
from expr_pca.report.parts import Figure, Section
from expr_pca.report.sections import components, genes, run

_SIGNS = {"info": "·", "ok": "✓", "note": "i", "warning": "!", "critical": "✕"}
_VALUES = {"counts": "counts, as log-CPM", "linear": "unlogged, then logged", "log": "log scale"}
#: Where to read on from each of the headline's answers: the first of these sections that the page has.
_DETAILS = {"Samples": ("samples",), "Model": ("model", "batch"), "Result": ("comparisons", "no-genes-1", "genes-1")}
#: These checks describe the components, and so follow the score plots. The rest are in the order in which they ran.
_ON_COMPONENTS = ("association", "explanation")
#: Further findings are folded away, unless they are warnings or worse.
_FIRST_FINDINGS = 5


def render(analysis: Analysis) -> str:
    """The report: one HTML page that needs no other file and no network, and holds no expression values."""
    data = PageData(analysis)
    sections = _sections(analysis, data)
    figures = [block for section in sections for block in section.blocks if isinstance(block, Figure)]
    findings = [(finding, _evidence_for(finding, sections)) for finding in analysis.findings]
    n_first = max(_FIRST_FINDINGS, sum(finding.severity in ("warning", "critical") for finding in analysis.findings))
    if len(findings) == n_first + 1:  # "1 more" would take as much room as the finding
        n_first += 1
    return document(
        "report",
        ["figures.js", "report.js"],
        title=title("Expression QC", analysis),
        facts=_facts(analysis),
        verdict=analysis.verdict,
        answers=[(answer, _detail_for(answer, sections)) for answer in analysis.answers],
        findings=findings[:n_first],
        more_findings=findings[n_first:],
        sections=sections,
        figures=figures,
        methods=methods(analysis),
        signs=_SIGNS,
        data={**data.as_json(), "figures": [figure.spec for figure in figures]},
    )


def _sections(analysis: Analysis, data: PageData) -> list[Section]:
    checks = sorted(analysis.checks, key=lambda check: check.name not in _ON_COMPONENTS)
    made = [
        components.scree(analysis, data),
        components.scores(analysis, data),
        *(_section_of(check, analysis, data) for check in checks),
        *genes.sections(analysis, data),
        run.record(analysis, data),
    ]
    sections = [section for section in made if section is not None]
    return [_with_status(section, analysis) for section in sections]


def _section_of(check: Check, analysis: Analysis, data: PageData) -> Section | None:
    module = f"expr_pca.report.sections.{check.name}"
    return import_module(module).section(check, analysis, data) if find_spec(module) else None


def _with_status(section: Section, analysis: Analysis) -> Section:
    """As serious as the first screen says that its findings are."""
    severity = worst(finding for finding in analysis.findings if _evidence_for(finding, [section]))
    return section if severity == "ok" else replace(section, status=severity)


def _detail_for(answer: Answer, sections: list[Section]) -> Section | None:
    return next((s for wanted in _DETAILS.get(answer.question, ()) for s in sections if s.id == wanted), None)


def _evidence_for(finding: Finding, sections: list[Section]) -> str | None:
    """The id of the figure or table that shows a finding, or else of the section that has findings of its kind."""
    for section in sections:
        for number, block in enumerate(section.blocks, start=1):
            # The first screen may reword a check's finding, but keeps its evidence.
            if any(shown.kind == finding.kind and shown.evidence is finding.evidence for shown in block.shows):
                return f"{section.id}--{number}"
    return next((s.id for s in sections if any(shown.kind == finding.kind for shown in s.findings)), None)


def _facts(analysis: Analysis) -> dict[str, str]:
    adata, roles = analysis.adata, analysis.roles
    facts = {
        "Samples": f"{adata.n_obs:,}",
        "Genes": f"{adata.n_vars:,}",
        "Values": _VALUES[analysis.values],
        "Phenotype": ", ".join(roles.phenotype) or "none named",
        "Batch": ", ".join(roles.batch) or "none named",
        "Covariates": ", ".join(roles.covariates),
        "Subjects": roles.block or "",
    }
    return {name: value for name, value in facts.items() if value}
