"""Precision weights for studies that were normalised apart and then merged."""

import numpy as np
from anndata import AnnData

from expr_pca.core import blocks
from expr_pca.core.linear.fit import least_squares
from expr_pca.core.linear.voom import voom_weights
from expr_pca.core.types import Floats, Ints, Matrix
from expr_pca.study.merged import merged_libraries

#: A study that the design fits exactly has no noise to measure. Its spread about the genes' means stands in, from
#: this many samples on; a lone sample gets a weight of 1, which is low on a log2 scale.
_LEAST_SAMPLES = 2


def has_study_weights(adata: AnnData) -> bool:
    """Whether `ep.merge` made this data, and some of it from counts."""
    libraries = merged_libraries(adata)
    return libraries is not None and bool(np.isfinite(libraries[1]).any())


def study_weights(adata: AnnData, y: Matrix, design: Floats) -> Matrix:
    """Samples × genes: the inverse of the variance that each study's own mean-variance trend predicts.

    For counts that is voom's trend, along the log count. For other values it runs along the expression itself.
    """
    libraries = merged_libraries(adata)
    if libraries is None:
        raise ValueError("This data was not merged.")
    studies, sizes = libraries
    members = [np.flatnonzero(studies == study) for study in np.unique(studies)]
    parts = [_weights(y[rows], design[rows], np.nan_to_num(sizes[rows], nan=1e6)) for rows in members]
    return _stacked(parts, members)


def _weights(y: Matrix, design: Floats, sizes: Floats) -> Matrix:
    if y.shape[0] < _LEAST_SAMPLES:
        return blocks.transform(lambda tile: np.ones(tile.values.shape), y)
    fit = least_squares(y, design)
    if not fit.df.any():
        fit = least_squares(y, np.ones((y.shape[0], 1)))
    weights, _ = voom_weights(y, fit, sizes)
    return blocks.transform(lambda _, cells: np.nan_to_num(cells), y, weights)


def _stacked(parts: list[Matrix], members: list[Ints]) -> Matrix:
    """The studies' rows, back in the order of the samples. NumPy hands lazy parts to Dask."""
    order = np.argsort(np.concatenate(members))
    return np.concatenate(parts)[order]
