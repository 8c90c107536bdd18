"""The share of the variance that each column explains."""

from anndata import AnnData

from expr_pca.checks.shares import VarianceShares, run
from expr_pca.study.columns import Columns
from expr_pca.study.unpacked import Study


def variance_shares(
    adata: AnnData, columns: Columns, *, factors: Columns = None, layer: str | None = None
) -> VarianceShares:
    """Split the variance among sample columns, overall and for each gene.

    The columns are fitted together, so each gets only what the others cannot explain, whatever their order. A
    numeric column gets its whole curve, not only its slope.

    Parameters
    ----------
    adata
        Log-scale data, in memory or lazy; values may be missing. Nothing is written to it.
    columns
        The phenotypes, batches and covariates.
    factors
        Those of `columns` to take as labels even if they hold numbers, as a batch column is.
    layer
        Use this layer instead of X.

    Returns
    -------
    The shares, adjusted for chance.
    """
    return run(Study.of(adata, layer=layer), columns, factors)
