"""Whether a design can tell the variances of a mixed model apart."""

from collections.abc import Sequence

import numpy as np

from expr_pca.core.mixed.absorbed import AbsorbedModels, Layout
from expr_pca.core.mixed.terms import Parameters, RandomTerm
from expr_pca.core.types import Floats

#: Information under this, for each sample, is rounding error.
_NONE = 1e-9


def is_identified(q: Floats, terms: Sequence[RandomTerm]) -> bool:
    """For an orthonormal design. The information depends not on the values, and its rank not on the variances."""
    n, rank = q.shape
    models = AbsorbedModels(Layout.of(terms, rank), q, np.zeros((n, 1)), np.ones((n, 1)))
    information = models.at(np.zeros((1, Parameters(terms).size)), np.array([0])).information[0]
    return bool(np.linalg.eigvalsh(information)[0] > _NONE * n)
