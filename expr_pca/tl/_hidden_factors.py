"""Components that no recorded column explains."""

from collections.abc import Sequence

from anndata import AnnData

from expr_pca.checks.hidden.check import HiddenFactors, run
from expr_pca.study.columns import Columns
from expr_pca.study.roles import Roles
from expr_pca.study.unpacked import Study


def hidden_factors(
    adata: AnnData,
    *,
    phenotype: Columns = None,
    batch: Columns = None,
    covariates: Columns = None,
    block: str | None = None,
    layer: str | None = None,
    exclude: Sequence[str] = (),
    seed: int = 0,
) -> HiddenFactors:
    """Find structure that the sample sheet does not explain, such as an unrecorded batch. Nothing is written.

    It works from the leading components: the stored ones if there are any.

    Parameters
    ----------
    adata
        Log-scale values.
    phenotype, batch, covariates, block
        Columns whose effects are taken out. So are those of any other column, and of library size, if it explains a
        component.
    layer
        The layer to examine in place of `X`.
    exclude
        Samples with known faults (`check_samples(...).flagged`). They get a score of 0, and do not shape the factors.
    seed
        Has no effect: nothing here is random.

    Returns
    -------
    `findings` (`hidden_factor`, `single_sample_component`), `explained_by`, the factors' `scores` (samples × HF1, HF2,
    ...) and a `table` of them: `variance_share` and `noise_share` of the total variance, `closest_pc` and
    `pc_correlation`, `splits`, `smaller_group` (its size), `reported`, and the `variance_inflation` that the factor
    would give a comparison of the phenotype. The scores include the factor's lean on the phenotype, and so serve as
    covariates.
    """
    return run(Study.of(adata, Roles.of(phenotype, batch, covariates, block), layer, seed), exclude)
