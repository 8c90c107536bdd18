"""Find the peak of each gene's restricted likelihood, for a stack of genes at once."""

from dataclasses import dataclass

import numpy as np

from expr_pca.core.mixed.likelihood import Likelihood, Point
from expr_pca.core.mixed.terms import Parameters
from expr_pca.core.types import Floats, Ints, Mask

_SCORING_STEPS, _MAX_STEPS = 2, 60
#: A search starts with no ratio under this, since a root of 0 has no slope even where it is not the optimum.
_LEAST_START = 1e-3
#: A gene has converged when Newton's step would lower its deviance by less than this.
_CONVERGED = 1e-11
#: A gene with one value in each group may do best with no residual variance at all, and so with endless roots. Past
#: this root, which no search starts beyond, a coarser tolerance ends it before rounding does.
_FAR, _CONVERGED_FAR = 100.0, 1e-7
#: Rounding may raise a deviance by this much in a step that is good.
_ROUNDING = 1e-9
#: Past this root, a random effect's SD over the residual's, the residual variance is lost in rounding.
_MAX_ROOT = 1e5
#: The least curvature that a step is taken with, as a share of the largest.
_FLAT = 1e-8
#: A term's ratios count as small if they add up to less than this. Its other peak is then sought from a large one.
_SMALL, _LARGE = 0.1, 4.0
#: A search that comes this near a known peak, in the ratios over 1 + their size, would only find it again.
_SAME_PEAK = 0.1
#: Under this many residual df, up to one real gene in a hundred has a better peak that the slopes do not hint at, so
#: every other start is followed up.
_FEW_DF = 60


@dataclass(frozen=True, eq=False, repr=False)
class Optimum:
    roots: Floats
    point: Point
    converged: Mask


def maximise(likelihood: Likelihood, parameters: Parameters, genes: Ints) -> Optimum:
    """Fisher scoring gives a start and Newton's method finishes. Where a second peak is likely, it is climbed too."""
    roots = np.tile(parameters.identity, (len(genes), 1))
    for _ in range(_SCORING_STEPS):
        roots = _scored(likelihood.at(roots, genes), parameters, roots)
    best = _newton(likelihood, parameters, genes, roots, likelihood.at(roots, genes))
    for term in np.unique(parameters.owners):
        for start in _other_starts(best.roots, parameters, parameters.owners == term):
            _search_again(likelihood, parameters, genes, best, start)
    return best


def _other_starts(roots: Floats, parameters: Parameters, term: Mask) -> list[Floats]:
    """One term's variances made small if they are large, and the reverse; and with strong correlations of each sign."""
    variances, covariances = term & (parameters.identity > 0), term & (parameters.identity == 0)
    is_small = np.sum(roots[:, term] ** 2, axis=1, keepdims=True) < _SMALL
    others = roots * ~term
    starts = [others + np.sqrt(np.where(is_small, _LARGE, _LEAST_START)) * variances]
    if covariances.any():
        starts += [others + variances + sign * 0.9 * covariances for sign in (-1, 1)]
    return starts


def _search_again(likelihood: Likelihood, parameters: Parameters, genes: Ints, best: Optimum, roots: Floats) -> None:
    """Keep in `best` any better peak that is reached from these roots."""
    point, known = likelihood.at(roots, genes), parameters.ratios(best.roots)
    leads_away = np.vecdot(point.gradient, known - parameters.ratios(roots)) > 0
    tried = np.flatnonzero(leads_away | (point.df < _FEW_DF) | ~best.converged)
    other = _newton(likelihood, parameters, genes[tried], roots[tried], point.take(tried), known[tried])
    is_lower = other.point.deviance < best.point.deviance[tried] - _ROUNDING
    better = np.flatnonzero(other.converged & is_lower)
    best.roots[tried[better]], best.converged[tried[better]] = other.roots[better], True
    best.point.put(tried[better], other.point.take(better))


def _scored(point: Point, parameters: Parameters, roots: Floats) -> Floats:
    step = point.scoring_step()
    # The step is linear in the variances, of which the residual one changes by this factor.
    residual = np.maximum(1 - np.vecdot(point.traces, step) / point.df, 1e-3)
    ratios = parameters.ratios(roots) + step / residual[:, None]
    return parameters.roots(np.nan_to_num(ratios, nan=1.0).clip(-(_FAR**2), _FAR**2), _LEAST_START)


def _newton(
    likelihood: Likelihood,
    parameters: Parameters,
    genes: Ints,
    roots: Floats,
    point: Point,
    known: Floats | None = None,
) -> Optimum:
    """A gene that nears its `known` ratios is given up, and has not converged."""
    converged = np.zeros(len(genes), dtype=bool)
    reach = np.ones(len(genes))  # the share of its step that a gene takes, cut after each one that fails
    active = np.flatnonzero(np.isfinite(point.deviance))
    for _ in range(_MAX_STEPS):
        here = point.take(active)
        step, gain = _newton_step(here, parameters, roots[active])
        largest = np.abs(roots[active]).max(axis=1)
        converged[active] = gain < np.where(largest > _FAR, _CONVERGED_FAR, _CONVERGED)
        going = ~converged[active] & (largest < _MAX_ROOT)
        trial = roots[active] + step * reach[active, None]
        if known is not None:
            distance = np.abs(parameters.ratios(trial) - known[active]) / (1 + np.abs(known[active]))
            going &= distance.max(axis=1) > _SAME_PEAK
        active, trial = active[going], trial[going]
        if not len(active):
            break
        there = likelihood.at(trial, genes[active])
        better = there.deviance <= here.deviance[going] + _ROUNDING
        longer, shorter = np.minimum(4 * reach[active], 1), reach[active] / 4
        reach[active] = np.where(better, longer, shorter)
        roots[active[better]] = trial[better]
        point.put(active[better], there.take(np.flatnonzero(better)))
    return Optimum(roots, point, converged)


def _newton_step(point: Point, parameters: Parameters, roots: Floats) -> tuple[Floats, Floats]:
    """A step in the roots that leads downhill whatever the curvature, and about how much it gains."""
    jacobian = 2 * np.einsum("jkl,gl->gjk", parameters.squaring, roots)
    slope = point.gradient
    gradient = np.vecmat(slope, jacobian)
    hessian = jacobian.mT @ point.hessian @ jacobian + 2 * np.tensordot(slope, parameters.squaring, axes=1)
    # Large roots are known only in proportion to their size, and are stepped so.
    same_term = parameters.owners[:, None] == parameters.owners
    scale = np.sqrt(1 + roots**2 @ same_term)
    values, vectors = np.linalg.eigh(np.nan_to_num(hessian * scale[:, :, None] * scale[:, None, :]))
    along = np.vecmat(gradient * scale, vectors)
    flat = _FLAT * np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e2)
    moves = -along / np.maximum(np.abs(values), flat)
    # Where the deviance curves down, as at a root of 0 that is not the optimum, the slope alone may be too slight.
    lengths = np.maximum(np.abs(moves), 0.05)
    pushed = np.copysign(lengths, moves)
    moves = np.where(values < -flat, pushed, moves)
    moves = np.clip(moves, -1, 1)
    gain = -np.vecdot(moves, along + values * moves / 2)
    return np.matvec(vectors, moves) * scale, gain
