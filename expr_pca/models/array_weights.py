"""Estimate each sample's quality."""

from typing import Any

import pandas as pd
from anndata import AnnData

from expr_pca.messages import InputError
from expr_pca.models.data import check_for_quality, model_data, weighted
from expr_pca.study.design import FormulaValues


def array_weights(
    adata: AnnData, formula: str = "~ 1", *, weights: Any = "auto", layer: str | None = None
) -> pd.Series:
    """Each sample's quality weight, as limma's `arrayWeights` gives it (`voomWithQualityWeights` for counts).

    A sample of weight 0.5 has twice the usual residual variance. `lm_fit(..., sample_weights=True)` estimates these
    weights and fits with them.

    Parameters
    ----------
    formula
        The model of the study. What its fixed terms leave out counts as noise.
    weights, layer
        As in `lm_fit`.

    Returns
    -------
    The weights by sample; they multiply to 1. Nothing is written to `adata`.
    """
    data, sizes = model_data(adata, weights, layer, allow_corrected=True)
    if data.sample_weights is not None:
        raise InputError("array_weights estimates the weight of each sample. Its weights= are for samples × genes.")
    design = FormulaValues(adata, formula).design
    check_for_quality(data, design, formula)
    found = weighted(adata, data, design, sizes, weights=weights, layer=layer, quality=True)
    return pd.Series(found.sample_weights, adata.obs_names, name="weight")
