"""From a design to a table of genes."""

import re
from collections.abc import Mapping
from typing import Any, Unpack

from anndata import AnnData

from expr_pca import tl
from expr_pca.formula.parsing import NAME, parse, unquote
from expr_pca.messages import InputError
from expr_pca.models.top_genes import TopGenes
from expr_pca.study.columns import names
from expr_pca.study.sharing import sharing
from expr_pca.workflow.options import ComponentNumber, InputOptions, PcaOptions
from expr_pca.workflow.source import Source

_COMPONENT = re.compile(r"PC\d+|pc")


def top(
    source: Any,
    samples: Any = None,
    *,
    design: str = "~ PC1",
    coef: str | list[str] | None = None,
    contrast: Any = None,
    block: str | None = None,
    reference: Mapping[str, str] | None = None,
    lfc: float = 0,
    confint: bool = False,
    n: int | None = None,
    weights: str | None = "auto",
    sample_weights: bool = False,
    trend: bool = False,
    robust: bool = False,
    allow_corrected: bool = False,
    n_comps: ComponentNumber = None,
    scale: bool = False,
    n_top_genes: int | None = None,
    **inputs: Unpack[InputOptions],
) -> TopGenes:
    """Read and normalise a study, run PCA if the design names a component, and rank the genes.

    The parameters are those of `ep.qc`, `tl.lm_fit`, `tl.ebayes` and `tl.top_table`.
    """
    given, components = Source(source, samples, inputs), PcaOptions(n_comps, scale, n_top_genes)
    adata = given.read()
    variables = dict.fromkeys(variable for term in parse(design, adata.obs.columns).terms for variable in term)
    named = [unquote(name) for variable in variables for name in NAME.findall(variable)]
    columns, has_component = [name for name in named if name in adata.obs], any(map(_COMPONENT.fullmatch, named))
    if components != PcaOptions() and not has_component:
        raise InputError(f"--n-comps, --scale and --n-top-genes shape the components, and {design!r} has none.")
    given.normalize(adata, _tested(adata, design, columns, coef, contrast))
    with sharing(adata):
        if has_component:
            components.run(adata)
        fit = tl.lm_fit(
            adata,
            design,
            weights=weights,
            sample_weights=sample_weights,
            block=block,
            reference=reference,
            allow_corrected=allow_corrected,
        )
        fit = tl.ebayes(fit, trend=trend, robust=robust)
        return TopGenes(design, tl.top_table(fit, coef, contrast=contrast, lfc=lfc, confint=confint, n=n), fit)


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
