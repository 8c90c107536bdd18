"""The gene tables of `qc`."""

from functools import partial

from expr_pca import tl
from expr_pca.checks.check import Checks
from expr_pca.models.top_genes import TopGenes, gene_step
from expr_pca.study.unpacked import Study
from expr_pca.workflow.options import QcOptions
from expr_pca.workflow.steps import attempt


def compare(study: Study, formula: str, options: QcOptions, checks: Checks) -> dict[str, TopGenes]:
    """A table for each phenotype, under `formula` and the study's block. `checks.skipped` says why any is absent."""
    tables = {}
    for name in study.roles.phenotype:
        if top := attempt(study, checks, gene_step(name), partial(_table, study, formula, name, study.roles.block)):
            tables[name] = top
    return tables


def against_pc1(study: Study, checks: Checks) -> TopGenes | None:
    formula = "~ pc(1)" if "PC1" in study.adata.obs else "~ PC1"
    return attempt(study, checks, "Top genes for PC1", partial(_table, study, formula))


def _table(study: Study, formula: str, coef: str | None = None, block: str | None = None) -> TopGenes:
    fit = tl.ebayes(tl.lm_fit(study.adata, formula, block=block))
    return TopGenes(formula, tl.top_table(fit, coef), fit)
