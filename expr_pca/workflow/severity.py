"""Severity follows consequence: a finding with an alternative is a warning if that changes the answer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from expr_pca.checks.batch.check import BatchTests
from expr_pca.checks.check import Check, Checks
from expr_pca.checks.consequence import INSEPARABLE
from expr_pca.checks.findings import Alternative, Finding, Severity, worst
from expr_pca.core.batch.audit import NEARLY_CONFOUNDED
from expr_pca.core.typed_roles import determines
from expr_pca.messages import counted, option, quoted
from expr_pca.models.top_genes import TopGenes
from expr_pca.study.unpacked import Study
from expr_pca.workflow.asked import names_in
from expr_pca.workflow.formulas import with_columns
from expr_pca.workflow.refit import Outcome, Refits

#: More findings on samples than this are followed up only all together.
_MOST_REFITS = 4
#: Where this share of the genes differs, whatever is measured on the samples follows the groups.
_DENSE = 1 / 3
#: A matrix of this many values is fitted in a few hundredths of a second.
_QUICK_CELLS = 2_000_000
#: The most samples that a sentence names.
_NAMED = 2

type _Refit = Callable[[Alternative], Outcome | None]


def follow_up(study: Study, tables: Mapping[str, TopGenes], checks: Checks) -> None:
    """Replace the checks' findings by ones that say what they do to the tables, and are as severe as that."""
    run = Refits(study, tables).outcome
    formula = next(iter(tables.values())).formula
    is_dense = any(len(top.significant) > _DENSE * len(top.table) for top in tables.values())
    declared = {id(f): _worth_a_fit(_of_batch(f, study, formula), study) for check in checks for f in check.findings}
    settled = {key: _settled(f, run, is_dense) for key, f in declared.items() if not _is_on_samples(f)}
    on_samples = {key: f for key, f in declared.items() if _is_on_samples(f)}
    settled |= zip(on_samples, _settled_samples(list(on_samples.values()), run), strict=True)
    for check in list(checks):
        if any(settled[id(finding)] is not finding for finding in check.findings):
            checks.results[check.name] = _with_findings(check, settled)


def with_outcome(finding: Finding, change: str, outcome: Outcome, severity: Severity, whose: str = "the") -> Finding:
    """`change` begins the sentence: "Without 'S23'"."""
    evidence = {**finding.evidence, "consequence": outcome.consequence.figures()}
    message = f"{finding.message} {change}, {outcome.describe(whose)}."
    return replace(finding, severity=severity, message=message, evidence=evidence, alternative=None)


def _is_on_samples(finding: Finding) -> bool:
    return bool(finding.alternative and finding.alternative.without)


def _worth_a_fit(finding: Finding, study: Study) -> Finding:
    """A fit that cannot change the severity only adds a figure, which is not worth the wait in a large study."""
    if (alternative := finding.alternative) is None or study.adata.n_obs * study.adata.n_vars <= _QUICK_CELLS:
        return finding
    is_settled = not alternative.decisive or (alternative.dropping and finding.severity == "note")
    return replace(finding, alternative=None) if is_settled else finding


def _of_batch(finding: Finding, study: Study, formula: str) -> Finding:
    """The alternative to a named batch is the model without it; or with it, if a given design leaves it out."""
    if finding.kind != "batch_effect":
        return finding
    names, modelled = finding.evidence["columns"], names_in(formula, study.adata.obs.columns)
    absent = tuple(column for column in study.typed.batches if column.name in names)
    # A finer batch stands in for one that it is nested in.
    finer = [c.name for c in study.typed.batches if any(determines(c, batch) for batch in absent)]
    if in_model := tuple(name for name in dict.fromkeys([*names, *finer]) if name in modelled):
        step = "The gene tables allow for it. Use corrected values only for plots."
        return replace(finding, next_step=step, how="", alternative=Alternative(dropping=in_model))
    if set(modelled) >= set(names_in(study.formula, study.adata.obs.columns)):  # a covariate or the block holds it
        return finding
    step, how = "The design leaves it out: add it.", option("design", with_columns(formula, names))
    evidence = {**finding.evidence, "in_model": False}
    return replace(finding, next_step=step, how=how, evidence=evidence, alternative=Alternative(adding=absent))


def _settled(finding: Finding, run: _Refit, is_dense: bool) -> Finding:
    alternative = finding.alternative
    if alternative is None or (outcome := run(alternative)) is None:
        return finding
    severity: Severity = "warning" if outcome.changes_answer else "note"
    if alternative.dropping:  # the tables allow for it already, so it is no worse than its check says
        severity = finding.severity if outcome.changes_answer else "note"
        return with_outcome(
            finding, f"With {quoted(alternative.dropping)} in the model", outcome, severity, "a simpler model's"
        )
    # A column that nearly coincides with the phenotype takes the genes away whether it is their cause or their effect.
    is_separable = outcome.inflation <= NEARLY_CONFOUNDED
    if not all(column.is_factor for column in alternative.adding):
        is_separable = outcome.inflation <= INSEPARABLE and not is_dense
    if not (is_separable and alternative.decisive):
        severity = finding.severity
    return with_outcome(finding, f"With {quoted(c.name for c in alternative.adding)} in the model", outcome, severity)


def _settled_samples(findings: Sequence[Finding], run: _Refit) -> list[Finding]:
    """Each by itself. Faults that change nothing one by one may still do so together."""
    own = [finding.alternative.without for finding in findings if finding.alternative]
    together = tuple(dict.fromkeys(name for names in own for name in names))
    outcomes = [run(Alternative(without=names)) for names in own] if len(own) <= _MOST_REFITS else []
    if own and not any(outcome and outcome.changes_answer for outcome in outcomes):
        joint = run(Alternative(without=together))
        if not outcomes or (joint and joint.changes_answer):
            own, outcomes = [together] * len(own), [joint] * len(own)
    settled = []
    for finding, names, outcome in zip(findings, own, outcomes, strict=True):
        change = (
            f"Without {quoted(names)}" if len(names) <= _NAMED else f"Without these {counted(len(names), 'sample')}"
        )
        if finding.alternative and names != finding.alternative.without:
            change = f"Without the {counted(len(names), 'flagged sample')}"
        severity: Severity = "warning" if outcome and outcome.changes_answer else "note"
        settled.append(with_outcome(finding, change, outcome, severity) if outcome else finding)
    return settled


def _with_findings(check: Check, settled: Mapping[int, Finding]) -> Check:
    def renewed(findings: Sequence[Finding]) -> tuple[Finding, ...]:
        return tuple(settled.get(id(finding), finding) for finding in findings)

    if isinstance(check, BatchTests):  # each column's result repeats its finding
        tests = dict(check.tests)
        for name, test in tests.items():
            if own := [
                f for f in renewed(check.findings) if name in f.evidence["columns"] and f.kind == "batch_effect"
            ]:
                strained = [f for f in check.design.findings if f.kind == "nearly_confounded"]
                tests[name] = replace(test, findings=renewed(test.findings), severity=worst([*own, *strained]))
        check = replace(check, tests=tests)
    return replace(check, findings=renewed(check.findings))  # type: ignore[type-var]
