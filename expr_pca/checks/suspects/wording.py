"""The findings on suspected batches, in plain words."""

from collections.abc import Sequence

import numpy as np

from expr_pca.checks.batch.evidence import NOTABLE_SHARE
from expr_pca.checks.batch.wording import figures, p_text
from expr_pca.checks.findings import Finding, Severity
from expr_pca.checks.phrases import column_names, share_text
from expr_pca.checks.suspects.ranking import Candidate, Suspect
from expr_pca.core.batch.resample import ALPHA
from expr_pca.core.typed_roles import TypedRoles
from expr_pca.messages import listing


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
    given = f" after allowing for {column_names(evidence.layout.given)}" if evidence.layout.given else ""
    size = f"{share_text(evidence.share)} of the variance{given} ({p_text(evidence)})"
    message = f"Expression tracks {name}, which explains {size}."
    if others:
        shown = ", ".join(f"{s.candidate.values.name!r} ({share_text(s.evidence.share)})" for s in others[:4])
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
        f"Some groups of {column_names(roles.phenotypes)} share no level of {listing(names)}, so an effect of "
        f"{'that column' if len(names) == 1 else 'those columns'} could not be told from the phenotype's."
    )
    step = (
        "If it records how the samples were processed, the study is confounded: run again with it as the batch "
        "(batch= / --batch) to see which samples to re-run. If it only describes the groups, there is nothing to do."
    )
    return Finding("suspect_confounded", severity, message, step, evidence={"columns": names})
