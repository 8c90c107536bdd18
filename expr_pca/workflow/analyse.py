"""The QC workflow: run every check on one decomposition, test the genes, and give a verdict."""

from dataclasses import replace

from expr_pca import io
from expr_pca.checks.analysis import Analysis
from expr_pca.checks.findings import by_severity
from expr_pca.messages import InputError, counted
from expr_pca.study.sharing import sharing
from expr_pca.study.unpacked import Study
from expr_pca.workflow.asked import settled_roles
from expr_pca.workflow.comparisons import against_pc1, compare
from expr_pca.workflow.options import QcOptions
from expr_pca.workflow.source import Source
from expr_pca.workflow.steps import announce, run_checks, steps
from expr_pca.workflow.verdict import verdict

#: Two samples have one component, and nothing to compare it with.
_LEAST_SAMPLES = 3


def analyse(source: Source, options: QcOptions) -> Analysis:
    study = _prepare(source, options)
    with sharing(study.adata):
        announce(study, "PCA")
        options.pca.run(study.adata)
        checks = run_checks(study, steps(options))
        top = compare(study, options.design or study.formula, options, checks)
        top_pc1 = against_pc1(study, checks)
    findings = by_severity(replace(finding, alternative=None) for finding in checks.findings)
    return Analysis(study, checks, verdict(checks, findings, study.correction), findings, top_pc1, top)


def _prepare(source: Source, options: QcOptions) -> Study:
    adata = source.read(options.roles.columns)
    roles = settled_roles(options, list(adata.obs.columns))
    if adata.n_obs < _LEAST_SAMPLES:
        raise InputError(
            f"QC needs at least {_LEAST_SAMPLES} samples, and the data has {counted(adata.n_obs, 'sample')}."
        )
    roles.declare(adata, options.reference)
    io.checksums(adata)
    source.normalize(adata, None if options.design else roles.phenotype, options.design)
    return Study.of(adata, roles, seed=options.seed)
