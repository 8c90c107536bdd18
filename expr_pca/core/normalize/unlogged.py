"""What unlogged values need before they are logged."""

import numpy as np

from expr_pca.core.blocks import per_gene, per_sample, transform
from expr_pca.core.normalize.counts import samples_needed
from expr_pca.core.normalize.tmm import tmm
from expr_pca.core.types import Floats, Mask, Matrix
from expr_pca.core.values import excerpt

#: The TPM or FPKM above which a gene counts as expressed in a sample.
DETECTED = 0.1
_MOST_FLOORED = 0.05


def detected(x: Matrix, group_size: float) -> Mask:
    """The genes that are expressed in about a group's worth of samples."""
    return per_gene(lambda tile: (tile.values > DETECTED).sum(axis=0), x) >= samples_needed(group_size)


def totals(x: Matrix) -> Floats:
    """Each sample's sum, without its missing values."""
    return per_sample(lambda tile: _measured(tile.values).sum(axis=1), x)


def composition_factors(x: Matrix, sizes: Floats) -> Floats:
    """What to divide abundances by, so that most genes agree: TMM's effective totals, about their geometric mean.

    TPM and CPM are shares of a total, so a few genes that take over a sample push all the others down.
    """
    logs = np.log(sizes * tmm(transform(lambda tile: _measured(tile.values), x), sizes))
    return np.exp(logs - logs.mean())


def _measured(values: Floats) -> Floats:
    return np.where(np.isfinite(values) & (values > 0), values, 0)


def intensity_floor(x: Matrix) -> float:
    """The least value to log; 0 if all are positive.

    Background subtraction leaves noise on both sides of zero, which a log would blow up. So the floor also covers
    as large a share of the positive values as is not positive, up to 5% of them.
    """
    share = per_gene(lambda tile: (tile.values <= 0).sum(axis=0), x).sum() / (x.shape[0] * x.shape[1])
    if share == 0:
        return 0.0
    values = excerpt(x)
    positive = values[values > 0]
    return float(np.quantile(positive, min(share, _MOST_FLOORED))) if positive.size else 1.0
