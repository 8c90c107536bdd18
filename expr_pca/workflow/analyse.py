"""The QC workflow: choose the model, run every check on one decomposition, test the genes, and give a verdict."""

from dataclasses import replace

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.check import Checks
from expr_pca.checks.design.check import DesignAudit
from expr_pca.checks.findings import by_severity
from expr_pca.models.top_genes import TopGenes
from expr_pca.study.sharing import sharing
from expr_pca.study.unpacked import Study
from expr_pca.workflow import steps
from expr_pca.workflow.choice import choose
from expr_pca.workflow.comparisons import against_pc1
from expr_pca.workflow.estimated import add_estimated
from expr_pca.workflow.formulas import random_group
from expr_pca.workflow.modelling import fit_chosen, fit_given, with_caveat, without_tests
from expr_pca.workflow.options import QcOptions
from expr_pca.workflow.prepare import Prepared, prepare
from expr_pca.workflow.severity import follow_up
from expr_pca.workflow.source import Source
from expr_pca.workflow.verdict import answers


def analyse(source: Source, options: QcOptions) -> Analysis:
    prepared, checks = prepare(source, options), Checks()
    named = prepared.study
    with sharing(named.adata):
        steps.announce(named, "PCA")
        options.pca.run(named.adata)
        steps.run_checks(named, steps.on_components(), checks)
        given = _with_design(named, options)
        choice = choose(given, checks, has_lanes=prepared.has_lanes)
        with_subjects = given.with_roles(replace(given.roles, block=choice.study.roles.block))
        steps.run_checks(with_subjects, steps.on_named_batches(), checks)
        if choice.suspects and not prepared.unreplicated:
            checks.add(choice.suspects)
        if options.design:
            fitted, (top, model) = named, fit_given(prepared, choice, options.design, options, checks)
        else:
            fitted, (top, model) = choice.study, fit_chosen(prepared, choice, options, checks)
        if named.roles.phenotype:
            checks.add(model)
        steps.run_checks(choice.study, steps.on_whole_model(options), checks)
        steps.run_checks(with_subjects, steps.on_correction(options), checks)
        if top and not prepared.unreplicated:
            steps.announce(fitted, "Following up the findings")
            follow_up(fitted, top, checks)
        top_pc1 = _against_pc1(prepared, checks)
    # With one library a group, the advice to sum the lanes would only lead to an error.
    told = (f for f in checks.findings if not (prepared.unreplicated and f.kind == "technical_replicates"))
    findings = by_severity(replace(finding, alternative=None) for finding in told)
    return Analysis(fitted, named.roles, checks, answers(fitted, checks, findings, top), findings, top_pc1, top)


def _with_design(study: Study, options: QcOptions) -> Study:
    """The checks allow for all of a given design: its random effect as the block, and its estimated terms."""
    if not options.design:
        return study
    roles, group = study.roles, random_group(options.design, list(study.adata.obs.columns))
    if group and not roles.block and group not in (*roles.phenotype, *roles.covariates):
        roles = replace(roles, block=group)
    estimated = add_estimated(study.adata, options.design, roles, study.seed)
    return study.with_roles(replace(roles, covariates=(*roles.covariates, *estimated)))


def _against_pc1(prepared: Prepared, checks: Checks) -> TopGenes | None:
    top, design = against_pc1(prepared.study, checks), checks.get(DesignAudit)
    if top and prepared.unreplicated:
        return without_tests(top)
    if top and design and design.confounded:
        caveat = "Phenotype and batch are confounded, so the study cannot say whether these genes are biology."
        return with_caveat(top, "confounded", caveat)
    return top
