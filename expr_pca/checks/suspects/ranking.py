"""Try columns that nobody declared as batch, and say which deserve a look."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from expr_pca.checks.batch.evidence import NOTABLE_SHARE, Evidence, share_in, try_out, why_aliased, with_holm
from expr_pca.checks.batch.wording import figures, joined, p_text, percent
from expr_pca.checks.findings import Finding, Severity
from expr_pca.core.batch.anova import Anova
from expr_pca.core.batch.audit import compare
from expr_pca.core.batch.layout import Layout
from expr_pca.core.batch.resample import ALPHA
from expr_pca.core.batch.residuals import compress, unit_length
from expr_pca.core.covariate import Covariate
from expr_pca.core.typed_roles import TypedRoles
from expr_pca.core.types import Matrix
from expr_pca.messages import listing

_TECHNICAL = re.compile(
    r"batch|flow.?cell|extraction|sequencer|technician|operator|instrument|machine"
    r"|(?<![a-z])(lane|plate|run|chip|slide|kit|lot|site|cent(er|re)|lab|prep|pool|date)s?(?![a-z])",
    re.IGNORECASE,
)
_STATUSES = ("suspect", "confounded", "inconclusive", "none")


@dataclass(frozen=True, eq=False)
class Candidate:
    """A column to try, which may have missing values."""

    values: Covariate
    #: "factor", "numeric", "date" or "library size".
    kind: str
    #: The sheet column that it is or comes from; empty for library size.
    source: str

    @property
    def is_technical(self) -> bool:
        return self.kind == "date" or bool(_TECHNICAL.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", self.source)))


@dataclass(frozen=True, eq=False)
class Suspect:
    candidate: Candidate
    evidence: Evidence
    #: Whether some phenotype comparison could not be estimated with it in the model.
    confounds: bool

    @property
    def status(self) -> str:
        outcome = self.evidence.outcome
        return "suspect" if outcome == "found" else "confounded" if self.confounds else outcome


def rank(x: Matrix, candidates: Sequence[Candidate], roles: TypedRoles, seed: int) -> list[Suspect]:
    """Give each candidate the batch test, given the named columns but not one another; the worst first."""
    if not candidates:
        return []
    roles = replace(roles, covariates=(*roles.covariates, *roles.modelled_batches), batches=())
    anova = Anova(x, roles.biology)
    model = anova.submodel(roles.biology)
    scaled, plain = compress(x, [(model, unit_length(model)), (model, np.ones(x.shape[1]))], seed)
    evidence, confounds = [], []
    for candidate in candidates:
        known = candidate.values.known
        column, some = candidate.values.take(known), roles.take(known)
        layout = Layout.of([column], some.biology, some.block)
        if reason := why_aliased(layout):
            evidence.append(Evidence(layout, reason))
        else:
            share = share_in(layout, plain[known], anova)
            evidence.append(try_out(layout, scaled[known], share, len(candidates), seed))
        audits = compare(replace(some, batches=(column,))) if column.is_factor else []
        confounds.append(any(audit.is_confounded for audit in audits))
    suspects = map(Suspect, candidates, with_holm(evidence), confounds, strict=False)
    return sorted(suspects, key=lambda s: (_STATUSES.index(s.status), -np.nan_to_num(s.evidence.share)))


def suspect_findings(suspects: Sequence[Suspect], roles: TypedRoles) -> tuple[Finding, ...]:
    """One finding on what tracks expression, and one on what cannot be told from the phenotype.

    Beside named batches, only a large effect is told, and only confounding by a column that records processing.
    """
    # A date's day, month and year are one fact, told by whichever explains most.
    found = _one_a_source([suspect for suspect in suspects if suspect.status == "suspect"])
    confounding = _one_a_source([suspect for suspect in suspects if suspect.confounds])
    tried = [suspect for suspect in suspects if not np.isnan(suspect.evidence.p_value)]
    if roles.batches:
        found, tried = [suspect for suspect in found if suspect.evidence.share >= NOTABLE_SHARE], []
        confounding = [suspect for suspect in confounding if suspect.candidate.is_technical]
    alarming = any(suspect.candidate.is_technical for suspect in confounding)
    findings = [_tracks(found, roles)] if found else [_nothing(tried)] if tried and not alarming else []
    return (*findings, *([_confounding(confounding, roles)] if confounding else []))


def _one_a_source(suspects: Sequence[Suspect]) -> list[Suspect]:
    first: dict[str, Suspect] = {}
    for suspect in suspects:
        first.setdefault(suspect.candidate.source, suspect)
    return list(first.values())


def _tracks(found: Sequence[Suspect], roles: TypedRoles) -> Finding:
    # Lead with a column that records processing, if there is one: the others may well be biology.
    top, *others = sorted(found, key=lambda s: not (s.candidate.is_technical and s.evidence.share >= NOTABLE_SHARE))
    name, evidence = repr(top.candidate.values.name), top.evidence
    given = f" after allowing for {joined(evidence.layout.given)}" if evidence.layout.given else ""
    size = f"{percent(evidence.share)} of the variance{given} ({p_text(evidence)})"
    message = f"Expression tracks {name}, which explains {size}."
    if others:
        shown = ", ".join(f"{s.candidate.values.name!r} ({percent(s.evidence.share)})" for s in others[:4])
        more = f" and {len(others) - 4} more" if len(others) > 4 else ""
        message += f" It also tracks {shown}{more}; these shares may overlap."
    if not roles.phenotypes:
        message += " No phenotype was named, so this may be biology."
    notable = evidence.share >= NOTABLE_SHARE and (
        top.candidate.is_technical or (roles.phenotypes and not roles.batches)
    )
    numbers = {**figures(evidence), "columns": [suspect.candidate.values.name for suspect in (top, *others)]}
    numbers["likely_batch"] = bool(notable and top.candidate.is_technical and top.candidate.values.is_factor)
    return Finding("suspect", "warning" if notable else "note", message, _step(top.candidate, roles), evidence=numbers)


def _step(candidate: Candidate, roles: TypedRoles) -> str:
    name = repr(candidate.values.name)
    if candidate.kind == "library size":
        return "Look for samples with few reads; if there are none, add log library size to the sheet as a covariate."
    if candidate.kind == "numeric":
        return f"Run again with {name} as a covariate (covariates= / --covariate), so that the gene tests allow for it."
    if candidate.values.name != candidate.source:
        return f"Add {name} to the sheet as a column, and run again with it as the batch (batch= / --batch)."
    if candidate.is_technical:
        return f"Run again with {name} as a batch (batch= / --batch), so that the gene tests allow for it."
    role = "a covariate (covariates= / --covariate)" if roles.phenotypes else "the phenotype (phenotype= / --phenotype)"
    return (
        f"If {name} records how the samples were processed, run again with it as the batch (batch= / --batch). "
        f"If it is biology, give it as {role}; if it names subjects, as the block (block= / --block)."
    )


def _nothing(tried: Sequence[Suspect]) -> Finding:
    names = [suspect.candidate.values.name for suspect in tried]
    weak = [suspect.candidate.values.name for suspect in tried if suspect.evidence.outcome == "inconclusive"]
    message = f"No batch was named, and expression shows no clear link with {listing(names)}."
    if (closest := min(tried, key=lambda suspect: suspect.evidence.p_value)).evidence.p_value < ALPHA:
        message += f" The closest is {closest.candidate.values.name!r} ({p_text(closest.evidence)})."
    if weak:
        message += f" The study cannot rule out {'an effect' if weak == names else f'an effect of {listing(weak)}'}."
    step = "If the samples were processed in batches, add those to the sheet and name them (batch= / --batch)."
    return Finding("no_suspect", "note" if weak else "ok", message, step, evidence={"columns": names})


def _confounding(suspects: Sequence[Suspect], roles: TypedRoles) -> Finding:
    technical = [suspect for suspect in suspects if suspect.candidate.is_technical]
    names = [suspect.candidate.values.name for suspect in technical or suspects]
    severity: Severity = "warning" if technical else "note"
    message = (
        f"Some groups of {joined(roles.phenotypes)} share no level of {listing(names)}, so an effect of "
        f"{'that column' if len(names) == 1 else 'those columns'} could not be told from the phenotype's."
    )
    step = (
        "If it records how the samples were processed, the study is confounded: run again with it as the batch "
        "(batch= / --batch) to see which samples to re-run. If it only describes the groups, there is nothing to do."
    )
    return Finding("suspect_confounded", severity, message, step, evidence={"columns": names})
