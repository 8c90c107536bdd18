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
    """Flag outliers, duplicates, possible swaps, mixtures and small libraries. Nothing is dropped or written.

    Lanes of one library, related samples, a batch that leans on the phenotype and the far end of a designed range get
    a finding, but no flag.

    Parameters
    ----------
    adata
        Log-scale values. A lazy matrix is read once, given a stored PCA; and its counts, if any, once.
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

    - `distance`: the RMS difference from its near neighbours; `distance_ratio`: that over its peers';
      `extreme_share`: the share of its well-expressed genes that lie far outside its group; `outlier`
    - `nearest`, `nearest_distance`; `duplicate`, `duplicate_of`
    - `possible_swap`, `resembles`; `marker_sex` where the markers tell
    - `mixture`, `mixed_with`, `mixture_fraction`
    - `library_size`, `small_library` for counts; `library` where some samples are lanes of one
    - `flags`: the names of all that apply
    """
    return run(Study.of(adata, Roles.of(phenotype, batch, covariates, block), layer))
