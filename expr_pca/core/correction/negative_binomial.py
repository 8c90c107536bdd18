"""Negative binomial log-linear models of many genes at once (McCarthy, Chen and Smyth 2012).

Counts are samples × genes. A count of mean μ and dispersion φ has variance μ + φ μ².
"""

from functools import cache

import numpy as np
from scipy.special import betainc, gammaln, ndtri

from expr_pca.core.linear.normal import NormalEquations
from expr_pca.core.linear.stacks import Factors
from expr_pca.core.types import Floats, Ints

#: Added to each count in a fit, so that a group of zeros has a finite coefficient.
_PSEUDOCOUNT = 1e-4
_MAX_STEPS = 60
#: Where the likelihood of a dispersion is evaluated: log2 of its ratio to the centre of the search.
_GRID = np.linspace(-6, 6, 11)
_FINE = np.linspace(-6, 6, 121)
#: Genes with fewer reads say nothing about their dispersion.
_MIN_READS = 5
_COMMON_GENES = 2000
#: The centre of the search for a common dispersion, which then spans 0.001 to 4.
_TYPICAL = 0.06


class Model:
    """A design of full rank (samples × columns) and each sample's log library size."""

    def __init__(self, design: Floats, offset: Floats) -> None:
        self.design, self.offset = design, offset[:, None]
        self._equations = NormalEquations(design, design)
        self._inverse = np.linalg.pinv(design)

    def fit(
        self, counts: Floats, dispersion: Floats | float, *, start: Floats | None = None, tolerance: float = 1e-3
    ) -> Floats:
        """Columns × genes of coefficients, by Newton's method. `dispersion` is one number or one for each count."""
        y = counts + _PSEUDOCOUNT
        coef = self._inverse @ (np.log(counts + 0.2) - self.offset) if start is None else start.copy()
        active = np.arange(y.shape[1])
        for _ in range(_MAX_STEPS):
            mean = np.exp(self.design @ coef[:, active] + self.offset)
            shrink = 1 / (1 + dispersion * mean)
            curvature = self._information(mean * (1 + dispersion * y) * shrink**2)
            step = Factors.of(curvature).solve(self.design.T @ ((y - mean) * shrink))
            reach = np.abs(self.design @ step).max(axis=0) + 1e-300
            # Curvature changes at most e-fold per unit of log mean, so a step cut to this length always gains.
            coef[:, active] += step * (np.log1p(reach) / reach)
            moving = reach > tolerance
            if not moving.any():
                break
            active, y = active[moving], y[:, moving]
            dispersion = dispersion[:, moving] if isinstance(dispersion, np.ndarray) else dispersion
        return coef

    def standard_errors(self, coef: Floats, dispersion: Floats, contrasts: Floats) -> Floats:
        """Genes × k, for columns × k contrasts; infinite where the counts say nothing of one."""
        mean = np.exp(self.design @ coef + self.offset)
        factors = Factors.of(self._information(mean / (1 + dispersion * mean)))
        errors = np.linalg.norm(factors.whiten(contrasts[:, :, None]), axis=0).T
        return np.where(factors.estimable(contrasts), errors, np.inf)

    def common_dispersion(self, counts: Floats) -> float:
        """The one dispersion that suits all these genes best."""
        if counts.shape[1] == 0:
            return _TYPICAL
        return _TYPICAL * 2 ** float(_peak(self._adjusted_likelihood(counts, _TYPICAL).sum(axis=0, keepdims=True))[0])

    def gene_dispersions(self, counts: Floats, common: float) -> Floats:
        """Each gene's own dispersion, unmoderated, within a factor of 64 of the common one."""
        own = common * 2 ** _peak(self._adjusted_likelihood(counts, common))
        return np.where(counts.sum(axis=0) < _MIN_READS, common, own)

    def _information(self, weights: Floats) -> Floats:
        """Columns × columns × genes: XᵀWX."""
        return self._equations.matrices(self._equations.moments(weights, slice(None)).T)

    def _adjusted_likelihood(self, counts: Floats, centre: float) -> Floats:
        """Genes × grid: the Cox-Reid adjusted profile log-likelihood, up to each gene's constant."""
        distinct, where = np.unique(counts, return_inverse=True)  # log-gamma is slow, and counts repeat
        coef, columns = None, []
        for dispersion in centre * 2**_GRID:
            coef = self.fit(counts, dispersion, start=coef, tolerance=0.03)
            size = 1 / dispersion
            log_mean = self.design @ coef + self.offset
            mean = np.exp(log_mean)
            spread = 1 + dispersion * mean
            gammas = (gammaln(distinct + size) - gammaln(size) - distinct * np.log(size))[where]
            likelihood = (gammas + counts * log_mean - (counts + size) * np.log(spread)).sum(axis=0)
            information = self._information(mean / spread)
            columns.append(likelihood - np.linalg.slogdet(information.T)[1] / 2)
        return np.column_stack(columns)


def representative(reads: Floats) -> Ints:
    """Enough genes to judge the common dispersion from, spread evenly over their numbers of reads."""
    ranked = np.argsort(reads, kind="stable")[np.count_nonzero(reads < _MIN_READS) :]
    return ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), _COMMON_GENES)).astype(np.intp)]


@cache
def _spline() -> Floats:
    """Grid × fine grid: the weights of an interpolating cubic spline (not-a-knot)."""

    def basis(at: Floats) -> Floats:
        return np.vstack([at ** np.arange(4)[:, None], np.maximum(at - _GRID[2:-2, None], 0) ** 3])

    return np.asarray(np.linalg.solve(basis(_GRID), basis(_FINE)))


def _peak(curves: Floats) -> Floats:
    """Where on the grid's range the spline through each row is highest."""
    fine = (curves - curves.max(axis=1, keepdims=True)) @ _spline()
    best = fine.argmax(axis=1)
    inner = best.clip(1, len(_FINE) - 2)
    left, middle, right = (fine[np.arange(len(fine)), inner + shift] for shift in (-1, 0, 1))
    bend = left - 2 * middle + right
    between = np.divide(left - right, 2 * bend, out=np.zeros(len(fine)), where=(best == inner) & (bend < 0))
    return _FINE[best] + between * (_FINE[1] - _FINE[0])


def cdf(count: Floats, mean: Floats, dispersion: Floats) -> Floats:
    """P(Y ≤ count)."""
    return betainc(1 / dispersion, count + 1, 1 / (1 + dispersion * mean))


def quantile(p: Floats, mean: Floats, dispersion: Floats) -> Floats:
    """The least count whose `cdf` reaches p, for flat arrays with p at most 0.9999.

    The distribution function is the costly part, so each value of it also settles both neighbouring counts.
    """
    p = np.maximum(p * (1 - 1e-10), 1e-300)  # a tie must not be lost to rounding
    target = ndtri(p)
    sd = np.sqrt(mean + dispersion * mean**2)
    skew = (1 + 2 * dispersion * mean) / sd
    guess = mean + sd * 2 / skew * ((1 + skew * target / 6 - skew**2 / 36) ** 3 - 1)  # Wilson and Hilferty
    low, high = np.full(len(p), -1.0), np.ceil(mean + 100 * sd)  # cdf(low) < p ≤ cdf(high), by Cantelli's inequality
    out, active = np.empty(len(p)), np.arange(len(p))
    steps = 0
    while len(active):
        k = np.round(guess).clip(low + 1, high)
        size, odds = 1 / dispersion, dispersion * mean
        at = cdf(k, mean, dispersion)
        mass = np.exp(
            gammaln(k + size) - gammaln(size) - gammaln(k + 1) + k * np.log(odds) - (k + size) * np.log1p(odds)
        )
        next_mass = mass * (k + size) / (k + 1) * odds / (1 + odds)
        reached = at >= p
        low = np.where(reached, np.where(at - mass < p, k - 1, low), np.where(at + next_mass < p, k + 1, k))
        high = np.where(reached, np.where(at - mass < p, k, k - 1), np.where(at + next_mass < p, high, k + 1))
        with np.errstate(all="ignore"):  # far in a tail Newton's step fails, and bisection takes over
            z = ndtri(at)
            guess = k + 0.5 + (target - z) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) * 2 / (mass + next_mass)
        steps += 1
        guess = np.where((guess > low - 1) & (guess < high + 1) & (steps < 8), guess, (low + high) / 2)
        out[active] = high
        unsettled = high - low > 1
        active, p, target, mean, dispersion, low, high, guess = (
            values[unsettled] for values in (active, p, target, mean, dispersion, low, high, guess)
        )
    return out.clip(min=0)
