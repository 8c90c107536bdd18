"""The verdict on batch columns."""

from anndata import AnnData

from expr_pca.checks.batch.check import BatchTest, run
from expr_pca.checks.design.check import audit
from expr_pca.messages import InputError
from expr_pca.study.columns import Columns, names
from expr_pca.study.roles import Roles
from expr_pca.study.unpacked import Study


def batch_test(
    adata: AnnData,
    batch: str,
    *,
    phenotype: Columns = None,
    covariates: Columns = None,
    block: str | None = None,
    other_batches: Columns = None,
    layer: str | None = None,
    seed: int = 0,
) -> BatchTest:
    """Test whether a batch column shifts expression, given the rest of the study's design.

    Parameters
    ----------
    adata
        Log-scale data, in memory or lazy; values may be missing. Nothing is written to it.
    batch
        The column to test. Numbers are labels, unless they are a measurement such as mapped reads: that is a slope.
    phenotype
        The column or columns that the study compares. Without one, a batch effect cannot be told from biology.
    covariates
        Other columns that affect expression, such as sex or age. A number may have any smooth effect.
    block
        The subject column of a paired or repeated design.
    other_batches
        The study's other batch columns, which `batch` is tested given. See `batch_tests`.
    layer
        Test this layer instead of X. Corrected data gets variance shares but no p-values.
    seed
        Seeds the permutations or rotations.

    Returns
    -------
    The verdict, with tables by component and by gene.
    """
    if not isinstance(batch, str):
        raise InputError("batch_test takes the name of one batch column. For several, use ep.tl.batch_tests.")
    every = [batch, *names(other_batches)]
    return batch_tests(adata, every, phenotype=phenotype, covariates=covariates, block=block, layer=layer, seed=seed)[
        batch
    ]


def batch_tests(
    adata: AnnData,
    batches: Columns,
    *,
    phenotype: Columns = None,
    covariates: Columns = None,
    block: str | None = None,
    layer: str | None = None,
    seed: int = 0,
) -> dict[str, BatchTest]:
    """Test several batch columns, each given the others and allowing for their number.

    Of two nested columns, the outer is tested first and the inner given it. The parameters are those of `batch_test`.

    Returns
    -------
    The verdicts, by column.
    """
    if not names(batches):
        raise InputError("Name a batch column to test. ep.tl.rank_suspects looks for likely ones.")
    study = Study.of(adata, Roles.of(phenotype, batches, covariates, block), layer, seed)
    return run(study, audit(study)).tests
