"""The gene sets that `qc` tests in each comparison."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from expr_pca.checks.analysis import Analysis
from expr_pca.core.blocks import is_lazy
from expr_pca.io.gene_sets import read_gene_sets
from expr_pca.messages import InputError, stage
from expr_pca.models.gene_sets import pathways
from expr_pca.models.top_genes import TopGenes
from expr_pca.study.gene_sets import GeneSets, default_sets


def read_sets(given: Any) -> list[GeneSets] | None:
    """The collections named; None if the choice is left open."""
    sources = [source for source in (given if isinstance(given, list | tuple) else [given]) if source is not None]
    if "none" not in [source.lower() for source in sources if isinstance(source, str)]:
        return [read_gene_sets(source) for source in sources] or None
    if len(sources) > 1:
        raise InputError("The gene sets 'none' cannot go with others.")
    return []


def with_pathways(analysis: Analysis, sets: Sequence[GeneSets] | None) -> dict[str, TopGenes]:
    """The tables, each with its tests of gene sets if it has a direction and p-values. `skipped` says what failed."""
    tables, collections = dict(analysis.top), list(default_sets(analysis.adata.var) if sets is None else sets)
    testable = [name for name, top in tables.items() if top.up_and_down is not None and collections]
    if testable and is_lazy(analysis.adata.X):
        analysis.skipped["Gene sets"] = "they are tested only on a matrix that is in memory"
        return tables
    for name in testable:
        stage.info("Gene sets for %s", name)
        try:
            tables[name] = replace(tables[name], gene_sets=pathways(tables[name].fit, tables[name].tested, collections))
        except InputError as error:
            analysis.skipped["Gene sets"] = str(error)
    return tables
