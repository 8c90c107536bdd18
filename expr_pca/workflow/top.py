"""From a design to a table of genes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from anndata import AnnData

from expr_pca import tl
from expr_pca.core.linear.formula import NAME, parse, unquote
from expr_pca.study.pca import sharing
from expr_pca.tl.model_fit import Fit
from expr_pca.workflow.load import Source


@dataclass(frozen=True, eq=False)
class TopGenes:
    """A table from `tl.top_table` (its `attrs` say what was tested), and the moderated fit behind it."""

    formula: str
    table: pd.DataFrame
    fit: Fit


def top_genes(
    adata: AnnData,
    formula: str,
    *,
    fitting: Mapping[str, Any] | None = None,
    moderating: Mapping[str, Any] | None = None,
    **testing: Any,
) -> TopGenes:
    """`lm_fit`, `ebayes` and `top_table`, each with its options."""
    fit = tl.ebayes(tl.lm_fit(adata, formula, **fitting or {}), **moderating or {})
    return TopGenes(formula, tl.top_table(fit, **testing), fit)


def rank_genes(source: Source, formula: str, pca_options: Mapping[str, Any], **options: Any) -> TopGenes:
    """Read and normalise, run PCA if the formula names a component, and make the table."""
    adata = source.read()
    variables = dict.fromkeys(variable for term in parse(formula, adata.obs.columns).terms for variable in term)
    named = [unquote(name) for variable in variables for name in NAME.findall(variable)]
    asked = f"{options.get('coef') or ''} {options.get('contrast') or ''}"
    source.normalize(adata, _tested([name for name in named if name in adata.obs], asked))
    with sharing(adata):
        if any(re.fullmatch(r"PC\d+|pc", name) for name in named):
            tl.pca(adata, **pca_options)
        return top_genes(adata, formula, **options)


def _tested(columns: list[str], asked: str) -> list[str]:
    """The columns whose groups decide which genes count as expressed: those tested, or failing that all."""
    return [column for column in columns if column in asked] or columns
