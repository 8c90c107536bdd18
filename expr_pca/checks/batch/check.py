"""The verdict on batch columns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from expr_pca.checks.batch.evidence import Evidence, measure_batches
from expr_pca.checks.batch.wording import joint_finding, verdict_finding
from expr_pca.checks.check import Check, Checks
from expr_pca.checks.design.check import DesignAudit, audit
from expr_pca.checks.findings import SEVERITIES, Finding, Severity, worst
from expr_pca.core.batch.association import split_components
from expr_pca.core.batch.resample import ALPHA
from expr_pca.core.linear.pvalues import adjust_bh
from expr_pca.core.typed_roles import TypedRoles
from expr_pca.display import Shown
from expr_pca.messages import for_reader, quoted
from expr_pca.study import corrected
from expr_pca.study.pca import StudyPca
from expr_pca.study.slots import say
from expr_pca.study.unpacked import Study

#: The leading components that are split between batch and phenotype.
_N_PCS = 10
_SUMMARY_FIELDS = ("status", "severity", "p_value", "adj_p_value", "variance_share", "variance_inflation", "method")


@dataclass(frozen=True, eq=False, repr=False)
class BatchTest(Shown):
    """The verdict on one batch column. A number that cannot be had is NaN."""

    batch: str
    #: "confounded", "batch_effect", "associated", "inconclusive" or "none".
    status: str
    #: The status's, raised if the design is nearly confounded or the column has a part in an effect of several.
    severity: Severity
    message: str
    next_step: str
    #: Why the status is "inconclusive" or "confounded"; else empty.
    reason: str
    p_value: float
    #: Allowing for the number of batch columns (Holm).
    adj_p_value: float
    #: The share of all the variance that batch explains given the rest, less what chance would.
    variance_share: float
    #: The largest factor by which the batch columns together inflate the variance of a phenotype comparison.
    variance_inflation: float
    #: "permutation", "rotation" or "none", and the draws made.
    method: str
    n_draws: int
    #: The chance that the test finds an effect as large as 15% of the average gene's residual variance.
    power: float
    #: The columns that it was tested given.
    given: tuple[str, ...]
    #: The design with which to test genes.
    formula: str
    #: For each leading component: `variance_ratio`, the shares `batch_only`, `phenotype_only` and `shared`, and
    #: batch's partial `F`, `p_value` and `adj_p_value`.
    pcs: pd.DataFrame
    #: For each gene: `variance_share`, and batch's moderated `F`, `P.Value` and `adj.P.Val`.
    genes: pd.DataFrame
    design: DesignAudit
    #: Of several results, only the first has the findings that concern them all.
    findings: tuple[Finding, ...]

    @property
    def n_genes_affected(self) -> int:
        """The genes that batch shifts, at a false discovery rate of 5%."""
        return _n_affected(self.genes)

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        lines = [str(finding) for finding in self.findings] or [self.message]
        return [f"Batch test of {self.batch!r}: {self.status}", *lines], self.pcs.head()


@dataclass(frozen=True, eq=False, repr=False)
class BatchTests(Check):
    """The verdicts on all the batch columns."""

    name: ClassVar[str] = "batch"

    tests: dict[str, BatchTest]
    design: DesignAudit
    #: Without those on the design.
    findings: tuple[Finding, ...]

    def summary(self) -> Mapping[str, Any]:
        figures = {name: {key: getattr(test, key) for key in _SUMMARY_FIELDS} for name, test in self.tests.items()}
        return {"batches": figures}

    def methods(self, study: Study) -> Iterator[str]:
        tested = [test for test in self.tests.values() if test.n_draws]
        for test in tested:
            given = f", given {quoted(test.given)}," if test.given else ""
            subjects = f" that respect the subjects in {study.roles.block!r}" if study.roles.block else ""
            yield (
                f"The effect of {test.batch!r}{given} was tested by the sum over genes of its partial R², against "
                f"{test.n_draws:,} {test.method}s{subjects}"
            )
        if tested and (numbers := [column.name for column in study.typed.biology if not column.is_factor]):
            yield f"For this, {quoted(numbers)} entered as a factor if it had few values, and otherwise as a spline"
        if len(tested) > 1:
            yield "These p-values were adjusted by Holm's method"

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        return ["Batch tests", *map(str, self.findings)], pd.DataFrame(self.summary()["batches"]).T


def run(study: Study, design: DesignAudit) -> BatchTests:
    roles, correction, formula = study.typed.curved(), study.correction, study.formula
    pca = study.pca(_N_PCS)
    refusal = (
        f"the data was already corrected, by {corrected.describe(correction)}, so any p-value would mislead"
        if correction
        else ""
    )
    evidence, joint = measure_batches(study.x, roles, seed=study.seed, refusal=refusal)
    together = joint_finding(joint, roles, formula) if joint and not design.confounded else None
    results = []
    for found in evidence:
        if found.genes is None and not np.isnan(found.share):
            subjects = study.roles.block
            say(
                study.adata,
                f"With so large a matrix and so many subjects in {subjects!r}, batch is not tested gene by gene.",
            )
        genes = _gene_table(found, study.adata.var_names, tested=not correction)
        verdict = verdict_finding(found, roles, formula, _n_affected(genes))
        if correction and not np.isnan(found.share):
            step = "Test the uncorrected data. An audit of the correction shows how well it worked."
            verdict = replace(verdict, next_step=step, how=for_reader(python="ep.tl.audit_correction", terminal=""))
        result = _result(found, verdict, design, formula, _pc_table(found, pca, roles, tested=not correction), genes)
        results.append(_in_light_of(together, result) if together else result)
    shared = (together,) if together else ()
    findings = (*shared, *(finding for result in results for finding in result.findings))
    results[0] = replace(results[0], findings=(*shared, *results[0].findings, *design.findings))
    return BatchTests({result.batch: result for result in results}, design, findings)


def for_qc(study: Study, earlier: Checks) -> BatchTests | None:
    return run(study, audit(study)) if study.roles.batch else None


def _in_light_of(together: Finding, result: BatchTest) -> BatchTest:
    """A column that may be behind an effect of several is as serious as that effect, and is not called small."""
    if result.batch not in together.evidence["columns"] or result.status == "none":
        return result
    if worst(result.findings) == "warning":
        return result
    return replace(
        result,
        severity=max(result.severity, together.severity, key=SEVERITIES.index),
        message=together.message,
        next_step=together.instruction,
        reason="the other batch columns hide it" if result.reason and np.isfinite(result.p_value) else result.reason,
        findings=(),
    )


def _result(
    found: Evidence, verdict: Finding, design: DesignAudit, formula: str, pcs: pd.DataFrame, genes: pd.DataFrame
) -> BatchTest:
    reason = found.reason
    if design.confounded:
        verdict, reason = design.findings[0], design.findings[0].message
    strained = [finding for finding in design.findings if finding.kind == "nearly_confounded"]
    if strained and verdict.kind == "none":  # the design's advice stands in place of "nothing to do"
        verdict = replace(verdict, next_step="")
    return BatchTest(
        batch=found.layout.tested[0].name,
        status=verdict.kind,
        severity=worst([verdict, *strained]),
        message=verdict.message,
        next_step=verdict.instruction if verdict.next_step else strained[0].instruction,
        reason=reason,
        p_value=found.p_value,
        adj_p_value=found.adj_p_value,
        variance_share=found.share,
        variance_inflation=design.variance_inflation,
        method=found.method,
        n_draws=found.n_draws,
        power=found.power,
        given=tuple(column.name for column in found.layout.given_columns),
        formula=formula,
        pcs=pcs,
        genes=genes,
        design=design,
        findings=() if design.confounded else (verdict,),
    )


def _gene_table(found: Evidence, genes: pd.Index, tested: bool) -> pd.DataFrame:
    share = f = p = np.full(len(genes), np.nan)
    if found.genes is not None:
        share = found.genes.gene_shares
        f, p = found.genes.moderated_f_test() if tested else (f, p)
    return pd.DataFrame({"variance_share": share, "F": f, "P.Value": p, "adj.P.Val": adjust_bh(p)}, index=genes)


def _n_affected(genes: pd.DataFrame) -> int:
    return int((genes["adj.P.Val"] < ALPHA).sum())


def _pc_table(found: Evidence, pca: StudyPca, roles: TypedRoles, tested: bool) -> pd.DataFrame:
    scores, (batch,) = pca.scores[:, :_N_PCS], found.layout.tested
    batch_only = phenotype_only = shared = f = p = np.full(scores.shape[1], np.nan)
    if batch in roles.modelled_batches:
        batch_only, phenotype_only, shared = split_components(scores, batch, found.layout.given, roles.phenotypes)
        f, p = found.layout.term(scores).f_test() if tested else (f, p)
    return pd.DataFrame(
        {
            "variance_ratio": pca.ratio[:_N_PCS],
            "batch_only": batch_only,
            "phenotype_only": phenotype_only,
            "shared": shared,
            "F": f,
            "p_value": p,
            "adj_p_value": adjust_bh(p),
        },
        index=pd.Index(pca.names[:_N_PCS], name="pc"),
    )
