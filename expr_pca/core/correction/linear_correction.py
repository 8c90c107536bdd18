"""Subtract batch effects that were fitted beside the protected columns, as limma's removeBatchEffect does."""

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.correction.removal import Removal, fit_jointly, tile_product
from expr_pca.core.types import Floats, Matrix


def learn(x: Matrix, removal: Removal) -> Floats:
    """Genes × columns of `Removal.unwanted`: what each level, or each unit of a number, adds to the gene.

    It is NaN where that cannot be known: for a level with no values of the gene, and for a confounded gene.
    """
    joint = fit_jointly(x, removal)
    effects = joint.unwanted.copy()
    if first := removal.remove[0].levels:
        # Each sample has one level of the first factor, so a constant can be taken off those.
        centre = effects @ removal.neutral
        centre[joint.adrift] = np.sum(effects[joint.adrift] * joint.observed, axis=1)  # these genes keep their mean
        effects[:, : len(first)] -= centre[:, None]
        unseen = (joint.observed == 0) & (removal.neutral > 0)
        effects[joint.adrift] = np.where(unseen, np.nan, effects[joint.adrift])
    else:
        effects[joint.adrift] = np.nan
    effects[joint.confounded] = np.nan
    return effects


def apply(x: Matrix, unwanted: Floats, effects: Floats) -> Matrix:
    """x less the effects that are known; lazy if x is."""
    known = np.where(np.isnan(effects), 0.0, effects)

    def subtract(tile: blocks.Tile) -> Floats:
        offsets = tile_product(tile, unwanted, known)
        return np.subtract(tile.values, offsets, out=offsets)

    return blocks.transform(subtract, x)
