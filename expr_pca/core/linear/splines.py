"""Curved terms, with the columns that R gives them."""

import numpy as np

from expr_pca.core.types import Floats


def natural_spline_span(x: Floats, n_knots: int) -> Floats:
    """Columns that span the natural cubic splines with knots at evenly spaced quantiles of x, its ends included."""
    x = (x - x.min()) / (np.ptp(x) or 1)
    knots = np.unique(np.quantile(x, np.linspace(0, 1, n_knots)))
    past = np.maximum(x - knots[:-1, None], 0)
    cubes = past * past * past / (1 - knots[:-1, None])
    return np.vstack([np.ones_like(x), x, cubes[:-1] - cubes[-1:]]).T
