"""The methods paragraph. Each sentence is made from a step's result, so a step that did not run has none."""

import platform
from collections.abc import Iterator

import numpy as np
import scipy

import expr_pca
from expr_pca.checks import normalisation
from expr_pca.checks.analysis import Analysis
from expr_pca.core.svd.result import APPROXIMATE
from expr_pca.messages import counted, joined, listing, quoted, sentence
from expr_pca.models.methods import describe_model
from expr_pca.report.inputs import input_files
from expr_pca.study import slots

_LISTED_INPUTS = 4


def methods(analysis: Analysis) -> str:
    parts = [
        _software(analysis),
        normalisation.methods(analysis.adata),
        _components(analysis),
        *(check.methods(analysis.study) for check in analysis.checks),
        _genes(analysis),
        _inputs(analysis),
    ]
    return " ".join(sentence(said) for part in parts for said in part)


def _software(analysis: Analysis) -> Iterator[str]:
    yield (
        f"Expression values for {counted(analysis.adata.n_obs, 'sample')} were analysed with expr-pca "
        f"{expr_pca.__version__} (Python {platform.python_version()}, NumPy {np.__version__}, "
        f"SciPy {scipy.__version__}; random seed {analysis.seed})"
    )
    if excluded := slots.record(analysis.adata, "read").get("excluded"):
        yield f"This leaves out {counted(len(excluded), 'sample')}: {listing(excluded, 20)}"


def _components(analysis: Analysis) -> Iterator[str]:
    pca = analysis.adata.uns[slots.PCA]
    chosen = "most variable genes" if "n_top_genes" in pca["params"] else "genes that vary"
    scaled = "centred and scaled to unit variance" if pca["params"]["scale"] else "centred but not scaled"
    yield (
        "Principal components were computed by singular value decomposition of the "
        f"{np.count_nonzero(pca['used']):,} {chosen}, {scaled}"
    )
    if pca["n_missing"]:
        yield f"For this, {counted(pca['n_missing'], 'missing value')} were filled in by an iterative low-rank fit"
    if (rough := pca["residual"] > APPROXIMATE).any():
        yield f"An iterative solver was used, and components from PC{rough.argmax() + 1} on are approximate"


def _genes(analysis: Analysis) -> Iterator[str]:
    models: dict[str, list[str]] = {}
    for name, top in analysis.top.items():
        models.setdefault(describe_model(top.fit), []).append(name)
    for model, names in models.items():
        yield f"Genes were tested for {quoted(names)} with {model}"
    if pc1 := analysis.top_pc1:
        yield f"Genes were ranked against PC1 with {describe_model(pc1.fit)}"
        if pc1.table.attrs["n_significant"] is not None:
            yield "As PC1 comes from the same genes, its p-values were calibrated by cross-fitting over tenths of them"
    if analysis.top or analysis.top_pc1:
        yield (
            "Gene-wise variances were moderated by empirical Bayes, as in limma (Smyth 2004), and false discovery "
            "rates are Benjamini–Hochberg's"
        )


def _inputs(analysis: Analysis) -> Iterator[str]:
    files = input_files(analysis.adata)
    if len(files) > _LISTED_INPUTS:
        yield f"The input was {len(files):,} files, which the report lists with their SHA-256 checksums"
    elif files:
        named = (f"{name} ({f'SHA-256 {digest}' if digest else 'no checksum taken'})" for name, digest in files.items())
        yield f"The input was {joined(named)}"
