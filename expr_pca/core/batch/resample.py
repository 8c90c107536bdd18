"""Test batch by permutation or rotation within strata.

The statistic is ⟨P, K⟩, where P projects on what batch adds to the model and K = FFᵀ holds the inner products of the
samples' residuals: the sum over genes of batch's partial R². The part of K that a variance for each sample can explain
is taken out first. Batch has then to show as a shift that samples *share*, and a noisy sample, or one with fewer
missing values, does not pass for one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from expr_pca.core import parallel
from expr_pca.core.batch.layout import MOVABLE, TOLERANCE, Layout, tested_columns, whitener
from expr_pca.core.batch.residuals import sketcher, square_root
from expr_pca.core.types import Floats, Ints

ALPHA = 0.05
#: In judging a study's power, a large batch effect is this share of the average gene's residual variance.
LARGE_EFFECT = 0.15

_MOST_DRAWS, _FEWEST_DRAWS, _POWER_DRAWS = 1999, 199, 200
#: Drawing stops after this many draws as extreme as the data (Besag and Clifford's sequential p-value).
_ENOUGH_HITS = 100
#: Cells of F to sum over all draws, and cells to hold for one round of draws.
_WORK, _ROUND_CELLS = 1e9, 2**21
#: Beyond this many units, samples' variances are equalised by scaling, which needs no units × units matrix.
_SMALL = 400
_MOST_ROTATED = 48
_FEWEST_COLUMNS = 32


@dataclass(frozen=True)
class Resampled:
    p_value: float
    method: str
    n_draws: int


class Permutations:
    """Permute batch within the strata, and take the rest of the model out of it anew."""

    method = "permutation"

    def __init__(self, layout: Layout) -> None:
        from scipy.sparse import csr_array

        self.layout, gram = layout, layout.batch.T @ layout.batch
        # The columns are made orthonormal. Those of one factor need only scaling, which keeps them sparse.
        sizes = np.diag(gram)
        is_diagonal = np.count_nonzero(gram) == len(sizes) and sizes.min() > TOLERANCE * sizes.max()
        self.batch = csr_array(layout.batch.T / np.sqrt(sizes)[:, None] if is_diagonal else layout.batch.T)
        self.whitener = None if is_diagonal else whitener(gram, gram.max()).T
        # If the model is constant within strata, every permutation has the same geometry.
        strata = layout.strata
        first = np.unique(strata, return_index=True)[1][strata]
        self.rigid = bool(np.abs(layout.rest - layout.rest[first]).max(initial=0) < TOLERANCE)

    def prepare(self, residuals: Floats) -> Floats:
        """A factor of K without the samples' own variances, if there are few enough to solve for."""
        if len(residuals) > _SMALL:
            return residuals
        gram, projector = residuals @ residuals.T, self.layout.project(np.eye(len(residuals)))
        variances = _own_variances(gram, projector)
        return self.layout.project(square_root(gram + (projector * (variances.max() - variances)) @ projector))

    def observed(self, factor: Floats) -> float:
        return float(self._statistics(factor, np.arange(len(factor))[None])[0])

    def draws(self, factor: Floats, rng: np.random.Generator) -> Iterator[Floats]:
        strata, levels = self.layout.strata, self.batch.shape[0]
        places = np.argsort(np.argsort(strata, kind="stable"))
        size = int(np.clip(_ROUND_CELLS // max(levels * max(factor.shape[1], levels), len(strata)), 1, 100))
        n_parts = int(np.clip(size * factor.size // _ROUND_CELLS, 1, min(size, 4)))
        while True:
            moves = np.argsort(strata + rng.random((size, len(strata))), axis=1)[:, places]
            with parallel.threads(n_parts) as ordered_map:
                parts = list(ordered_map(partial(self._statistics, factor), np.array_split(moves, n_parts)))
            yield np.concatenate(parts)

    def _statistics(self, factor: Floats, moves: Ints) -> Floats:
        """One for each row of `moves`, which sends unit i's batch to unit moves[i]."""
        sums, overlap = self._sums(moves, factor), self._sums(moves[:1] if self.rigid else moves, self.layout.rest)
        # Taking the model out shortens each axis of batch that leans on it, or removes one that lies within it.
        axes, cosines, _ = np.linalg.svd(overlap, full_matrices=False)
        left, leaning = 1 - cosines**2, axes.transpose(0, 2, 1) @ sums
        gains = 1 / np.where(left > TOLERANCE, left, np.inf) - 1
        explained = np.vecdot(sums, sums).sum(axis=1) + np.sum(gains * np.vecdot(leaning, leaning), axis=1)
        if self.rigid:
            return explained
        # A permuted batch may overlap the model more or less, so draws are put on one scale whatever their df.
        df, room = sums.shape[1] - np.sum(left <= TOLERANCE, axis=1), self.layout.residual_df
        chance = df * np.einsum("ik,ik->", factor, factor) / room
        return (explained - chance) / np.sqrt(np.maximum(df * (room - df), 1))

    def _sums(self, moves: Ints, values: Floats) -> Floats:
        """Moves × axes × k: the coordinates of units × k values on the orthonormal axes of each permuted batch."""
        from scipy.sparse import csr_array

        count, (levels, n), batch = len(moves), self.batch.shape, self.batch
        starts = np.append((np.arange(count)[:, None] * batch.nnz + batch.indptr[:-1]).ravel(), count * batch.nnz)
        moved = csr_array((np.tile(batch.data, count), moves[:, batch.indices].ravel(), starts), (count * levels, n))
        sums = (moved @ values).reshape(count, levels, values.shape[1])
        return sums if self.whitener is None else self.whitener @ sums


class Rotations:
    """Rotate the residuals at random within each stratum, where permutations are too few."""

    method = "rotation"

    def __init__(self, layout: Layout, spaces: list[Floats]) -> None:
        self.sizes = [space.shape[1] for space in spaces]
        turning = np.hstack(spaces)
        still = layout.contrast - turning @ (turning.T @ layout.contrast)
        #: Units × d: the axes that turn, then those of the contrast's remainder.
        self.axes = np.hstack([turning, still @ whitener(still.T @ still, 1)])
        own = _own_variances(layout.contrast @ layout.contrast.T, self.axes @ self.axes.T)
        contrast = self.axes.T @ layout.contrast
        self.weights = contrast @ contrast.T - (self.axes.T * own) @ self.axes

    def prepare(self, residuals: Floats) -> Floats:
        coordinates = self.axes.T @ residuals
        return coordinates @ coordinates.T

    def observed(self, gram: Floats) -> float:
        return float(np.sum(self.weights * gram))

    def draws(self, gram: Floats, rng: np.random.Generator) -> Iterator[Floats]:
        while True:
            turn = np.tile(np.eye(len(gram)), (200, 1, 1))
            for stop, size in zip(np.cumsum(self.sizes), self.sizes, strict=True):
                q, r = np.linalg.qr(rng.standard_normal((len(turn), size, size)))
                turn[:, stop - size : stop, stop - size : stop] = q * np.sign(np.einsum("bii->bi", r))[:, None]
            yield np.einsum("bij,bij->b", self.weights @ turn, turn @ gram)


class Trial:
    """The test of one layout on a factor (samples × k) of the residuals, as one of `n_tests`."""

    def __init__(self, layout: Layout, factor: Floats, *, n_tests: int, seed: int) -> None:
        small = len(layout.rest) <= _SMALL
        layout = layout.weighted(factor) if small else layout
        self._layout, self._level, self._seed = layout, ALPHA / n_tests, seed
        self._scheme = _scheme(layout, self._level)
        fewest = max(_FEWEST_DRAWS, round(2 / self._level) - 1)
        self._most = int(max(min(_WORK / factor.size, _MOST_DRAWS + 1) - 1, fewest))
        # Very many samples have power to spare, and trade some for time.
        if (affordable := max(int(_WORK / self._most / len(factor)), _FEWEST_COLUMNS)) < factor.shape[1]:
            factor = factor @ sketcher(np.ones(factor.shape[1]), affordable, seed)
        residuals = layout.residuals(factor)
        self._data = self._scheme.prepare(residuals) if small else layout.project(_equalised(residuals))
        self._variance = float(np.einsum("ik,ik->", factor, factor)) / (len(factor) - layout.rest.shape[1])

    def run(self) -> Resampled:
        most, observed = self._most, self._scheme.observed(self._data)
        hits = np.zeros(0, dtype=bool)
        for draws in self._scheme.draws(self._data, np.random.default_rng(self._seed)):
            hits = np.append(hits, draws >= observed - TOLERANCE * max(abs(observed), self._variance))[:most]
            if hits.sum() >= _ENOUGH_HITS:
                n_draws = int(np.flatnonzero(hits)[_ENOUGH_HITS - 1]) + 1
                return Resampled(_ENOUGH_HITS / n_draws, self._scheme.method, n_draws)
            if len(hits) == most:
                break
        return Resampled((int(hits.sum()) + 1) / (most + 1), self._scheme.method, most)

    def power(self) -> float:
        """The chance that this test finds a large effect, planted in data like these.

        The statistic is linear in K, so each draw of the planted data is a draw of the data plus one of the effect.
        """
        shifts = tested_columns(self._layout.tested)
        shifts -= shifts.mean(axis=0)
        shifts *= np.sqrt(LARGE_EFFECT / (1 - LARGE_EFFECT) * self._variance * len(shifts) / np.sum(shifts**2))
        effect = self._scheme.prepare(self._layout.residuals(shifts))
        noise, planted = self._some_draws(self._data), self._some_draws(effect)
        critical = np.quantile(noise + planted, 1 - self._level, method="higher")
        return float(np.mean(noise + self._scheme.observed(effect) > critical + TOLERANCE * self._variance))

    def _some_draws(self, data: Floats) -> Floats:
        draws, source = np.zeros(0), self._scheme.draws(data, np.random.default_rng(self._seed))
        count = _POWER_DRAWS if len(self._data) <= _SMALL else _POWER_DRAWS // 4
        while len(draws) < count:
            draws = np.append(draws, next(source))
        return draws[:count]


def _scheme(layout: Layout, level: float) -> Permutations | Rotations:
    """Permutation assumes less, so it is used whenever it can reach a fifth of the level."""
    if layout.log_arrangements < np.log(5 / level) and len(layout.rest) <= _SMALL:
        spaces = _turning_spaces(layout)
        if sum(space.shape[1] for space in spaces) <= _MOST_ROTATED:
            return Rotations(layout, spaces)
    return Permutations(layout)


def _turning_spaces(layout: Layout) -> list[Floats]:
    """Orthonormal axes (units × d) of the residuals that lie within each stratum where batch varies."""
    n = len(layout.rest)
    model = np.eye(n) - layout.project(np.eye(n))
    spaces: list[Floats] = []
    lines: list[Floats] = []
    for stratum in range(layout.strata.max() + 1):
        space = _axes(model, layout.strata == stratum)
        if np.sum((space.T @ layout.contrast) ** 2) > TOLERANCE:
            (spaces if space.shape[1] > 1 else lines).append(space)
    if lines:  # a stratum of two could only flip, so all such strata turn together
        spaces.append(np.hstack(lines))
    turning = np.hstack([np.zeros((n, 0)), *spaces])
    if turning.shape[1] > 1 and np.sum((turning.T @ layout.contrast) ** 2) > MOVABLE * layout.df:
        return spaces
    return [_axes(model, np.ones(n, dtype=bool))]


def _axes(model: Floats, members: np.ndarray) -> Floats:
    """Axes of what lies on some units and outside the model (a projector), whatever the model's coding."""
    values, vectors = np.linalg.eigh(model[np.ix_(members, members)])
    free = vectors[:, values < TOLERANCE]
    axes = np.zeros((len(members), free.shape[1]))
    axes[members] = np.linalg.qr(free @ (free.T @ np.random.default_rng(0).standard_normal(free.shape)))[0]
    return axes


def _equalised(rows: Floats) -> Floats:
    """Rows of one length, with the same sum of squares."""
    squares = np.einsum("ik,ik->i", rows, rows)
    real = squares > TOLERANCE * squares.mean()
    return rows * np.sqrt(np.divide(squares.mean(), squares, out=np.zeros(len(rows)), where=real))[:, None]


def _own_variances(gram: Floats, projector: Floats) -> Floats:
    """The d for which M diag(d) M is closest to a Gram matrix in the space of the projector M."""
    return np.asarray(np.linalg.solve(projector**2 + TOLERANCE * np.eye(len(gram)), np.diag(gram)))
