"""Refuse to test values that have lost their noise, whether or not anything marks them so."""

from anndata import AnnData

from expr_pca.core.lost_noise import empty_directions, evened_out
from expr_pca.core.types import Floats, Matrix
from expr_pca.messages import InputError, counted, listing, option
from expr_pca.study import columns


def check_noise(adata: AnnData, y: Matrix, design: Floats) -> None:
    """Stop if a fit of log-scale `y` to this design matrix would find too little noise, and so too many genes."""
    regardless = f"To go on regardless, give {option('allow_corrected', True)}."
    empty = empty_directions(y, design)
    is_reconstruction = empty is not None and empty.n_lost > empty.n_samples / 2
    factors = [] if is_reconstruction else [column for column in columns.usable(adata)[0] if column.is_factor]
    if evened := evened_out(y, design, factors):
        raise InputError(
            f"These values look batch-corrected: the groups of {listing(factor.name for factor in evened)} differ far "
            "less than noise alone would make them. Tests on corrected data give too many false hits. Fit the "
            f"uncorrected data in one step, with the batch in the design. {regardless}"
        )
    if empty:
        raise InputError(
            f"These values have lost noise: {empty.n_samples:,} of their samples differ in only "
            f"{counted(empty.rank, 'direction')}, where measured ones differ in {empty.n_samples - 1:,}. That is so "
            "after a reconstruction from components, denoising or a batch correction, and tests then give too many "
            f"false hits. Fit the original values, with any batch in the design. {regardless}"
        )
