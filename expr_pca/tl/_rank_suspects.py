"""Columns that may be batches, though nobody said so."""

from anndata import AnnData

from expr_pca.checks.suspects.check import Suspects, run
from expr_pca.study.columns import Columns
from expr_pca.study.roles import Roles
from expr_pca.study.unpacked import Study


def rank_suspects(
    adata: AnnData,
    *,
    phenotype: Columns = None,
    batch: Columns = None,
    covariates: Columns = None,
    block: str | None = None,
    layer: str | None = None,
    seed: int = 0,
) -> Suspects:
    """Rank the sheet's other columns as possible batches.

    Each gets the test of `batch_test`, given the columns named, and allowing for the number tried. ISO
    dates are tried by day, month and year. So are the parts of the sample ids, as `id_1`, `id_2`, ..., and for
    counts the library size.

    Parameters
    ----------
    adata
        Log-scale data, in memory or lazy; values may be missing. Nothing is written to it.
    phenotype, covariates, block, layer, seed
        As in `batch_test`.
    batch
        Batch columns that are known already. The findings then tell only of what they leave, if it is serious, and
        library size is not tried.

    Returns
    -------
    The ranking, and findings on the columns that track expression or coincide with the phenotype.
    """
    return run(Study.of(adata, Roles.of(phenotype, batch, covariates, block), layer, seed))
