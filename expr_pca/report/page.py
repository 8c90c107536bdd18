"""Put the sections, their data, the style and the script together."""

import base64
import hashlib
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.resources import files
from importlib.util import find_spec

import jinja2

import expr_pca
from expr_pca.checks.analysis import Analysis
from expr_pca.checks.check import Check
from expr_pca.checks.findings import Finding, worst
from expr_pca.report.data import PageData
from expr_pca.report.inputs import input_files
from expr_pca.report.methods import methods
from expr_pca.report.parts import STATUS_WORDS, Figure, Section
from expr_pca.report.sections import components, genes, run

#: In the order in which they run.
_SCRIPTS = ("canvas.js", "tables.js", "samples.js", "figures.js")
_SIGNS = {"info": "·", "ok": "✓", "note": "i", "warning": "!", "critical": "✕"}
_VALUES = {"counts": "counts, as log-CPM", "linear": "unlogged, then logged", "log": "log scale"}
#: Further findings are folded away, unless they are warnings or worse.
_FIRST_FINDINGS = 5


def render(analysis: Analysis) -> str:
    """The report: one HTML page that needs no other file and no network."""
    data = PageData(analysis)
    sections = _sections(analysis, data)
    figures = [block for section in sections for block in section.blocks if isinstance(block, Figure)]
    findings = [(finding, _evidence_for(finding, sections)) for finding in analysis.findings]
    n_first = max(_FIRST_FINDINGS, sum(finding.severity in ("warning", "critical") for finding in analysis.findings))
    n_first += len(findings) == n_first + 1
    script = "\n".join(map(_asset, _SCRIPTS))
    return _template().render(
        title=_title(analysis),
        version=expr_pca.__version__,
        facts=_facts(analysis),
        verdict=analysis.verdict,
        findings=findings[:n_first],
        more_findings=findings[n_first:],
        sections=sections,
        figures=figures,
        methods=methods(analysis),
        words=STATUS_WORDS,
        signs=_SIGNS,
        data={**data.as_json(), "figures": [figure.spec for figure in figures]},
        style=_asset("report.css"),
        script=script,
        # The page's policy lets this script run and no other.
        script_hash=f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}",
    )


def _sections(analysis: Analysis, data: PageData) -> list[Section]:
    sections = [
        components.scree(analysis, data),
        components.scores(analysis, data),
        *(_section_of(check, analysis, data) for check in analysis.checks),
        *genes.sections(analysis, data),
        run.record(analysis, data),
    ]
    return [_with_status(section, analysis) for section in sections if section is not None]


def _section_of(check: Check, analysis: Analysis, data: PageData) -> Section | None:
    module = f"expr_pca.report.sections.{check.name}"
    return import_module(module).section(check, analysis, data) if find_spec(module) else None


def _with_status(section: Section, analysis: Analysis) -> Section:
    """As serious as the first screen says that its findings are."""
    severity = worst(finding for finding in analysis.findings if _evidence_for(finding, [section]))
    return section if severity == "ok" else replace(section, status=severity)


def _evidence_for(finding: Finding, sections: list[Section]) -> str | None:
    return next((s.id for s in sections if any(shown.kind == finding.kind for shown in s.findings)), None)


def _title(analysis: Analysis) -> str:
    names = list(input_files(analysis.adata))
    return f"Expression QC: {names[0]}" if 1 <= len(names) <= 3 else "Expression QC report"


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


@cache
def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.from_string(_asset("report.html"))
