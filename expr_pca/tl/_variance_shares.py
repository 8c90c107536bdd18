"""The share of the variance that each column explains."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.findings import Finding
from expr_pca.core.batch.shares import split_variance
from expr_pca.display import Shown
from expr_pca.messages import InputError, counted, listing
from expr_pca.study.columns import Columns, covariate, names
from expr_pca.study.matrix import check_orientation, expression


@dataclass(frozen=True, eq=False, repr=False)
class VarianceShares(Shown):
    """Shares of the total variance, each less what chance gives a column with as many levels."""

    #: By column: its `share` given the others, its share `alone`, the `df` that it adds, and the columns `nested`
    #: in it, which its share is not given.
    table: pd.DataFrame
    #: What the columns explain but no one of them can claim, and what none explains.
    shared: float
    residual: float
    #: Genes × columns: each gene's shares.
    genes: pd.DataFrame
    findings: tuple[Finding, ...] = ()

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        rest = f"Shared among the columns: {self.shared:.1%}. Unexplained: {self.residual:.1%}."
        return [f"Variance shares over {counted(len(self.genes), 'gene')}", rest], self.table


def variance_shares(
    adata: AnnData, columns: Columns, *, factors: Columns = None, layer: str | None = None
) -> VarianceShares:
    """Split the variance among sample columns, overall and for each gene.

    The columns are fitted together, so each gets only what the others cannot explain, whatever their order.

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
    check_orientation(adata)
    if not names(columns):
        raise InputError("Name at least one column of the sample sheet to split the variance among.")
    if strays := [name for name in names(factors) if name not in names(columns)]:
        raise InputError(f"factors names {listing(strays)}, which is not among the columns.")
    typed = [covariate(adata, name, factor=name in names(factors)) for name in names(columns)]
    shares, together = split_variance(expression(adata, layer), typed)
    if np.isnan(together):
        raise InputError(
            f"No variance is left over to judge chance by, once {listing(names(columns))} are fitted to "
            f"{counted(adata.n_obs, 'sample')}. Leave out a column, such as one with another value for every sample."
        )
    table = pd.DataFrame(
        {
            "share": [share.own.share for share in shares],
            "alone": [share.alone for share in shares],
            "df": [int(share.own.df.max()) for share in shares],
            "nested": [", ".join(column.name for column in share.nested) for share in shares],
        },
        index=pd.Index(names(columns), name="column"),
    )
    genes = pd.DataFrame(np.column_stack([s.own.gene_shares for s in shares]), adata.var_names, names(columns))
    return VarianceShares(table, max(together - float(table["share"].sum()), 0.0), 1 - together, genes)
