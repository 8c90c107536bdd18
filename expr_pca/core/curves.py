"""Let a numeric column take any smooth shape, so that its curve is not credited to another column."""

from collections.abc import Sequence

import numpy as np

from expr_pca.core.covariate import Covariate, level_label
from expr_pca.core.linear.splines import cubic_spline, polynomial

#: A column with at most this many values, which recur, was set by design: each value gets a mean of its own.
_MOST_DESIGNED = 20
#: Otherwise a curve gets a degree of freedom for so many samples, up to a limit.
_SAMPLES_PER_DF, _MOST_DF = 5, 8


def curved(columns: Sequence[Covariate]) -> list[tuple[Covariate, ...]]:
    """Each complete column as a factor if it is one or has few values; else as the columns of a curve, of one name.

    The numeric columns share the degrees of freedom that the study can spare.
    """
    n_numeric = sum(not column.is_factor for column in columns)
    return [(column,) if column.is_factor else _curve(column, len(column.values) // n_numeric) for column in columns]


def _curve(column: Covariate, n_samples: int) -> tuple[Covariate, ...]:
    distinct, first, codes, sizes = np.unique(column.values, return_index=True, return_inverse=True, return_counts=True)
    recur = sizes.min() > 1 or sizes.mean() >= 3
    if recur and 2 < len(distinct) <= min(_MOST_DESIGNED, n_samples / 2):
        return (Covariate(column.name, codes, tuple(map(level_label, distinct))),)
    df = min(n_samples // _SAMPLES_PER_DF, _MOST_DF, len(distinct) - 1)
    if df < 2:
        return (column,)
    curve = polynomial(column.values, df) if df < 3 else cubic_spline(column.values, df)
    # Tied samples stay exactly tied, which the strata of a permutation test go by.
    return tuple(Covariate(column.name, values) for values in curve[first[codes]].T)
