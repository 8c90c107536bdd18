"""Each gene's variance, by the terms of a formula."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core import blocks
from expr_pca.core.linear.basis import Basis
from expr_pca.core.linear.weighting import Weighted
from expr_pca.core.mixed.partition import linear_shares, mixed_shares, spread_contrasts
from expr_pca.core.types import Floats
from expr_pca.formula.design import INTERCEPT, Design
from expr_pca.formula.random import RandomEffect
from expr_pca.messages import InputError, listing
from expr_pca.models.caveats import CaveatKind, caveat_attrs
from expr_pca.models.fitting import lm_fit

RESIDUAL = "residual"


def variance_partition(
    adata: AnnData, formula: str, *, weights: Any = "auto", sample_weights: Any = None, layer: str | None = None
) -> pd.DataFrame:
    """The share of each gene's variance that each term of a model accounts for, as variancePartition defines it.

    Parameters
    ----------
    formula
        As in `lm_fit`: `"~ age + (1 | subject) + (1 | batch)"`. A random term counts with its variance, by REML. A
        fixed term counts with the variance of its fitted values, which chance inflates: make a factor of many levels
        random.
    weights, sample_weights, layer
        As in `lm_fit`. The layer may be a corrected one.

    Returns
    -------
    Genes × terms, then `residual`; each row sums to 1. A gene that is constant or was not fitted has NaN.
    `attrs["caveats"]` is as in `top_table`. Nothing is written to `adata`.
    """
    fit = lm_fit(adata, formula, weights=weights, sample_weights=sample_weights, layer=layer, allow_corrected=True)
    if fit.mixed:
        shares = mixed_shares(fit.mixed, fixed_contrasts(fit.model, fit.linear.basis))
    else:
        shares = linear_shares(fit.linear, fixed_contrasts(fit.model, fit.linear.basis), _mean_weight(fit.data))
    table = pd.DataFrame(shares, adata.var_names, term_names(fit.model, fit.random))
    table.attrs = {"formula": formula, **caveat_attrs(c for c in fit.cautions if c.kind != CaveatKind.CORRECTED)}
    return table


def fixed_contrasts(design: Design, basis: Basis) -> list[Floats]:
    """Each fixed term's `spread_contrasts`. Terms that overlap are refused, since either could be given the credit."""
    found = {term.label: spread_contrasts(design.matrix, design.mask_of([term])) for term in design.terms if term.parts}
    if overlapping := [label for label, contrasts in found.items() if not basis.estimable(contrasts).all()]:
        raise InputError(
            f"The variance cannot be split among {listing(overlapping)}, since they overlap. If one lies within "
            "another, make it a random effect, as in (1 | batch)."
        )
    return list(found.values())


def term_names(design: Design, random: Sequence[RandomEffect]) -> list[str]:
    groups = [effect.group if effect.varying.names == [INTERCEPT] else effect.label for effect in random]
    return [*(term.label for term in design.terms if term.parts), *groups, RESIDUAL]


def _mean_weight(data: Weighted) -> Floats:
    """Per gene, over the values that were used."""
    by_sample = np.ones(data.y.shape[0]) if data.sample_weights is None else data.sample_weights

    def sums(tile: blocks.Tile, w: Floats | float = 1.0) -> tuple[Floats, Floats]:
        used = np.isfinite(tile.values) * w
        return by_sample[tile.rows] @ used, np.count_nonzero(used, axis=0).astype(np.float64)

    total, count = blocks.per_gene(sums, *(matrix for matrix in (data.y, data.weights) if matrix is not None))
    return np.where(count > 0, total, np.nan) / count.clip(1)
