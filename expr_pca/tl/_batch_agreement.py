"""Does the effect hold in every batch?"""

from anndata import AnnData

from expr_pca.checks.agreement.check import BatchAgreement, run
from expr_pca.messages import InputError
from expr_pca.study.columns import Columns
from expr_pca.study.roles import Roles
from expr_pca.study.unpacked import Study


def batch_agreement(
    adata: AnnData,
    batch: Columns,
    *,
    phenotype: Columns,
    covariates: Columns = None,
    block: str | None = None,
    layer: str | None = None,
    seed: int = 0,
) -> BatchAgreement:
    """Test whether a phenotype's effects differ between batches or studies, and whether one of them is noisier.

    The parameters are those of `batch_test`. Nothing is written to `adata`.

    Returns
    -------
    The `findings`; a `table` of each batch's fold changes against the others' (`correlation`, the
    `expected_correlation` that their noise allows, and `concordance`); and, if a batch is noisier, `sample_weights`
    for `lm_fit`.
    """
    study = Study.of(adata, Roles.of(phenotype, batch, covariates, block), layer, seed)
    if not study.roles.phenotype or (found := run(study)) is None:
        raise InputError(
            "The batches cannot be compared. That takes a phenotype, two batches that each hold two of its groups, and "
            "some replicates within those groups."
        )
    return found
