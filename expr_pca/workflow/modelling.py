"""The gene tables of `qc`, under the model that it chose or was given, beside those of the other model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from expr_pca.checks.agreement.check import BatchAgreement
from expr_pca.checks.check import Checks
from expr_pca.checks.findings import Finding
from expr_pca.checks.model.addition import Addition, Kind
from expr_pca.checks.model.check import PLAIN_COLUMN, Model
from expr_pca.messages import option
from expr_pca.models.top_genes import TopGenes
from expr_pca.study.unpacked import Study
from expr_pca.workflow.choice import Choice
from expr_pca.workflow.comparisons import compare
from expr_pca.workflow.formulas import with_block, with_columns
from expr_pca.workflow.options import QcOptions
from expr_pca.workflow.prepare import Prepared
from expr_pca.workflow.quiet import quietly
from expr_pca.workflow.refit import Outcome, in_table, most_changed
from expr_pca.workflow.severity import with_outcome

type Tables = dict[str, TopGenes]

#: The columns of a gene table that rest on replicates.
_TESTS = ("t", "F", "df", "B", "P.Value", "adj.P.Val", "P.calibrated", "adj.P.calibrated")


def fit_chosen(prepared: Prepared, choice: Choice, options: QcOptions, checks: Checks) -> tuple[Tables, Model]:
    study, plain = choice.study, prepared.plain
    additions = (*([prepared.summed] if prepared.summed else []), *choice.additions)
    agreement = checks.get(BatchAgreement)
    weights = agreement.sample_weights if agreement else None
    if agreement and weights is not None:
        additions += (Addition(Kind.WEIGHTS, None, f"the batches of {agreement.weighted_by!r} differ in noise"),)
    tables = compare(study, study.formula, options, checks, weights)
    plain_tables = _aside(plain, plain.formula, options) if additions and tables else {}
    outcome = _change(plain_tables, tables, study, same_samples=prepared.summed is None)
    change = "With this and the other changes" if additions[1:] else "With that"
    findings = [
        _told(_as_done(one, one.finding), change, outcome, "the plain model's") for one in additions if one.finding
    ]
    tables = {name: _beside(top, plain_tables.get(name)) for name, top in tables.items()}
    if prepared.unreplicated:
        tables = {name: without_tests(top) for name, top in tables.items()}
        findings.append(prepared.unreplicated)
    formulas = (
        _formula(study, study.formula, tables),
        _formula(plain, plain.formula, plain_tables if additions else tables),
    )
    return tables, Model(*formulas, True, additions, _columns(study, additions), tuple(findings))


def fit_given(
    prepared: Prepared, choice: Choice, design: str, options: QcOptions, checks: Checks
) -> tuple[Tables, Model]:
    """Exactly the design. What `qc` would have added becomes advice."""
    study, additions = prepared.study, choice.additions
    tables = compare(study, design, options, checks)
    advised = with_columns(design, (one.name for one in choice.of_kind(Kind.BATCH, Kind.HIDDEN_BATCH)))
    block = choice.study.roles.block if choice.of_kind(Kind.SUBJECTS) else study.roles.block
    with_advice = study.with_roles(replace(study.roles, block=block))
    advised_tables = _aside(with_advice, advised, options) if additions and tables else {}
    outcome = _change(tables, advised_tables, study, same_samples=True)
    change = "With this and the other additions" if additions[1:] else "With it in the model"
    findings = [_told(_as_advice(one, one.finding, design), change, outcome, "the") for one in additions if one.finding]
    findings += [prepared.unreplicated] if prepared.unreplicated else []
    formula = _formula(study, design, tables)
    return tables, Model(formula, formula, False, additions, _columns(study, additions), tuple(findings))


def _aside(study: Study, formula: str, options: QcOptions) -> Tables:
    with quietly():
        return compare(study, formula, options, Checks())


def _change(
    before: Mapping[str, TopGenes], after: Mapping[str, TopGenes], study: Study, *, same_samples: bool
) -> Outcome | None:
    """The precision that lanes seem to give is not real, so losing it is no excuse for a gene that leaves."""
    genes, pairs = study.adata.var_names, {}
    for name in (name for name in before if name in after):
        old, new = in_table(before[name], genes), in_table(after[name], genes)
        pairs[name] = old, new if same_samples else replace(new, variance=old.variance)
    return most_changed(pairs)


def _told(finding: Finding, change: str, outcome: Outcome | None, whose: str) -> Finding:
    if outcome is None:
        return finding
    return with_outcome(finding, change, outcome, "warning" if outcome.changes_answer else finding.severity, whose)


def _as_done(addition: Addition, finding: Finding) -> Finding:
    name = addition.name
    done, role = {
        Kind.LANES: ("Their counts were summed.", "sum_replicates"),
        Kind.SUBJECTS: (f"The model has {name!r} as the block.", "block"),
    }.get(addition.kind, (f"The model has {name!r} as a batch.", "batch"))
    finding = replace(finding, message=f"{finding.message} {done}", evidence={**finding.evidence, "in_model": True})
    if finding.next_step:
        return finding
    if addition.kind is Kind.LANES:
        return replace(finding, next_step="Check that each set is one library.")
    if not addition.is_recorded:
        return replace(finding, next_step="If that is right, add the column to the sheet and name it in later runs.")
    return replace(finding, next_step="If that is right, name it in later runs.", how=option(role, name))


def _as_advice(addition: Addition, finding: Finding, design: str) -> Finding:
    message = f"{finding.message} The design does not allow for that."
    step, how = "Run again with no design, or copy the column from model_columns.tsv to the sheet and add it.", ""
    if addition.is_recorded:
        is_block = addition.kind is Kind.SUBJECTS
        wider = with_block(design, addition.name) if is_block else with_columns(design, [addition.name])
        step, how = "Add it to the design.", option("design", wider)
    return replace(finding, message=message, next_step=step, how=how, evidence={**finding.evidence, "in_model": False})


def _beside(top: TopGenes, plain: TopGenes | None) -> TopGenes:
    if plain is None:
        return top
    table = top.table.copy(deep=False)
    position = list(table.columns).index("adj.P.Val") + 1
    table.insert(position, PLAIN_COLUMN, plain.table["adj.P.Val"].reindex(table.index))
    return replace(top, table=table)


def without_tests(top: TopGenes) -> TopGenes:
    """The fold changes alone, the largest first."""
    size = top.table.filter(regex=r"^logFC").abs().max(axis=1)
    table = top.table.iloc[np.argsort(-size.to_numpy(), kind="stable")].copy()
    table[[name for name in _TESTS if name in table.columns]] = np.nan
    caveat = "The study has no biological replicates, so there are no p-values: genes are ranked by fold change."
    table.attrs = {**top.table.attrs, "n_significant": None, "n_tested": 0, "caveats": [], "caveat_kinds": []}
    return with_caveat(replace(top, table=table), "no_replicates", caveat)


def with_caveat(top: TopGenes, kind: str, text: str) -> TopGenes:
    """`kind` is that of the finding behind it."""
    table = top.table.copy(deep=False)
    table.attrs["caveats"] = [text, *top.table.attrs["caveats"]]
    table.attrs["caveat_kinds"] = [kind, *top.table.attrs["caveat_kinds"]]
    return replace(top, table=table)


def _formula(study: Study, formula: str, tables: Mapping[str, TopGenes]) -> str:
    """With the interaction that an option may have added."""
    return with_block(next((top.formula for top in tables.values()), formula), study.roles.block)


def _columns(study: Study, additions: Sequence[Addition]) -> pd.DataFrame:
    return pd.DataFrame(study.adata.obs)[[addition.name for addition in additions if addition.column]]
