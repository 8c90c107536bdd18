"""From a design to a table of genes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from anndata import AnnData

from expr_pca import tl
from expr_pca.formula.parsing import NAME, parse, unquote
from expr_pca.messages import InputError
from expr_pca.models.fit import Fit
from expr_pca.study.columns import names
from expr_pca.study.sharing import sharing
from expr_pca.workflow.load import Source

_COMPONENT = re.compile(r"PC\d+|pc")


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
    columns, has_component = [name for name in named if name in adata.obs], any(map(_COMPONENT.fullmatch, named))
    if any(pca_options.values()) and not has_component:
        raise InputError(f"--n-comps, --scale and --n-top-genes shape the components, and {formula!r} has none.")
    source.normalize(adata, _tested(adata, formula, columns, options.get("coef"), options.get("contrast")))
    with sharing(adata):
        if has_component:
            tl.pca(adata, **pca_options)
        return top_genes(adata, formula, **options)


def _tested(adata: AnnData, formula: str, columns: list[str], coef: Any, contrast: Any) -> list[str]:
    """The model's columns whose groups decide which genes count as expressed: those tested, or failing that all."""
    asked = [contrast[0]] if isinstance(contrast, tuple) else names(coef or contrast)
    if not columns and (absent := [name for name in asked if name in adata.obs]):
        raise InputError(
            f"{absent[0]!r} is not in the design {formula!r}. Give a design with it and any batch column, as in "
            f'--design "~ {absent[0]} + BATCH".'
        )
    if exact := [name for name in asked if name in columns]:
        return exact
    # A coefficient's name starts with its column's.
    longest_first = "|".join(map(re.escape, sorted(columns, key=len, reverse=True)))
    found = re.findall(rf"(?<!\w)(?:{longest_first})", " ".join(asked))
    return [column for column in columns if column in found] or columns
