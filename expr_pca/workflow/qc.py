"""The QC workflow: run every step on one decomposition, and gather the findings."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from anndata import AnnData

from expr_pca import io, tl
from expr_pca.checks.findings import by_severity
from expr_pca.core.blocks import is_lazy
from expr_pca.messages import InputError, counted, log
from expr_pca.study.corrected import origin
from expr_pca.study.options import one_of
from expr_pca.study.sharing import sharing
from expr_pca.tl._rank_suspects import Suspects
from expr_pca.workflow import correct
from expr_pca.workflow.analysis import Analysis
from expr_pca.workflow.load import Source
from expr_pca.workflow.provenance import gene_step
from expr_pca.workflow.roles import Roles
from expr_pca.workflow.top import top_genes
from expr_pca.workflow.verdict import verdict


class _Steps:
    """Runs the steps that a study may be unfit for, and keeps the reason when it is."""

    def __init__(self, adata: AnnData) -> None:
        self.adata = adata
        self.skipped: dict[str, str] = {}

    def announce(self, name: str) -> None:
        if is_lazy(self.adata.X):
            log.info("%s ...", name)

    def attempt[T](self, name: str, step: Callable[..., T], *args: Any, **options: Any) -> T | None:
        self.announce(name)
        try:
            return step(self.adata, *args, **options)
        except InputError as error:
            self.skipped[name] = str(error)
            return None


def analyse(
    source: Source,
    roles: Roles,
    *,
    reference: Mapping[str, str] | None = None,
    pca_options: Mapping[str, Any] | None = None,
    correction: str = "linear",
    seed: int = 0,
) -> Analysis:
    """Read, normalise and examine a study. `ep.qc` describes the options."""
    one_of("correction", correction, [*correct.METHODS, "none"])
    adata = source.read(roles.columns)
    if adata.n_obs < 3:
        raise InputError(f"QC needs at least 3 samples, and the data has {counted(adata.n_obs, 'sample')}.")
    roles.declare(adata, reference)
    io.checksums(adata)
    source.normalize(adata, roles.phenotype)
    with sharing(adata):
        steps = _Steps(adata)
        steps.announce("PCA")
        tl.pca(adata, **pca_options or {})
        return _examine(steps, roles, correction, seed)


def _examine(steps: _Steps, roles: Roles, method: str, seed: int) -> Analysis:
    adata, attempt = steps.adata, steps.attempt
    model: dict[str, Any] = {"phenotype": roles.phenotype, "covariates": roles.covariates, "block": roles.block}
    batches, design, suspects, correction, shares = {}, None, None, None, None
    if roles.batch:
        steps.announce("Batch test")
        batches = tl.batch_tests(adata, roles.batch, seed=seed, **model)
        design = next(iter(batches.values())).design
    elif roles.phenotype:
        design = attempt("Design audit", tl.audit_design, None, **model)
    if not (design and design.confounded):
        suspects = attempt("Suspects for a batch", tl.rank_suspects, batch=roles.batch, seed=seed, **model)
    if named := [*roles.phenotype, *roles.batch, *roles.covariates]:
        shares = attempt("Variance shares", tl.variance_shares, named)
    samples = attempt("Sample checks", tl.check_samples, batch=[*roles.batch, *_likely_batch(adata, suspects)], **model)
    flagged = samples.flagged if samples else ()
    hidden = attempt("Hidden factors", tl.hidden_factors, batch=roles.batch, exclude=flagged, seed=seed, **model)
    clusters = attempt("Clustering", tl.cluster, phenotype=roles.phenotype, batch=roles.batch, seed=seed)
    if method != "none" and any(f.kind == "batch_effect" for test in batches.values() for f in test.findings):
        correction = attempt("Correction", correct.preview, roles, method, seed)

    # The design's findings come with the batch tests, where there are any.
    results = [*batches.values(), None if batches else design, suspects, samples, hidden, clusters]
    found = [finding for result in results if result for finding in result.findings]
    # A trial correction's faults are not the study's, so they do not raise its severity.
    for fault in correction.findings if correction else ():
        if fault.severity == "warning":
            found.append(replace(fault, severity="note", message=f"Correcting for batch has a catch. {fault.message}"))
    findings = by_severity(found)
    against = partial(top_genes, fitting={"block": roles.block})
    top = {name: attempt(gene_step(name), against, roles.formula(adata), coef=name) for name in roles.phenotype}
    return Analysis(
        adata=adata,
        roles=roles,
        seed=seed,
        verdict=verdict(batches, findings, origin(adata)),
        findings=findings,
        association=tl.pc_association(adata),
        batches=batches,
        design=design,
        shares=shares,
        suspects=suspects if not batches or (suspects and suspects.findings) else None,
        samples=samples,
        hidden=hidden,
        components=attempt("Number of components", tl.n_components, seed=seed),
        eigengenes=attempt("Eigengenes", tl.eigengenes),
        clusters=clusters,
        correction=correction,
        top_pc1=attempt("Top genes for PC1", top_genes, "~ pc(1)" if "PC1" in adata.obs else "~ PC1"),
        top={name: genes for name, genes in top.items() if genes},
        skipped={**steps.skipped, **(samples.skipped if samples else {})},
    )


def _likely_batch(adata: AnnData, suspects: Suspects | None) -> list[str]:
    """A column that is plainly a batch. Left in, it makes outliers of the samples that are alone in their batch."""
    found = [
        f.evidence["columns"][0] for f in (suspects.findings if suspects else ()) if f.evidence.get("likely_batch")
    ]
    return [name for name in found if name in adata.obs]
