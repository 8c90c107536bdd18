"""Samples with too many genes far from their group: a fault in a tenth of the genes, which a distance dilutes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from expr_pca.core.groups import Groups, indicators
from expr_pca.core.linear.basis import Basis
from expr_pca.core.samples.outliers import median_of_others
from expr_pca.core.types import Floats, Ints, Mask

#: A gene is extreme in a sample if normal noise would put it so far out with this probability.
_CHANCE = 1e-5
#: Real noise has heavier tails than that. A faulty sample has this share of extreme genes, and this many times the
#: share that its peers have. Of yeast48's 86 sound replicates, the highest has 1.1%.
LEAST_SHARE, _TIMES_USUAL = 0.015, 10
#: At this part of both, a sample is left out of the fit, so that several with the same fault do not hide each other.
_SUSPECT, _MOST_FITS = 0.4, 6
#: Each gene's variance is moderated towards that of the median gene, with this many degrees of freedom.
_PRIOR_DF = 4
#: With fewer genes, a handful would make the share.
_LEAST_GENES = 200
#: The cosine from which a sample's deviation continues its group's trend along a range.
_ON_TREND = 0.3


@dataclass(frozen=True, eq=False)
class Extremes:
    """Per sample: its share of extreme genes (NaN if untested), that of its peers, and the flag."""

    share: Floats
    usual: Floats
    flagged: Mask


def find_extremes(
    values: Floats, design: Floats, strata: Sequence[Ints], trusted: Mask, reads: Floats | None
) -> Extremes:
    """Judge the trusted samples of `values` (samples × genes) against a fit of the others.

    `strata` are sets of samples that may be noisier than the rest. `reads` are the library sizes, if the values are
    log2-CPM.
    """
    n = len(values)
    q = Basis.of(design * trusted[:, None]).q
    tested = trusted & (np.vecdot(q, q) < 0.49)  # of two samples that share an effect, neither can be blamed
    found = Extremes(np.full(n, np.nan), np.full(n, np.nan), np.zeros(n, bool))
    fitted = trusted
    for _ in range(_MOST_FITS):
        basis = Basis.of(design * fitted[:, None])
        if values.shape[1] < _LEAST_GENES or tested.sum() < 3 or fitted.sum() - basis.rank < 2:
            break
        share = np.where(tested, _extreme_shares(values, design, basis, fitted, reads), np.nan)
        usual = np.fmax.reduce([_upper_quartile_of_others(share), *(median_of_others(share, s) for s in strata)])
        excess = share / np.fmax(LEAST_SHARE, _TIMES_USUAL * usual)
        found = Extremes(share, usual, excess >= 1)
        if np.array_equal(fitted, fitted := trusted & ~(excess >= _SUSPECT)):
            break
    return found


def _extreme_shares(values: Floats, design: Floats, basis: Basis, fitted: Mask, reads: Floats | None) -> Floats:
    known, rows = np.isfinite(values), design @ basis.to_coefficients
    expected = rows @ (basis.q.T @ completed(values, basis.q, rows))
    residuals = np.where(known, values - expected, 0)
    residuals -= np.median(residuals[:, :: max(values.shape[1] // _LEAST_GENES, 1)], axis=1, keepdims=True)
    leverage = np.vecdot(rows, rows)
    squares = residuals**2
    total, df = fitted @ squares, np.maximum(np.count_nonzero(known[fitted], axis=0) - basis.rank, 1)
    squares /= np.where(fitted, np.maximum(1 - leverage, 1e-6), 1 + leverage)[:, None]

    # Each sample is judged by the variance of the others.
    own = fitted[:, None]
    variance = (np.maximum(total - squares * own, 0) + _PRIOR_DF * np.median(total / df)) / (df - own + _PRIOR_DF)
    if reads is not None:  # a shallow library, or a gene that is low in one group, has more counting noise
        poisson = 1 / (np.exp2(expected) * reads[:, None] / 1e6 + 1) / np.log(2) ** 2
        variance += np.maximum(poisson - fitted @ poisson / fitted.sum(), 0)
    limit = special.stdtrit(np.median(df) - fitted + _PRIOR_DF, _CHANCE / 2) ** 2
    extreme = known & (squares > limit[:, None] * variance + 1e-12)
    return np.count_nonzero(extreme, axis=1) / np.maximum(np.count_nonzero(known, axis=1), 1)


def completed(values: Floats, q: Floats, rows: Floats) -> Floats:
    """The values with each missing one replaced by about what the fit `rows @ qᵀ` expects."""
    known = np.isfinite(values)
    if known.all():
        return values
    filled = np.where(known, values, 0)
    filled = np.where(known, values, filled.sum(axis=0) / np.maximum(known.sum(axis=0), 1))
    for _ in range(4):
        filled = np.where(known, values, rows @ (q.T @ filled))
    return filled


def _upper_quartile_of_others(shares: Floats) -> Floats:
    ranked = np.sort(shares[~np.isnan(shares)])
    rank = round(0.75 * (len(ranked) - 2))
    return np.where(shares > ranked[rank], ranked[rank], ranked[rank + 1])


def at_far_end(values: Floats, scale: Floats, groups: Ints, flagged: Mask) -> Mask:
    """The flagged samples that lie beyond their group's others on a scale, and deviate as the trend along it does.

    Responses to a dose or a rate are seldom straight, so such a sample is extreme by design.
    """
    far, usual = np.zeros(len(values), bool), ~flagged & ~np.isnan(scale)
    if not flagged.any() or not usual.any():
        return far
    codes = np.unique(groups[usual], return_inverse=True)[1]
    q = Basis.of(indicators(codes, int(codes.max()) + 1)).q
    others, steps = completed(values[usual], q, q), Groups(codes).less_means(scale[usual, None])[:, 0]
    for i in np.flatnonzero(flagged & ~np.isnan(scale)):
        peers = groups[usual] == groups[i]
        if not peers.any() or (places := scale[usual][peers]).min() <= scale[i] <= places.max():
            continue
        deviation = np.nan_to_num(values[i] - others[peers].mean(axis=0)) * np.sign(scale[i] - places.mean())
        trends = np.array([steps @ others, steps[peers] @ others[peers]])  # of all groups, and of its own
        far[i] = (trends @ deviation > _ON_TREND * np.linalg.norm(trends, axis=1) * np.linalg.norm(deviation)).any()
    return far
