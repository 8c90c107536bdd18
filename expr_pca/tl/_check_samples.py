"""Faults of single samples."""

from anndata import AnnData

from expr_pca.checks.samples.check import SampleCheck, run
from expr_pca.study.columns import Columns
from expr_pca.study.roles import Roles
from expr_pca.study.unpacked import Study


def check_samples(
    adata: AnnData,
    *,
    phenotype: Columns = None,
    batch: Columns = None,
    covariates: Columns = None,
    block: str | None = None,
    layer: str | None = None,
) -> SampleCheck:
    """Flag outliers, duplicates, possible swaps and small libraries. Nothing is dropped, relabelled or written.

    Parameters
    ----------
    adata
        Log-scale values. A lazy matrix is read once, given a stored PCA.
    phenotype
        The column(s) whose labels are checked. Each sample is compared with others of its group.
    batch
        The column(s) whose effects are taken out first, so that they hide nothing.
    covariates
        Other effects to allow for when labels are checked.
    block
        The subject column of a paired or repeated design. One subject's samples may be alike, and should be.
    layer
        The layer to check in place of `X`.

    Returns
    -------
    `findings`, `flagged` (sample ids), `skipped`, and a `table` with a row for each sample:

    - `distance`: the RMS log2 difference from its near neighbours; `distance_ratio`: that over its peers'; `outlier`
    - `nearest`, `nearest_distance`; `duplicate`, `duplicate_of`
    - `possible_swap`, `resembles`; `marker_sex` where the markers tell
    - `library_size`, `small_library` for counts
    - `flags`: the names of all that apply
    """
    return run(Study.of(adata, Roles.of(phenotype, batch, covariates, block), layer))
