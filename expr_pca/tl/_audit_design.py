"""What the batches cost each phenotype comparison."""

from anndata import AnnData

from expr_pca.checks.design.check import DesignAudit, audit
from expr_pca.messages import InputError
from expr_pca.study.columns import Columns, names
from expr_pca.study.roles import Roles
from expr_pca.study.unpacked import Study


def audit_design(
    adata: AnnData, batch: Columns, *, phenotype: Columns, covariates: Columns = None, block: str | None = None
) -> DesignAudit:
    """Find which phenotype comparisons survive the batches, from the sample sheet alone.

    Parameters
    ----------
    adata
        Only `obs` is read, and nothing is written.
    batch
        The batch column or columns, audited together.
    phenotype
        The column or columns whose levels (or slope) the study compares.
    covariates
        Other columns of the model.
    block
        The subject column of a paired or repeated design.

    Returns
    -------
    The cross-tables, a table of the comparisons and, for a confounded study, the samples to re-run together.
    """
    if not names(phenotype):
        raise InputError("A design audit needs the column whose groups are compared (phenotype=).")
    return audit(Study(adata, Roles.of(phenotype, batch, covariates, block)))
