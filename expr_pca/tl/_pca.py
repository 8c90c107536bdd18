"""Principal component analysis."""

import warnings
from typing import Literal

from anndata import AnnData

from expr_pca.core.svd.decompose import DEFAULT_PASSES
from expr_pca.core.svd.solvers import SOLVERS
from expr_pca.messages import StudyWarning, counted, option
from expr_pca.study.matrix import check_orientation, matrix
from expr_pca.study.options import flag, one_of, whole_number
from expr_pca.study.pca import DEFAULT_COMPONENTS, StudyPca, make_pca, store
from expr_pca.study.slots import say

#: Above this share of missing values, the fill shapes the components.
_MOSTLY_MISSING = 0.5


def pca(
    adata: AnnData,
    n_comps: int | Literal["all"] | None = None,
    *,
    scale: bool = False,
    n_top_genes: int | None = None,
    layer: str | None = None,
    solver: Literal["auto", "gram", "qr", "krylov"] = "auto",
    max_passes: int = DEFAULT_PASSES,
    copy: bool = False,
) -> AnnData | None:
    """Centre each gene and decompose the samples × genes matrix as U S Vᵀ, in float64.

    Each component's largest loading is positive. Null components are left out, so n samples give at most n − 1.
    Missing values are filled from a low-rank fit, for the decomposition only.

    Parameters
    ----------
    adata
        Log-scale values: dense, sparse or Dask.
    n_comps
        How many components to keep: at most 50 by default, or ``"all"``.
    scale
        Divide each gene by its standard deviation.
    n_top_genes
        Use only this many genes, those of largest variance.
    layer
        Use this layer in place of ``X``.
    solver
        ``"gram"`` (through the Gram matrix of the shorter side, with ``"qr"`` taking over where that would lose
        accuracy), ``"qr"`` or ``"krylov"`` (block Lanczos). By default the shape decides.
    max_passes
        How often block Lanczos may read the matrix. Components that have not converged by then are named in a note.
    copy
        Return a changed copy and leave `adata` as it is.

    Returns
    -------
    The copy if asked for, else None. Writes:

    ``obsm["X_pca"]``
        The scores U S.
    ``varm["PCs"]``
        The unit vectors V; zero for constant genes and those outside `n_top_genes`.
    ``uns["pca"]``
        ``variance`` (s² / (n − 1)), ``variance_ratio`` (of the total variance), ``params``, ``n_comps_85`` (how many
        components reach 85%, if the solver saw that many), ``residual`` (each component's accuracy), ``solver``,
        ``n_missing``, and each gene's ``mean``, ``scale`` and ``used``.
    """
    check_orientation(adata)
    matrix(adata, layer)
    if n_top_genes is not None:
        n_top_genes = whole_number(option("n_top_genes").rstrip("="), n_top_genes, 1)
    wanted = _wanted(n_comps, adata.n_obs, min(adata.n_vars, n_top_genes or adata.n_vars))
    result = make_pca(
        adata,
        layer,
        wanted,
        scale=flag("scale", scale),
        n_top_genes=n_top_genes,
        solver=one_of("solver", solver, SOLVERS),
        max_passes=whole_number("max_passes", max_passes, 1),
    )
    adata = adata.copy() if copy else adata
    store(adata, result)
    if n_comps is not None and result.n_comps < wanted:
        say(adata, f"The data has only {counted(result.n_comps, 'component')}: the others are null.")
    _describe(adata, result)
    return adata if copy else None


def _wanted(n_comps: object, n_samples: int, n_genes: int) -> int:
    most = max(min(n_samples - 1, n_genes), 1)
    if n_comps is None:
        return min(DEFAULT_COMPONENTS, most)
    if isinstance(n_comps, str) and n_comps == "all":
        return most
    why = f'all that {counted(n_samples, "sample")} and {counted(n_genes, "gene")} have; or "all"'
    return whole_number(option("n_comps").rstrip("="), n_comps, 1, most, why)


def _describe(adata: AnnData, result: StudyPca) -> None:
    if result.params["scale"] and "n_top_genes" not in result.params and (flat := int((~result.used).sum())):
        say(adata, f"The scaled PCA leaves out {counted(flat, 'gene')} with no variance.")
    if result.n_missing:
        share = result.n_missing / (adata.n_obs * result.used.sum())
        message = (
            f"{counted(result.n_missing, 'value')} ({100 * share:.2g}% of the matrix) missing: for the PCA only, "
            "filled in from a low-rank fit."
        )
        say(adata, message)
        if share > _MOSTLY_MISSING:
            advice = "The components depend heavily on that fill: drop the genes or samples with few values."
            warnings.warn(f"{message} {advice}", StudyWarning, stacklevel=3)
    if (exact := result.n_accurate) < result.n_comps:
        which = f"PC{exact + 1}" + (f" to PC{result.n_comps}" if exact + 1 < result.n_comps else "")
        cause = (
            "They lie close to their neighbours, as components of noise do; a larger max_passes refines them."
            if result.solver == "krylov"
            else "They are near the limit of float64."
        )
        say(adata, f"Approximate components: {which}, with residuals up to {result.residual.max():.1g}. {cause}")
