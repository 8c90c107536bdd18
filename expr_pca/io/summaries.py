"""Find the columns of a table that are computed from its samples: means, totals, medians, spreads."""

import re

import numpy as np

from expr_pca.core.types import Floats, Mask
from expr_pca.io.profiles import Profiles

#: What rounding leaves of a mean, as a share of the spread within a row. Technical replicates leave 0.05 or more.
_ROUNDING = 0.02
#: Wider tables come from programs that add no means.
_MOST_COLUMNS = 300
#: Rows beyond the number of columns, so that no fit is exact by chance.
_SPARE_ROWS = 10
#: A weight under this share of the largest only fits the rounding.
_LEAST_WEIGHT = 0.1


def are_means(columns: Profiles, alike: Mask, patterns: np.ndarray) -> Mask:
    """Which columns are a mean or a sum of others. A copy of a sample is a sample, and so is a mixture named as one."""
    found, at = np.zeros(len(alike), bool), np.flatnonzero(alike)
    if not 3 <= len(at) <= _MOST_COLUMNS or len(x := _telling_rows(columns, alike)) < len(at) + _SPARE_ROWS:
        return found
    x = x[:, at] / x[:, at].std(axis=1, keepdims=True)
    gram = x.T @ x / len(x)
    ridge = (1e-8 + 1e-14 * np.trace(gram)) * np.eye(len(at))
    misfit = np.diag(np.linalg.inv(gram + ridge)) ** -0.5  # of each column, given all the others
    is_never_least = (x >= np.partition(x, 1, axis=1)[:, 1:2]).all(axis=0)  # which a mean's members sometimes are
    for j in np.flatnonzero((misfit < _ROUNDING) & is_never_least):
        from scipy.optimize import nnls

        others = np.flatnonzero(~found[at] & (at != at[j]))
        weights, residual = nnls(x[:, others], x[:, j])
        is_member = weights > _LEAST_WEIGHT * weights.max()
        if residual < _ROUNDING * np.sqrt(len(x)) and is_member.sum() > 1:
            is_even = is_member.sum() > 2 and np.ptp(weights[is_member]) < _ROUNDING
            members = others[is_member]
            column, averaged = int(at[j]), at[members]
            found[column] = is_even or patterns[column] not in patterns[averaged]
    return found


def are_statistics(columns: Profiles, candidates: Mask, samples: Mask, names: list[str]) -> Mask:
    """Which candidates are the median, the spread or an extreme of all the samples, or of those named alike."""
    found = np.zeros(len(candidates), bool)
    if not candidates.any() or len(x := _telling_rows(columns, candidates | samples)) < _SPARE_ROWS:
        return found
    stems = np.array([re.sub(r"\d+\D*$|[\W_][^\W_]$", "", name) for name in names])  # without the replicate's label
    groups = [samples, *(samples & (stems == stem) for stem in set(stems[samples]))]
    for group in (group for group in groups if group.sum() > 1):
        own, n = x[:, group], group.sum()
        sd = own.std(axis=1, ddof=1)
        centres = [own.mean(axis=1), np.median(own, axis=1), own.max(axis=1), own.min(axis=1)]
        statistics = np.array([*centres, sd, sd * np.sqrt(1 - 1 / n), sd / np.sqrt(n), sd**2])
        for i in np.flatnonzero(candidates):
            is_copy = (own == x[:, [i]]).all(axis=0).any()  # a copy of the deepest library is the maximum too
            gaps = np.abs(statistics - x[:, i])
            is_equal = gaps <= _ROUNDING * sd
            share = float(is_equal.mean(axis=1).max())
            found[i] |= not is_copy and share > 0.9
    return found


def _telling_rows(columns: Profiles, among: Mask) -> Floats:
    """The complete rows in which some columns differ most, so that rounding matters least."""
    x = columns.values[columns.known[:, among].all(axis=1)]
    spread = x[:, among].std(axis=1)
    return x[spread > np.median(spread)] if len(x) else x
