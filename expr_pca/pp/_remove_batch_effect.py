"""The linear batch correction."""

import numpy as np
from anndata import AnnData

from expr_pca.core.correction import linear_correction
from expr_pca.core.correction.removal import lone_levels
from expr_pca.messages import listing
from expr_pca.study import correcting
from expr_pca.study.columns import Columns
from expr_pca.study.matrix import expression


def remove_batch_effect(
    adata: AnnData,
    batch: Columns,
    *,
    keep: Columns,
    covariates: Columns = None,
    layer: str | None = None,
    key_added: str = "corrected",
    copy: bool = False,
) -> AnnData | None:
    """Subtract batch effects from log-scale values, as limma's removeBatchEffect does.

    All columns are fitted together. The result is for plots and clustering: to test genes, put the batch in the
    model of the uncorrected data. A lazy matrix is read once and gives a lazy layer.

    Parameters
    ----------
    batch
        The batch column(s). Numbers are labels, unless they are plainly a measurement, such as mapped reads. None if
        only `covariates` are to be removed.
    keep
        The column(s) whose effects are protected. With None, whatever biology differs between batches goes too.
    covariates
        Further column(s) to remove, such as RNA quality. Numbers are centred.
    layer
        Correct this layer instead of `X`.
    key_added
        The name of the new layer.
    copy
        Return a changed copy and leave `adata` alone.

    Notes
    -----
    Writes `layers[key_added]` and its origin, `var[key_added + "_unadjusted"]`, and the effects that
    `apply_correction` needs in `varm[key_added + "_correction"]`.
    """
    x = expression(adata, layer)
    correcting.check_layers(adata, layer, key_added)
    removal = correcting.removal_of(adata, batch, keep, covariates)
    effects = linear_correction.learn(x, removal)
    notes = correcting.imbalance(removal) + [
        f"In {column.name!r}, {listing(lone)} holds one sample: all that sets it apart is taken for batch and removed."
        for column in removal.remove
        if (lone := lone_levels(column))
    ]
    return correcting.store(
        adata,
        key_added,
        linear_correction.apply(x, removal.unwanted, effects),
        correcting.origin_of(adata, "linear", removal, batch, layer),
        np.isnan(effects).all(axis=1),
        "with too many missing values to tell batch from the rest",
        learned=(effects, removal),
        notes=notes,
        copy=copy,
    )
