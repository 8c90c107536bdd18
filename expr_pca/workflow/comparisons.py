"""The gene tables of `qc`."""

from functools import partial

import pandas as pd

from expr_pca import tl
from expr_pca.checks.check import Checks
from expr_pca.formula.contrasts import hypothesis
from expr_pca.formula.design import Design
from expr_pca.formula.parsing import quote
from expr_pca.messages import InputError
from expr_pca.models.fit import Fit
from expr_pca.models.top_genes import Comparison, TopGenes, gene_step
from expr_pca.study.design import FormulaValues
from expr_pca.study.slots import say
from expr_pca.study.unpacked import Study
from expr_pca.workflow.asked import of_contrast
from expr_pca.workflow.options import QcOptions
from expr_pca.workflow.steps import announce, attempt

#: A phenotype with more levels gets its F test alone: nobody reads dozens of tables that they did not ask for.
_MOST_LEVELS = 12


def compare(
    study: Study, formula: str, options: QcOptions, checks: Checks, sample_weights: pd.Series | None = None
) -> dict[str, TopGenes]:
    """A table for each comparison, from one fit of `formula` with the study's block.

    A comparison that is mistyped is an error. One that the study cannot make has its reason in `checks.skipped`.
    """
    roles = study.roles
    if not (roles.phenotype or options.contrasts):
        return {}
    if options.interaction:
        formula += " + " + ":".join(map(quote, roles.phenotype))
    announce(study, "Gene models")
    design = FormulaValues(study.adata, formula).design
    wanted = _comparisons(study, design, options)
    for comparison in wanted:
        hypothesis(design, comparison.coef, comparison.contrast)
    try:
        fit = tl.lm_fit(
            study.adata, formula, sample_weights=sample_weights, block=roles.block, correlation=options.correlation
        )
        fit = tl.ebayes(fit)
    except InputError as error:
        checks.skipped |= {gene_step(comparison.name): str(error) for comparison in wanted}
        return {}
    tables = {c.name: attempt(study, checks, gene_step(c.name), partial(_table, fit, c)) for c in wanted}
    return {name: top for name, top in tables.items() if top}


def against_pc1(study: Study, checks: Checks) -> TopGenes | None:
    def run() -> TopGenes:
        formula = "~ pc(1)" if "PC1" in study.adata.obs else "~ PC1"
        return _table(tl.ebayes(tl.lm_fit(study.adata, formula)), Comparison("PC1", "PC1"))

    return attempt(study, checks, "Top genes for PC1", run)


def _table(fit: Fit, comparison: Comparison) -> TopGenes:
    return TopGenes(fit.formula, tl.top_table(fit, comparison.coef, contrast=comparison.contrast), fit, comparison)


def _comparisons(study: Study, design: Design, options: QcOptions) -> list[Comparison]:
    """Each term of phenotypes, and each level against the reference unless contrasts were given for its column."""
    phenotypes = study.roles.phenotype
    columns = [variable.column for variable in design.variables if variable.column]
    asked = [of_contrast(contrast, columns) for contrast in options.contrasts]
    contrasted = {comparison.columns[0] for comparison in asked if isinstance(comparison.contrast, tuple)}
    found: dict[str, Comparison] = {}
    for term in design.terms:
        own = tuple(variable.column or "" for variable in term.variables)
        if not own or not set(own) <= set(phenotypes):
            continue
        name = ":".join(own) if ":".join(own) not in found else term.label
        whole = Comparison(name, " × ".join(own) if len(own) > 1 else name, coef=term.label, columns=own)
        levels = list(term.variables[0].levels or ()) if len(own) == 1 else []
        if len(levels) != 2 or name not in contrasted:
            found[name] = whole
        if len(levels) > _MOST_LEVELS and name not in contrasted:
            say(study.adata, f"{name!r} has {len(levels):,} levels, so two are compared only if given as a contrast.")
        elif len(levels) > 2 and name not in contrasted:
            pairs = [of_contrast((name, level, levels[0]), columns) for level in levels[1:]]
            found |= {pair.name: pair for pair in pairs}
    return list((found | {comparison.name: comparison for comparison in asked}).values())
