"""Factors of unwanted variation, for a model."""

import pandas as pd
from anndata import AnnData

from expr_pca.study.matrix import check_orientation, expression
from expr_pca.study.unwanted import Controls, find_unwanted, store_factors


def ruv(
    adata: AnnData, k: int, *, controls: Controls = None, replicates: str | None = None, layer: str | None = None
) -> pd.DataFrame:
    """Estimate factors of unwanted variation from control genes (RUVg), replicates (RUVs) or both (RUV-III).

    Put them in the model of the uncorrected data, as in ``"~ group + W1 + W2"``.

    Parameters
    ----------
    k
        How many factors.
    controls
        Genes that the biology leaves alone, such as spike-ins: a list of ids or symbols, a mask, or the name of a
        True/False column of `var`. With `replicates` and no controls, every gene is used.
    replicates
        The column whose value is shared by samples of one specimen. It may be empty for all other samples.
    layer
        Use this layer instead of `X`.

    Returns
    -------
    Samples × factors.

    Notes
    -----
    Writes `obs["W1"]`, `obs["W2"]`, ..., and removes those of an earlier run.
    """
    x = expression(adata, layer)
    check_orientation(adata)
    factors = find_unwanted(adata, x, k, controls, replicates).factors
    store_factors(adata, factors)
    return factors
