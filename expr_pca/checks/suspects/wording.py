"""The findings on suspected batches, in plain words."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from expr_pca.checks.batch.evidence import NOTABLE_SHARE
from expr_pca.checks.batch.wording import figures, p_text
from expr_pca.checks.findings import Alternative, Finding, Severity
from expr_pca.checks.phrases import column_names, share_text
from expr_pca.checks.suspects.names import Meaning, is_culture, meaning
from expr_pca.checks.suspects.ranking import Candidate, Suspect
from expr_pca.core.batch.audit import NEARLY_CONFOUNDED
from expr_pca.core.batch.resample import ALPHA
from expr_pca.core.typed_roles import cross_table, determines
from expr_pca.messages import listing, option
from expr_pca.study import id_parts
from expr_pca.study.unpacked import Study

#: The kinds that come from the sheet alone, whatever the expression shows.
OF_THE_DESIGN = ("suspect_confounded", "nearly_confounded", "single_subject")
#: The most columns that get a finding each, and the most that the last of those also names.
_MOST, _MOST_NAMED = 2, 4
#: Libraries within this factor of each other in size are alike: what follows their size has another cause.
_UNEVEN = 2


def suspect_findings(suspects: Sequence[Suspect], study: Study) -> tuple[Finding, ...]:
    """Findings on what expression tracks, and on what can hardly be told from the phenotype."""
    roles = study.typed
    found = _one_a_source([suspect for suspect in suspects if _is_worth_telling(suspect, study)])
    found.sort(key=lambda suspect: not suspect.candidate.is_technical)
    findings = [_tracks(suspect, study) for suspect in found[:_MOST]]
    if rest := found[_MOST:]:
        findings[-1] = _with_others(findings[-1], rest)
    strained = _one_a_source(
        [s for s in suspects if s.candidate.is_technical and s.inflation > NEARLY_CONFOUNDED + 1e-9]
    )
    tried = [s for s in suspects if not np.isnan(s.evidence.p_value) and s.candidate.kind != "library size"]
    # Most ids end in a replicate's number, which is no reason to speak of a batch.
    tried = [s for s in tried if s.candidate.kind != "id part" or s.evidence.p_value < ALPHA]
    if tried and not (found or strained or roles.batches) and all(s.status != "suspect" for s in tried):
        findings.append(_nothing(tried))
    confounding = [suspect for suspect in strained if suspect.confounds]
    if not (confounding or roles.batches):
        confounding = _one_a_source([s for s in suspects if s.confounds and s.candidate.kind != "id part"])
    if confounding:
        findings.append(_confounding(confounding, study))
    if nearly := [suspect for suspect in strained if not suspect.confounds]:
        findings.append(_nearly_confounding(max(nearly, key=lambda suspect: suspect.inflation), study))
    if alone := _single_subject(study):
        findings.append(alone)
    return tuple(findings)


def _is_worth_telling(suspect: Suspect, study: Study) -> bool:
    """Beside named batches only a large effect is told, and that of library size only if the sizes are uneven."""
    is_found, is_large = suspect.status == "suspect", suspect.evidence.share >= NOTABLE_SHARE
    if suspect.candidate.kind == "library size":
        return is_found and is_large and np.ptp(suspect.candidate.values.values) >= np.log10(_UNEVEN)
    return suspect.follows is not None or (is_found and (is_large or not study.roles.batch))


def _one_a_source(suspects: Sequence[Suspect]) -> list[Suspect]:
    """A date's day, month and year are one fact, told by whichever explains most."""
    first: dict[str, Suspect] = {}
    for suspect in suspects:
        first.setdefault(suspect.candidate.source, suspect)
    return list(first.values())


def label(candidate: Candidate, study: Study) -> str:
    name = candidate.values.name
    return f"{name!r} ({id_parts.describe(name, study.adata)})" if candidate.kind == "id part" else repr(name)


def observation(suspect: Suspect, study: Study) -> str:
    """What the data shows of a column, as a sentence."""
    name, evidence = label(suspect.candidate, study), suspect.evidence
    given = f" after allowing for {column_names(evidence.layout.given_columns)}" if evidence.layout.given else ""
    size = f"{share_text(evidence.share)} of the variance{given} ({p_text(evidence)})"
    if suspect.follows is None:
        return f"Expression tracks {name}, which explains {size}."
    follows = f"PC{suspect.follows[0]} follows {name}, with an R² of {suspect.follows[1]:.2f}."
    return f"{follows} The column explains {size}." if suspect.status == "suspect" else follows


def _tracks(suspect: Suspect, study: Study) -> Finding:
    candidate, message = suspect.candidate, observation(suspect, study)
    if not study.roles.phenotype:
        message += " No phenotype was named, so this may be biology."
    elif candidate.meaning is not Meaning.PROCESSING and candidate.kind != "library size":
        message += " It may be biology, so the model leaves it out."
    evidence = figures(suspect.evidence) | ({"pc": f"PC{suspect.follows[0]}"} if suspect.follows else {})
    evidence["is_biology"] = candidate.meaning is Meaning.BIOLOGY
    severity: Severity = "warning" if candidate.is_technical and suspect.evidence.share >= NOTABLE_SHARE else "note"
    if suspect.confounds:  # no model can hold it, and the finding on confounding says what to do
        return Finding("suspect", "note", message, evidence=evidence)
    step, how = _step(candidate, study)
    return Finding("suspect", severity, message, step, (), evidence, how, Alternative(adding=(candidate.values,)))


def _with_others(finding: Finding, others: Sequence[Suspect]) -> Finding:
    names = [suspect.candidate.values.name for suspect in others]
    message = f"{finding.message} Expression also tracks {listing(names, _MOST_NAMED)}, which may overlap it."
    return replace(finding, message=message, evidence={**finding.evidence, "also": names})


def _step(candidate: Candidate, study: Study) -> tuple[str, str]:
    """What to do, and what to type for it."""
    name = candidate.values.name
    if candidate.kind == "library size":
        return "Look for samples with few reads; if there are none, add log library size as a covariate.", ""
    if name != candidate.source:
        return f"Add {name!r} to the sheet as a column, and run again with it as the batch.", option("batch")
    if not candidate.values.known.all():
        return f"Fill in the missing values of {name!r}, and run again with it as a covariate.", option(
            "covariates", name
        )
    if candidate.is_technical and candidate.values.is_factor:
        return f"Run again with {name!r} as a batch, so that the gene tests allow for it.", option("batch", name)
    if not study.roles.phenotype:
        return f"If {name!r} is what the study is about, name it as the phenotype.", option("phenotype", name)
    return f"Unless {name!r} is a result of the phenotype, run again with it as a covariate.", option(
        "covariates", name
    )


def _nothing(tried: Sequence[Suspect]) -> Finding:
    names = [suspect.candidate.values.name for suspect in tried]
    weak = [suspect.candidate.values.name for suspect in tried if suspect.evidence.outcome == "inconclusive"]
    message = f"No batch was named, and expression shows no clear link with {listing(names)}."
    if (closest := min(tried, key=lambda suspect: suspect.evidence.p_value)).evidence.p_value < ALPHA:
        message += f" The closest is {closest.candidate.values.name!r} ({p_text(closest.evidence)})."
    if weak:
        message += f" The study cannot rule out {'an effect' if weak == names else f'an effect of {listing(weak)}'}."
    step = "If the samples were processed in batches, add those to the sheet and name them."
    evidence = {"columns": names, "undecided": weak}
    return Finding("no_suspect", "note" if weak else "ok", message, step, evidence=evidence, how=option("batch"))


def _confounding(suspects: Sequence[Suspect], study: Study) -> Finding:
    names = [suspect.candidate.values.name for suspect in suspects]
    severity: Severity = "warning" if suspects[0].candidate.is_technical else "note"
    shown = label(suspects[0].candidate, study) if len(names) == 1 else listing(names)
    message = (
        f"Some groups of {column_names(study.typed.phenotypes)} share no level of {shown}, so an effect of "
        f"{'that column' if len(names) == 1 else 'those columns'} could not be told from the phenotype's."
    )
    step = (
        "If it only describes the groups, there is nothing to do. If it records how the samples were processed, the "
        "study is confounded: run again with it as the batch to see which samples to re-run."
    )
    how = option("batch", suspects[0].candidate.source)
    return Finding("suspect_confounded", severity, message, step, evidence={"columns": names}, how=how)


def _nearly_confounding(suspect: Suspect, study: Study) -> Finding:
    message = (
        f"{column_names(study.typed.phenotypes)} is nearly confounded with {label(suspect.candidate, study)}, which "
        f"was not named. Allowing for it multiplies the variance of a comparison by {suspect.inflation:.1f}; without "
        "it, any effect that it has passes for the phenotype's."
    )
    step = "If it records how the samples were processed, run again with it as the batch to see which to re-run."
    evidence = {"columns": [suspect.candidate.values.name], "variance_inflation": suspect.inflation}
    how = option("batch", suspect.candidate.source)
    return Finding("nearly_confounded", "warning", message, step, evidence=evidence, how=how)


def _single_subject(study: Study) -> Finding | None:
    """A group whose samples all come from one subject, where the phenotype compares whole subjects."""
    factors = [column for column in study.sheet[0] if column.is_factor and column.known.all()]
    subjects = [c for c in factors if meaning(c.name, c.levels or ()) is Meaning.SUBJECT and not is_culture(c.name)]
    if any(column.name in study.roles.phenotype for column in subjects):  # the question is about these subjects
        return None
    for subject, phenotype in product(subjects, study.typed.phenotypes):
        if not phenotype.levels or not determines(subject, phenotype):
            continue
        rows = zip(phenotype.levels, cross_table(phenotype, subject), strict=True)
        if groups := [level for level, row in rows if np.count_nonzero(row) == 1 and row.sum() > 1]:
            message = (
                f"In {phenotype.name!r}, all the samples of {'each of ' if groups[1:] else ''}{listing(groups)} come "
                f"from one {subject.name!r}. What sets that one apart cannot be told from what sets its group apart."
            )
            step = "Report the genes as differences between these subjects. To speak of the groups takes more subjects."
            return Finding("single_subject", "warning", message, step, evidence={"columns": [subject.name]})
    return None
