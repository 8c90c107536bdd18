"""Verdicts on batch, in plain words."""

from typing import Any

import numpy as np

from expr_pca.checks.batch.evidence import NOTABLE_SHARE, Evidence
from expr_pca.checks.findings import Finding, Severity
from expr_pca.checks.phrases import column_names, design_text, share_text
from expr_pca.core.batch.resample import ALPHA
from expr_pca.core.typed_roles import TypedRoles
from expr_pca.messages import counted, option


def is_bound(p_value: float, n_draws: int) -> bool:
    """Whether no draw was as extreme as the data, so that the true p-value may be smaller."""
    return p_value * (n_draws + 1) < 1.5


def p_text(evidence: Evidence) -> str:
    sign = "≤" if is_bound(evidence.p_value, evidence.n_draws) else "="
    adjusted = f"; {evidence.adj_p_value:.2g} allowing for the number of columns tested"
    return f"p {sign} {evidence.p_value:.2g}{adjusted if evidence.adj_p_value > evidence.p_value else ''}"


def figures(evidence: Evidence) -> dict[str, Any]:
    """The numbers behind a verdict, without those that are missing."""
    numbers = {"p_value": evidence.p_value, "adj_p_value": evidence.adj_p_value, "variance_share": evidence.share}
    known = {name: value for name, value in numbers.items() if not np.isnan(value)}
    return {"columns": [column.name for column in evidence.layout.tested], **known}


def verdict_finding(evidence: Evidence, roles: TypedRoles, formula: str, n_genes: int = 0) -> Finding:
    """The verdict on one batch column in a design that is not confounded."""
    name, share = column_names(evidence.layout.tested), share_text(evidence.share)
    given = f" after allowing for {column_names(evidence.layout.given_columns)}" if evidence.layout.given else ""
    if evidence.outcome == "none":
        message = (
            f"No evidence of a batch effect from {name}{given} ({p_text(evidence)}; {share} of the variance), "
            "in a study able to show a large one."
        )
        return Finding("none", "ok", message, f"No correction for {name} is needed.", evidence=figures(evidence))
    if evidence.too_alike:
        return _too_alike(evidence, roles, formula)
    if evidence.outcome == "inconclusive":
        return _inconclusive(evidence, roles, formula)
    genes = f"; {counted(n_genes, 'gene')} shifted, at 5% FDR" if n_genes else ""
    size = f"explains {share} of the variance{given} ({p_text(evidence)}{genes})"
    if not roles.phenotypes:
        message = f"Expression differs with {name}, which {size}. No phenotype was named, so this may be biology."
        step = "Name the groups being compared and run again, before correcting anything."
        return Finding("associated", "warning", message, step, evidence=figures(evidence), how=option("phenotype"))
    small = not evidence.share >= NOTABLE_SHARE
    message = f"There is a {'small ' if small else ''}batch effect: {name} {size}."
    return Finding(
        "batch_effect", _severity(evidence), message, _model_step(formula, roles), evidence=figures(evidence)
    )


def joint_finding(evidence: Evidence, roles: TypedRoles, formula: str) -> Finding:
    message = (
        f"Together, {column_names(evidence.layout.tested)} explain {share_text(evidence.share)} of the variance "
        f"({p_text(evidence)}). They overlap, so the test of each, given the rest, sees little or only part of that."
    )
    if roles.phenotypes:
        kind, message = "batch_effect", f"There is a batch effect. {message}"
    else:
        kind, message = "associated", f"{message} No phenotype was named, so this may be biology."
    severity = _severity(evidence) if roles.phenotypes else "warning"
    return Finding(kind, severity, message, _model_step(formula, roles), evidence=figures(evidence))


def _severity(evidence: Evidence) -> Severity:
    return "warning" if evidence.share >= NOTABLE_SHARE else "note"


def _model_step(formula: str, roles: TypedRoles) -> str:
    return (
        f"Test genes on the uncorrected data, using {design_text(formula, roles)}. Use corrected values only for plots."
    )


def _too_alike(evidence: Evidence, roles: TypedRoles, formula: str) -> Finding:
    message = (
        f"{column_names(evidence.layout.tested)} cannot be tested for a batch effect: {evidence.reason}. That happens "
        "when a matrix has been corrected, or when the same subjects were run in every batch."
    )
    step = (
        f"If it was corrected, test genes on the uncorrected data, using {design_text(formula, roles)}. If subjects "
        "recur, name their column as the block."
    )
    numbers = {**figures(evidence), "too_alike": True}
    return Finding("inconclusive", "note", message, step, evidence=numbers, how=option("block"))


def _inconclusive(evidence: Evidence, roles: TypedRoles, formula: str) -> Finding:
    name, measured = column_names(evidence.layout.tested), not np.isnan(evidence.share)
    if np.isnan(evidence.p_value):
        share = f" It accounts for {share_text(evidence.share)} of the variance." if measured else ""
        message = f"{name} cannot be tested for a batch effect: {evidence.reason}.{share}"
    else:
        seen = "is not clear" if evidence.p_value < ALPHA else "was not found"
        message = (
            f"A batch effect from {name} {seen} ({p_text(evidence)}; {share_text(evidence.share)} of the variance), "
            f"but {evidence.reason}."
        )
    if measured:
        step = (
            f"To be safe, test genes using {design_text(formula, roles)}, and look at the score plots coloured by "
            f"{name}."
        )
    elif evidence.layout.df and evidence.layout.tested[0] in roles.modelled_batches:
        step = f"Only more samples can settle it. Meanwhile, look at the score plots coloured by {name}."
    else:
        step = f"Check that {name} is the right column; if it is, test genes using {design_text(formula, roles)}."
    return Finding("inconclusive", "note", message, step, evidence=figures(evidence))
