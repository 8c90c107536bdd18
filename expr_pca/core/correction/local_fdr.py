"""The local false discovery rate (Efron and others 2001), from a kernel density of the p-values' probits."""

import numpy as np
from scipy.special import ndtri

from expr_pca.core.types import Floats

#: The share of genes with no effect is judged from the p-values above this.
_NULL_ABOVE = 0.8
_P_FLOOR = 1e-8
_DENSITY_POINTS = 512


def local_fdr(p: Floats) -> Floats:
    """Each test's chance of being null: the null's share times its density over that of all, on the probit scale."""
    null_share = min(np.mean(p >= _NULL_ABOVE) / (1 - _NULL_ABOVE), 1)
    z = ndtri(p.clip(_P_FLOOR, 1 - _P_FLOOR))
    spread = min(z.std(ddof=1), float(np.ptp(np.quantile(z, [0.25, 0.75]))) / 1.34) or z.std(ddof=1) or 1.0
    bandwidth = 1.5 * 0.9 * spread * len(z) ** -0.2  # half as wide again as Silverman's rule
    grid = np.linspace(z.min(), z.max() + 1e-6, _DENSITY_POINTS)
    place = (z - grid[0]) / (grid[1] - grid[0])
    below = place.astype(np.intp).clip(max=_DENSITY_POINTS - 2)
    mass = np.bincount(below, 1 - (place - below), _DENSITY_POINTS) + np.bincount(
        below + 1, place - below, _DENSITY_POINTS
    )
    kernel = np.exp(-(((grid - grid[0]) / bandwidth) ** 2) / 2) / (bandwidth * len(z))
    density = np.convolve(mass, np.concatenate([kernel[:0:-1], kernel]), mode="valid")  # both lack 1/√(2π)
    rate = null_share * np.exp(-(z**2) / 2) / np.maximum(np.interp(z, grid, density), 1e-300)
    order = np.argsort(z)
    rate[order] = np.maximum.accumulate(rate[order])  # a larger p-value is never the stronger evidence
    return np.minimum(rate, 1)
