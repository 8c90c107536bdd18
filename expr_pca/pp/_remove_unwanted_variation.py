"""The correction by RUV."""

import numpy as np
from anndata import AnnData

from expr_pca.core.correction import linear_correction
from expr_pca.study import columns, correcting
from expr_pca.study.columns import Columns
from expr_pca.study.matrix import expression
from expr_pca.study.unwanted import CONTROLS, FACTORS, Controls, find_unwanted, store_factors


def remove_unwanted_variation(
    adata: AnnData,
    k: int,
    *,
    keep: Columns,
    controls: Controls = None,
    replicates: str | None = None,
    batch: Columns = None,
    layer: str | None = None,
    key_added: str = "corrected",
    copy: bool = False,
) -> AnnData | None:
    """Subtract k factors of unwanted variation, found as by `tl.ruv`, from log-scale values.

    The result is for plots and clustering: to test genes, put the factors in the model of the uncorrected data.

    Parameters
    ----------
    k, controls, replicates
        As for `tl.ruv`.
    keep
        The biology. With controls alone, its effects are fitted beside the factors, and so protected. With replicates
        they alone decide what is removed, and `keep` is what the audit judges that by.
    batch
        The recorded batches, if any. The correction does not use them; the audit says how much of them it leaves.
    layer
        Correct this layer instead of `X`.
    key_added
        The name of the new layer.
    copy
        Return a changed copy and leave `adata` alone.

    Notes
    -----
    Writes `layers[key_added]` and its origin, `var[key_added + "_unadjusted"]`, `obsm[key_added + "_factors"]` and
    `varm[key_added + "_controls"]`. With no `batch`, the factors also become `obs["W1"]`, ..., for the audit.
    """
    x = expression(adata, layer)
    correcting.check_layers(adata, layer, key_added)
    found = find_unwanted(adata, x, k, controls, replicates)
    target, factors = adata.copy() if copy else adata, found.factors.to_numpy()
    judged = [] if columns.names(batch) else list(found.factors.columns)
    if judged:
        store_factors(target, found.factors)
    removal = correcting.removal_of(target, batch, keep, judged)
    effects = found.model.effects(x, factors, removal.protected)
    options = {"variant": found.variant, "k": int(k), "replicates": replicates}
    correcting.store(
        target,
        key_added,
        linear_correction.apply(x, factors, effects),
        correcting.origin_of(target, "ruv", removal, batch, layer, **options),
        np.isnan(effects).all(axis=1),
        "with too many missing values to tell what the factors add",
        copy=False,
    )
    target.obsm[FACTORS.format(key_added)] = factors
    target.varm[CONTROLS.format(key_added)] = found.model.weights.any(axis=1)[:, None]
    return target if copy else None
