"""Stored results as tables. Each refuses a PCA that no longer belongs to the data."""

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.types import Floats
from expr_pca.study.annotation import annotation, gene_table
from expr_pca.study.options import whole_number
from expr_pca.study.pca import StudyPca, stored_pca

__all__ = ["loadings", "ranked_genes", "scaled_loadings", "scores", "variance"]


def scores(adata: AnnData, n_comps: int | None = None) -> pd.DataFrame:
    """The scores U S: samples × ``PC1``, ``PC2``, ... (the first `n_comps`, or all that were kept)."""
    pca = stored_pca(adata)
    return _by_component(pca, pca.scores, adata.obs_names, n_comps)


def loadings(adata: AnnData, n_comps: int | None = None) -> pd.DataFrame:
    """The unit vectors V, genes × components: prcomp's ``rotation`` and scanpy's ``PCs``."""
    pca = stored_pca(adata)
    return _by_component(pca, pca.loadings, adata.var_names, n_comps)


def scaled_loadings(adata: AnnData, n_comps: int | None = None) -> pd.DataFrame:
    """V S / √(n − 1), genes × components.

    Each is a gene's covariance with a component's standardised scores: after ``scale=True``, their correlation.
    """
    pca = stored_pca(adata)
    return _by_component(pca, pca.scaled_loadings, adata.var_names, n_comps)


def variance(adata: AnnData) -> pd.DataFrame:
    """For each component: ``sd``, ``variance``, ``variance_ratio`` (of the total) and ``cumulative_ratio``."""
    pca = stored_pca(adata)
    columns = {
        "sd": np.sqrt(pca.variance),
        "variance": pca.variance,
        "variance_ratio": pca.ratio,
        "cumulative_ratio": pca.ratio.cumsum(),
    }
    return pd.DataFrame(columns, index=pd.Index(pca.names, name="pc"))


def ranked_genes(adata: AnnData, pc: int = 1) -> pd.DataFrame:
    """The genes in the order of component `pc` (from 1), from its positive end to its negative one.

    The columns are the gene annotation, ``loading`` and ``scaled_loading``. Genes outside the PCA are left out.
    """
    pca = stored_pca(adata)
    column = whole_number("pc", pc, 1, pca.n_comps, "the components kept") - 1
    unit = pca.loadings[:, column]
    columns = {"loading": unit, "scaled_loading": unit * np.sqrt(pca.variance[column])}
    order = np.argsort(-unit, kind="stable")
    return gene_table(annotation(adata), columns, order[pca.used[order]])


def _by_component(pca: StudyPca, values: Floats, index: pd.Index, n_comps: int | None) -> pd.DataFrame:
    k = pca.n_comps if n_comps is None else whole_number("n_comps", n_comps, 1, pca.n_comps, "the components kept")
    return pd.DataFrame(values[:, :k], index=index, columns=pca.names[:k], copy=True)
