"""Verdicts on batch and on the design, in plain words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from expr_pca.checks.batch.evidence import NOTABLE_SHARE, Evidence
from expr_pca.checks.findings import Finding, Severity
from expr_pca.core.batch.audit import Comparisons
from expr_pca.core.batch.resample import ALPHA
from expr_pca.core.covariate import Covariate
from expr_pca.core.typed_roles import TypedRoles, cross_table
from expr_pca.messages import counted, listing


def percent(share: float) -> str:
    return "under 0.1%" if share < 0.001 else f"{share:.1%}" if share < 0.1 else f"{share:.0%}"


def is_bound(p_value: float, n_draws: int) -> bool:
    """Whether no draw was as extreme as the data, so that the true p-value may be smaller."""
    return p_value * (n_draws + 1) < 1.5


def p_text(evidence: Evidence) -> str:
    sign = "≤" if is_bound(evidence.p_value, evidence.n_draws) else "="
    adjusted = f"; {evidence.adj_p_value:.2g} allowing for the number of columns tested"
    return f"p {sign} {evidence.p_value:.2g}{adjusted if evidence.adj_p_value > evidence.p_value else ''}"


def joined(columns: Sequence[Covariate]) -> str:
    """'a', 'b' and 'c'."""
    *first, last = (column.name for column in columns)
    return f"{listing(first)} and {last!r}" if first else repr(last)


def figures(evidence: Evidence) -> dict[str, Any]:
    """The numbers behind a verdict, without those that are missing."""
    numbers = {"p_value": evidence.p_value, "adj_p_value": evidence.adj_p_value, "variance_share": evidence.share}
    known = {name: value for name, value in numbers.items() if not np.isnan(value)}
    return {"columns": [column.name for column in evidence.layout.tested], **known}


def verdict_finding(evidence: Evidence, roles: TypedRoles, formula: str, n_genes: int = 0) -> Finding:
    """The verdict on one batch column in a design that is not confounded."""
    name, share = joined(evidence.layout.tested), percent(evidence.share)
    given = f" after allowing for {joined(evidence.layout.given)}" if evidence.layout.given else ""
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
        step = "Name the groups being compared (phenotype= / --phenotype) and run again, before correcting anything."
        return Finding("associated", "warning", message, step, evidence=figures(evidence))
    small = not evidence.share >= NOTABLE_SHARE
    message = f"There is a {'small ' if small else ''}batch effect: {name} {size}."
    return Finding(
        "batch_effect", _severity(evidence), message, _model_step(formula, roles), evidence=figures(evidence)
    )


def joint_finding(evidence: Evidence, roles: TypedRoles, formula: str) -> Finding:
    message = (
        f"Together, {joined(evidence.layout.tested)} explain {percent(evidence.share)} of the variance "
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


def _design(formula: str, roles: TypedRoles) -> str:
    return f"the design {formula}" + (f" with {roles.block.name!r} as the block" if roles.block else "")


def _model_step(formula: str, roles: TypedRoles) -> str:
    return f"Test genes on the uncorrected data, using {_design(formula, roles)}. Use corrected values only for plots."


def _too_alike(evidence: Evidence, roles: TypedRoles, formula: str) -> Finding:
    message = (
        f"{joined(evidence.layout.tested)} cannot be tested for a batch effect: {evidence.reason}. That happens when a "
        "matrix has been corrected, or when the same subjects were run in every batch."
    )
    step = (
        f"If it was corrected, test genes on the uncorrected data, using {_design(formula, roles)}. If subjects recur, "
        "name their column (block= / --block)."
    )
    return Finding("inconclusive", "note", message, step, evidence={**figures(evidence), "too_alike": True})


def _inconclusive(evidence: Evidence, roles: TypedRoles, formula: str) -> Finding:
    name, measured = joined(evidence.layout.tested), not np.isnan(evidence.share)
    if np.isnan(evidence.p_value):
        share = f" It accounts for {percent(evidence.share)} of the variance." if measured else ""
        message = f"{name} cannot be tested for a batch effect: {evidence.reason}.{share}"
    else:
        seen = "is not clear" if evidence.p_value < ALPHA else "was not found"
        message = (
            f"A batch effect from {name} {seen} ({p_text(evidence)}; {percent(evidence.share)} of the variance), "
            f"but {evidence.reason}."
        )
    if measured:
        step = (
            f"To be safe, test genes using {_design(formula, roles)}, and look at the score plots coloured by {name}."
        )
    elif evidence.layout.df and evidence.layout.tested[0] in roles.modelled_batches:
        step = f"Only more samples can settle it. Meanwhile, look at the score plots coloured by {name}."
    else:
        step = f"Check that {name} is the right column; if it is, the design needs no term for it."
    return Finding("inconclusive", "note", message, step, evidence=figures(evidence))


def design_findings(
    audits: Sequence[Comparisons], roles: TypedRoles, rerun: tuple[str, ...], formula: str
) -> tuple[Finding, ...]:
    """One finding if the batches confound a comparison or nearly do, and one for each other pair of aliased columns."""
    findings, worst = [], max(audits, key=lambda audit: audit.inflation.max(), default=None)
    if worst and worst.is_confounded:
        findings.append(_confounded(worst, audits, roles, rerun))
    elif worst and worst.is_strained:
        findings.append(_nearly_confounded(worst, roles, rerun, formula))
    aliased = {frozenset([audit.phenotype, other]): (audit, other) for audit in audits[::-1] for other in audit.aliases}
    return (*findings, *(_aliased(audit, other, roles) for audit, other in aliased.values()))


def _comparison(audit: Comparisons) -> str:
    level, baseline = audit.names(audit.worst)
    return (
        f"{level!r} against {baseline!r}" if audit.phenotype.is_factor else f"the trend with {audit.phenotype.name!r}"
    )


def _rerun_text(rerun: tuple[str, ...]) -> str:
    return f"these {len(rerun)} samples together as one new batch, and analyse them with the rest: {listing(rerun, 12)}"


def _confounded(
    audit: Comparisons, audits: Sequence[Comparisons], roles: TypedRoles, rerun: tuple[str, ...]
) -> Finding:
    alone = audit.confounders(roles.modelled_batches)
    culprits = alone or roles.modelled_batches
    how = "" if alone or len(culprits) == 1 else " taken together"
    message = (
        f"{audit.phenotype.name!r} is confounded with {joined(culprits)}{how}: for {_comparison(audit)}, biology "
        f"cannot be told from batch{_whereabouts(audit, alone[0]) if alone else ''}."
    )
    lost, total = sum(np.isinf(a.inflation).sum() for a in audits), sum(len(a.pairs) for a in audits)
    if total > 1:
        message += f" {lost:,} of the {total:,} comparisons {'is' if lost == 1 else 'are'} affected."
    step = f"No correction can repair this, so do not report genes for it. To rescue it, re-run {_rerun_text(rerun)}."
    return Finding("confounded", "critical", message, step, rerun, _design_figures(audit, culprits))


def _whereabouts(audit: Comparisons, batch: Covariate) -> str:
    """The worst pair's rows of the cross-table, as words."""
    if not audit.phenotype.is_factor:
        return f" (it does not vary within any level of {batch.name!r})" if audit.given == () else ""
    rows = cross_table(audit.phenotype, batch)[audit.pairs[audit.worst]]
    places = [listing((batch.levels[i] for i in np.flatnonzero(row) if batch.levels), 4) for row in rows]
    return " ({}; {})".format(
        *(
            f"{name!r}: {counted(int(row.sum()), 'sample')} in {place}"
            for name, row, place in zip(audit.names(audit.worst), rows, places, strict=True)
        )
    )


def _nearly_confounded(audit: Comparisons, roles: TypedRoles, rerun: tuple[str, ...], formula: str) -> Finding:
    inflation, size = audit.inflation[audit.worst], int(audit.size[audit.worst])
    message = (
        f"{audit.phenotype.name!r} is nearly confounded with {joined(roles.modelled_batches)}. Allowing for batch "
        f"multiplies the variance of {_comparison(audit)} by {inflation:.1f}, so its "
        f"{counted(size, 'subject' if audit.by_subject else 'sample')} count as about {size / inflation:.1f}."
    )
    step = (
        f"Use {_design(formula, roles)}, and expect few significant genes. To gain power, re-run {_rerun_text(rerun)}."
    )
    evidence = {**_design_figures(audit, roles.modelled_batches), "variance_inflation": float(inflation)}
    return Finding("nearly_confounded", "warning", message, step, rerun, evidence)


def _design_figures(audit: Comparisons, batches: Sequence[Covariate]) -> dict[str, Any]:
    evidence: dict[str, Any] = {"phenotype": audit.phenotype.name, "columns": [batch.name for batch in batches]}
    if audit.phenotype.levels:
        evidence["levels"], evidence["batches"] = list(audit.phenotype.levels), list(batches[0].levels or ())
        evidence["cross_table"] = cross_table(audit.phenotype, batches[0]).tolist()
    return evidence


def _aliased(audit: Comparisons, other: Covariate, roles: TypedRoles) -> Finding:
    name = audit.phenotype.name
    message = f"Some or all of the effect of {name!r} cannot be told from that of {other.name!r}: they change together."
    severity: Severity = "warning" if other in roles.phenotypes else "critical"
    if other in roles.phenotypes:
        step = "Analyse one of the two at a time; a gene found for one may be due to the other."
    else:
        step = (
            f"If {other.name!r} names the subjects, give it as the block (block= / --block). Otherwise leave it out, "
            f"and say in the results that it may be the cause of what is found for {name!r}."
        )
    return Finding(
        "confounded_covariate", severity, message, step, evidence={"phenotype": name, "columns": [other.name]}
    )
