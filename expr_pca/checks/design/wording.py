"""The findings on a design, in plain words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from expr_pca.checks.findings import Finding, Severity
from expr_pca.checks.phrases import column_names, design_text
from expr_pca.core.batch.audit import Comparisons
from expr_pca.core.batch.rescue import Rescue
from expr_pca.core.covariate import Covariate
from expr_pca.core.typed_roles import TypedRoles, cross_table
from expr_pca.messages import counted, for_reader, listing, option


def design_findings(
    audits: Sequence[Comparisons], roles: TypedRoles, rescued: Rescue | None, rerun: tuple[str, ...], formula: str
) -> tuple[Finding, ...]:
    """One finding if the batches confound a comparison or nearly do, and one for each other pair of aliased columns."""
    findings, worst = [], max(audits, key=lambda audit: audit.inflation.max(), default=None)
    if worst and worst.is_confounded:
        findings.append(_with_rerun(_confounded(worst, audits, roles), worst, rescued, rerun))
    elif worst and worst.is_strained:
        findings.append(_with_rerun(_nearly_confounded(worst, roles, formula), worst, rescued, rerun))
    aliased = {frozenset([audit.phenotype, other]): (audit, other) for audit in audits[::-1] for other in audit.aliases}
    return (*findings, *(_aliased(audit, other, roles) for audit, other in aliased.values()))


def _comparison(audit: Comparisons) -> str:
    level, baseline = audit.names(audit.worst)
    return (
        f"{level!r} against {baseline!r}" if audit.phenotype.is_factor else f"the trend with {audit.phenotype.name!r}"
    )


def _with_rerun(finding: Finding, audit: Comparisons, rescued: Rescue | None, rerun: tuple[str, ...]) -> Finding:
    """Add the samples to run again, and what that buys for the worst comparison."""
    if rescued is None:
        return finding
    after = next(other for other in rescued.audits if other.phenotype.name == audit.phenotype.name)
    worth = after.size[audit.worst] / after.inflation[audit.worst]
    inflation = max(float(other.inflation.max()) for other in rescued.audits)
    step = (
        f"{finding.next_step} To {'rescue it' if audit.is_confounded else 'gain power'}, re-run these {len(rerun):,} "
        f"samples together as one new batch, and analyse them with the rest: {listing(rerun, 12)}. Then "
        f"{_comparison(audit)} is worth about {worth:.0f} {'subjects' if audit.by_subject else 'samples'}, and batch "
        f"multiplies no comparison's variance by more than {inflation:.1f}. Give each re-run sample and its original "
        "one value in a column: such replicates bridge the batches, which lets RUV-III correct the whole study."
    )
    how = for_reader(python="ep.tl.ruv(adata, k, replicates=...)", terminal="correct --method ruv --replicates COL")
    evidence = {
        **finding.evidence,
        "variance_inflation_after_rerun": inflation,
        "effective_n_after_rerun": float(worth),
    }
    return replace(finding, next_step=step, samples=rerun, evidence=evidence, how=how)


def _confounded(audit: Comparisons, audits: Sequence[Comparisons], roles: TypedRoles) -> Finding:
    alone = audit.confounders(roles.modelled_batches)
    culprits = alone or roles.modelled_batches
    how = "" if alone or len(culprits) == 1 else " taken together"
    message = (
        f"{audit.phenotype.name!r} is confounded with {column_names(culprits)}{how}: for {_comparison(audit)}, biology "
        f"cannot be told from batch{_whereabouts(audit, alone[0]) if alone else ''}."
    )
    lost, total = sum(np.isinf(a.inflation).sum() for a in audits), sum(len(a.pairs) for a in audits)
    if total > 1:
        message += f" {lost:,} of the {total:,} comparisons {'is' if lost == 1 else 'are'} affected."
    step = "No correction can repair this, so do not report genes for it."
    return Finding("confounded", "critical", message, step, evidence=_design_figures(audit, culprits))


def _whereabouts(audit: Comparisons, batch: Covariate) -> str:
    """The worst pair's rows of the cross-table, as words."""
    if not batch.is_factor:
        return ""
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


def _nearly_confounded(audit: Comparisons, roles: TypedRoles, formula: str) -> Finding:
    inflation, size = audit.inflation[audit.worst], int(audit.size[audit.worst])
    message = (
        f"{audit.phenotype.name!r} is nearly confounded with {column_names(roles.modelled_batches)}. Allowing "
        "for batch "
        f"multiplies the variance of {_comparison(audit)} by {inflation:.1f}, so its "
        f"{counted(size, 'subject' if audit.by_subject else 'sample')} count as about {size / inflation:.1f}."
    )
    step = f"Use {design_text(formula, roles)}, and expect few significant genes."
    evidence = {**_design_figures(audit, roles.modelled_batches), "variance_inflation": float(inflation)}
    return Finding("nearly_confounded", "warning", message, step, evidence=evidence)


def _design_figures(audit: Comparisons, batches: Sequence[Covariate]) -> dict[str, Any]:
    evidence: dict[str, Any] = {"phenotype": audit.phenotype.name, "columns": [batch.name for batch in batches]}
    if audit.phenotype.levels and batches[0].levels:
        evidence["levels"], evidence["batches"] = list(audit.phenotype.levels), list(batches[0].levels)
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
            f"If {other.name!r} names the subjects, give it as the block. Otherwise leave it out, "
            f"and say in the results that it may be the cause of what is found for {name!r}."
        )
    how = "" if other in roles.phenotypes else option("block", other.name)
    evidence = {"phenotype": name, "columns": [other.name]}
    return Finding("confounded_covariate", severity, message, step, evidence=evidence, how=how)
