"""The leading components against the sample sheet."""

import pandas as pd
from anndata import AnnData

from expr_pca.checks.association import run
from expr_pca.study.columns import Columns
from expr_pca.study.unpacked import Study


def pc_association(
    adata: AnnData, covariates: Columns = None, *, given: Columns = None, n_pcs: int = 10
) -> pd.DataFrame:
    """Test every leading principal component against each sample column.

    A factor gets an analysis of variance and a number a regression, on the samples that have a value. This describes
    the components; for a verdict on batch use `batch_test`, which does not mistake an unbalanced phenotype for it.

    Parameters
    ----------
    adata
        Its stored PCA is used; if it has none, one is computed and not stored.
    covariates
        The columns to test. By default, every usable one.
    given
        Columns to allow for first. `r2` is then the share of what they leave.
    n_pcs
        How many leading components to test, of those that the PCA has.

    Returns
    -------
    A row for each component and column: `pc`, `covariate`, `r2`, `p_value`, `adj_p_value` (Benjamini-Hochberg, over
    the table), `adj_r2` (less what chance explains), `n`, `df` and the component's `variance_ratio`.
    `attrs["skipped"]` gives the reason for each column that could not be tested.
    """
    return run(Study.of(adata), covariates, given, n_pcs).table
