"""ComBat: empirical Bayes adjustment of each batch's mean and variance (Johnson, Li and Rabinovic 2007)."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.correction.removal import JointFit, Removal, fit_jointly, tile_product
from expr_pca.core.types import Floats, Ints, Mask, Matrix

#: The relative change at which the posterior iteration stops; with this one the results are sva's to rounding.
_TOLERANCE = 1e-4
_MAX_STEPS = 500
#: A standardised variance below this is rounding error.
_NO_VARIANCE = 1e-12


class TooFewGenesError(ValueError):
    """Under two genes vary within every batch, so there are no priors to fit."""


@dataclass(frozen=True, eq=False)
class Combat:
    """A value y of batch b becomes m + (y − m − shift[b]) × scale[b], where m is its protected part."""

    #: Genes × batches. NaN where nothing was learned.
    shift: Floats
    scale: Floats
    #: Genes × columns of `Removal.protected`.
    protected: Floats

    def table(self) -> Floats:
        """All of it as one array with a row for each gene."""
        return np.hstack([self.shift, self.scale, self.protected])

    @classmethod
    def from_table(cls, table: Floats, n_batches: int) -> Self:
        return cls(*np.split(table, [n_batches, 2 * n_batches], axis=1))

    def apply(self, x: Matrix, batches: Floats, protected: Floats) -> Matrix:
        """Adjust samples, given their batch indicators and protected columns."""
        unknown = np.isnan(self.shift)
        scale = np.where(unknown, 1.0, self.scale)
        offset = np.where(unknown, 0.0, -self.shift * scale)
        stretch = scale - 1
        rescales = stretch.any()
        coefficients = np.where(np.isnan(self.protected), 0.0, self.protected)

        def adjust(tile: blocks.Tile) -> Floats:
            out = tile_product(tile, batches, offset)
            if not rescales:
                return np.add(out, tile.values, out=out)
            # Arranged so that a scale of 1 leaves a value exactly as it is, and an infinite one stays infinite.
            factor = tile_product(tile, batches, stretch)
            part = tile_product(tile, protected, coefficients)
            part *= factor
            out -= part
            factor += 1
            factor *= tile.values
            return np.add(out, factor, out=out)

        return blocks.transform(adjust, x)


def learn(x: Matrix, removal: Removal, *, reference: int | None = None, mean_only: bool = False) -> Combat:
    """Estimate the adjustment for one batch factor.

    A gene is left out if it is constant within a batch, has no residual variance, or is confounded by missing values.
    """
    joint = fit_jointly(x, removal)
    codes = removal.remove[0].values
    members = [np.flatnonzero(codes == batch) for batch in range(removal.unwanted.shape[1])]
    rss, n, flat = blocks.per_gene(partial(_batch_sums, joint, removal.unwanted, members), x, whole=True)
    rss, n, means = rss.T, n.T, joint.unwanted.T  # batches × genes

    # The batches are moved to the reference, or else to their mean and pooled variance.
    weights = removal.unwanted.mean(axis=0) if reference is None else np.arange(len(members)) == reference
    target = weights > 0
    present = weights[:, None] * (n > 0)
    # sva divides the sum of squares by n for complete data, and by n − 1 once any value is missing.
    divisor = n[target].sum(axis=0) - (n.sum() < x.shape[0] * x.shape[1])
    with np.errstate(invalid="ignore", divide="ignore"):
        centre = (present * means).sum(axis=0) / present.sum(axis=0)
        variance = rss[target].sum(axis=0) / divisor
    usable = ~flat & ~joint.confounded & (joint.fit.rss > 0) & (divisor > 0)
    usable &= rss[target].sum(axis=0) > _NO_VARIANCE * joint.fit.rss

    shift, scale = np.full(n.shape, np.nan), np.ones(n.shape)
    for batch in range(len(members)):
        genes = usable & (n[batch] > 0)
        if np.count_nonzero(genes) < 2:
            raise TooFewGenesError
        if batch == reference:
            shift[batch, genes] = 0
            continue
        sd = np.sqrt(variance[genes])
        estimate = (means[batch, genes] - centre[genes]) / sd
        location, spread = _posterior(estimate, rss[batch, genes] / variance[genes], n[batch, genes], mean_only)
        shift[batch, genes], scale[batch, genes] = location * sd, 1 / np.sqrt(spread)
    protected = joint.protected.copy()
    protected[:, 0] += np.where(usable, centre, 0)
    return Combat(shift.T, scale.T, protected)


def _batch_sums(
    joint: JointFit, batches: Floats, members: list[Ints], tile: blocks.Tile
) -> tuple[Floats, Floats, Mask]:
    """Genes × batches of residual sums of squares and of values known, and the genes constant within some batch."""
    squares = tile_product(tile, joint.fit.basis.q, joint.fit.effects)
    squares -= tile.values
    squares *= squares
    with np.errstate(invalid="ignore"):
        rss = squares.T @ batches
    n = np.broadcast_to(batches.sum(axis=0), rss.shape)
    values = tile.values
    if not np.isfinite(rss).all():
        known = np.isfinite(squares)
        rss, n = np.where(known, squares, 0).T @ batches, known.T @ batches
        values = np.where(known, values, np.nan)
    return rss, n, _flat_in_a_batch(values, members, n)


def _flat_in_a_batch(values: Floats, members: list[Ints], n: Floats) -> Mask:
    flat = np.zeros(values.shape[1], dtype=bool)
    # Two values that differ clear a batch, so few genes need a closer look.
    ends = np.array([rows[[0, -1]] for rows in members])
    suspects = ~(np.abs(values[ends[:, 0]] - values[ends[:, 1]]) > 0) & (n.T > 1)
    for batch in np.flatnonzero(suspects.any(axis=1)):
        genes = np.flatnonzero(suspects[batch])
        inside = values[np.ix_(members[batch], genes)]
        flat[genes] |= np.fmax.reduce(inside) == np.fmin.reduce(inside)
    return flat


def _posterior(estimate: Floats, rss: Floats, n: Floats, mean_only: bool) -> tuple[Floats, Floats | float]:
    """One batch's standardised mean and variance for each gene, under normal and inverse gamma priors."""
    prior_mean, prior_variance = estimate.mean(), estimate.var(ddof=1)
    excess = estimate - prior_mean
    observed = rss[n > 1] / (n[n > 1] - 1)
    if mean_only:  # sva weighs the batch mean as one observation here, whatever the size of the batch
        return estimate - excess / (prior_variance + 1), 1.0
    if len(observed) < 2 or observed.mean() < _NO_VARIANCE:  # the model fits this batch exactly: no scale to learn
        return estimate - excess / (prior_variance * n + 1), 1.0
    typical = observed.mean()
    shape = 2 + 1 / max(observed.var(ddof=1) / typical**2, _NO_VARIANCE)  # by moments
    df = n + 2 * (shape - 1)
    floor, gain, precision = (rss + 2 * typical * (shape - 1)) / df, n / df, prior_variance * n
    spread = np.where(n > 1, rss / np.maximum(n - 1, 1), typical) + _NO_VARIANCE
    location = estimate
    for _ in range(_MAX_STEPS):
        shrunk_by = excess * spread / (precision + spread)
        previous, location, spread = (spread, location), estimate - shrunk_by, floor + gain * shrunk_by**2
        pairs = zip(previous, (spread, location), strict=True)
        if all((np.abs(new - old) <= _TOLERANCE * np.abs(old)).all() for old, new in pairs):
            break
    return location, spread
