"""ComBat."""

import warnings

import numpy as np
from anndata import AnnData

from expr_pca.core.correction import combat as model
from expr_pca.core.correction.removal import has_residuals, lone_levels
from expr_pca.core.covariate import Covariate
from expr_pca.messages import InputError, StudyWarning, listing, option
from expr_pca.study import correcting
from expr_pca.study.columns import Columns
from expr_pca.study.matrix import expression


def combat(
    adata: AnnData,
    batch: Columns,
    *,
    keep: Columns,
    reference: str | int | None = None,
    mean_only: bool = False,
    layer: str | None = None,
    key_added: str = "corrected",
    copy: bool = False,
) -> AnnData | None:
    """Adjust each batch's mean and variance in log-scale values, by ComBat with parametric priors.

    Missing values stay missing. A gene that is constant within a batch is left as it is, and listed. The result is
    for plots and clustering: to test genes, put the batch in the model of the uncorrected data. A lazy matrix gives a
    lazy layer.

    Parameters
    ----------
    batch
        The batch column.
    keep
        The column(s) whose effects are protected. With None, whatever biology differs between batches goes too.
    reference
        A batch to leave as it is and move the others to. By default all move to their weighted mean.
    mean_only
        Leave the variances alone. A batch of one sample forces this, with a warning.
    layer
        Correct this layer instead of `X`.
    key_added
        The name of the new layer.
    copy
        Return a changed copy and leave `adata` alone.

    Notes
    -----
    Writes `layers[key_added]` and its origin, `var[key_added + "_unadjusted"]`, and the parameters that
    `apply_correction` needs in `varm[key_added + "_correction"]`.
    """
    x = expression(adata, layer)
    correcting.check_layers(adata, layer, key_added)
    removal = correcting.removal_of_one(adata, batch, keep, "ComBat")
    (column,) = removal.remove
    position = None if reference is None else _position(column, str(reference).strip())
    if position is not None and not has_residuals(removal, position):
        raise InputError(
            f"Batch {reference!r} has too few samples, beside the protected columns, to have a variance of its own. "
            "Choose a larger batch for the reference, or none."
        )
    notes = correcting.imbalance(removal)
    if (lone := lone_levels(column)) and not mean_only:
        notes.append(
            f"Batch {listing(lone)} of {column.name!r} holds one sample and so has no variance. ComBat adjusted only "
            "the means, and left the variances of all batches unadjusted. To adjust them, leave such samples out "
            f"({option('exclude')})."
        )
        warnings.warn(notes[-1], StudyWarning, stacklevel=2)
    mean_only = bool(mean_only or lone)
    try:
        fitted = model.learn(x, removal, reference=position, mean_only=mean_only)
    except model.TooFewGenesError:
        raise InputError(
            "ComBat pools information over genes, and fewer than 2 genes have values that vary within every batch. "
            f"Use the linear correction ({correcting.linear_method()})."
        ) from None
    options = {"reference": None if reference is None else str(reference).strip(), "mean_only": mean_only}
    return correcting.store(
        adata,
        key_added,
        fitted.apply(x, removal.unwanted, removal.protected),
        correcting.origin_of(adata, "combat", removal, batch, layer, **options),
        np.isnan(fitted.shift).all(axis=1),
        "constant within a batch, or with too many missing values",
        learned=(fitted.table(), removal),
        notes=notes,
        copy=copy,
    )


def _position(column: Covariate, reference: str) -> int:
    levels = column.levels or ()
    if reference not in levels:
        raise InputError(
            f"{column.name!r} has no batch {reference!r} to be the reference. It has {listing(levels, 20)}."
        )
    if reference in lone_levels(column):
        raise InputError(f"Batch {reference!r} holds one sample, too few for a reference. Choose a larger batch.")
    return levels.index(reference)
