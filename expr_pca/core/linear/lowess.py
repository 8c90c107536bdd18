"""Cleveland's (1979) locally weighted regression, with R's choice of anchor points and optional prior weights."""

from functools import cache, partial
from itertools import starmap
from typing import NamedTuple

import numpy as np

from expr_pca.core.types import Floats

#: Past this many points, the windows' weights (some 40 numbers a point) are made afresh at each step, not kept.
_KEEP_WINDOWS = 25_000


class Curve(NamedTuple):
    """Straight lines between points, and level beyond them."""

    x: Floats
    y: Floats

    def at(self, x: Floats) -> Floats:
        return np.interp(x, self.x, self.y)


def adaptive_span(n_genes: int, small: int = 50) -> float:
    """The share of the genes in each window: all of a small set, falling towards 30% of a large one."""
    return min(1.0, 0.3 + 0.7 * (small / n_genes) ** (1 / 3))


def lowess(x: Floats, y: Floats, span: float, *, weights: Floats | None = None, robust_steps: int = 3) -> Curve:
    """Smooth y on x. Each window holds `span` of the points, or of their total weight."""
    order = np.argsort(x)
    x, y = x[order], y[order]
    prior = np.ones(len(x)) if weights is None else weights[order]
    anchors = _anchors(x)
    wanted = max(int(span * len(x) + 1e-7), 2) if weights is None else span * prior.sum()
    places = list(zip(anchors, _radii(x, prior, anchors, wanted), strict=True))
    window = cache(partial(_window, x)) if len(x) <= _KEEP_WINDOWS else partial(_window, x)
    centre = x.mean()
    u = x - centre
    powers = np.stack([np.ones(len(x)), u, u * u, y, u * y]) * prior
    curve = Curve(anchors, np.interp(anchors, x, y))
    trust = np.ones(len(x))
    for _ in range(robust_steps + 1):
        weighted = powers * trust
        windows = starmap(window, places)
        total, *sums = np.array([weighted[:, rows] @ tricube for rows, tricube in windows]).T
        mean_u, mean_uu, mean_y, mean_uy = sums / np.where(total > 0, total, 1)
        spread = mean_uu - mean_u**2
        slope = (mean_uy - mean_u * mean_y) / np.where(spread > (1e-3 * (x[-1] - x[0])) ** 2, spread, np.inf)
        curve = Curve(anchors, np.where(total > 0, mean_y + slope * (anchors - centre - mean_u), curve.y))
        residuals = np.abs(y - curve.at(x))
        if (limit := 6 * np.median(residuals)) <= 1e-7 * residuals.mean():
            break
        trust = np.maximum(1 - (residuals / limit) ** 2, 0) ** 2
    return curve


def _anchors(x: Floats) -> Floats:
    """The sorted values at which a line is fitted: about a hundredth of the range apart."""
    anchors = [x[0]]
    while anchors[-1] < x[-1]:
        following, beyond = np.searchsorted(x, [anchors[-1], anchors[-1] + 0.01 * (x[-1] - x[0])], side="right")
        anchors.append(x[max(following, beyond - 1)])
    return np.array(anchors)


def _radii(x: Floats, weights: Floats, anchors: Floats, wanted: float) -> Floats:
    """The least distance around each anchor that takes in the wanted weight."""
    before = np.concatenate([[0], np.cumsum(weights)])
    last = np.searchsorted(before, before[:-1] + min(wanted, before[-1] * (1 - 1e-12))) - 1
    right = x[last[last < len(x)]]  # of the shortest window that starts at each point
    left = x[: len(right)]
    nearest = np.clip(np.searchsorted((left + right) / 2, anchors) - np.array([[1], [0]]), 0, len(right) - 1)
    return np.maximum(anchors - left[nearest], right[nearest] - anchors).min(axis=0)


def _window(x: Floats, anchor: float, radius: float) -> tuple[slice, Floats]:
    rows = slice(np.searchsorted(x, anchor - radius), np.searchsorted(x, anchor + radius, side="right"))
    distance = np.abs(x[rows] - anchor) / (radius or 1)
    near = np.maximum(1 - distance * distance * distance, 0)
    return rows, near * near * near
