"""Structure in the leading components that the sample sheet does not explain."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.linear.pvalues import f_upper
from expr_pca.core.samples.screen import MOST_COLUMNS, completed
from expr_pca.core.types import Floats, Ints, Mask

_MOST_FACTORS = 10
#: Genes differ in variance, so noise behaves like that of fewer, equal genes.
_GENES_PER_EQUAL_GENE = 4
#: One sample drives a component if it holds this share of it, and the component is this many times the average one.
_DRIVEN, _STANDS_OUT = 0.6, 2.0
#: A column explains a component if it holds this share of it, at this level allowing for the number of tests.
_EXPLAINED, _ALPHA = 0.3, 0.05
#: The chance that scores from one normal distribution are said to split.
_FALSE_SPLITS = 0.003


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The leading components of a study."""

    #: Samples × components.
    scores: Floats
    #: The sum of squares of all components, also those left out.
    total: float
    n_genes: int

    def share(self, j: int) -> float:
        return float(self.scores[:, j] @ self.scores[:, j]) / self.total


@dataclass(frozen=True, eq=False)
class Factor:
    """A component above the noise floor."""

    scores: Floats
    #: Shares of the total variance: its own, that of the average later component, and the most that noise gives.
    share: float
    average_share: float
    noise_share: float
    #: The smaller of two groups that it splits the samples into, if it does.
    split: Mask | None


@dataclass(frozen=True, eq=False)
class Residuals:
    """The components that are left once some columns, and some single samples, are fitted."""

    spectrum: Spectrum
    columns: tuple[Covariate, ...] = ()
    left_out: tuple[int, ...] = ()

    @cached_property
    def _absorbed(self) -> tuple[Ints, Floats]:
        """The factor of most levels is fitted by its means, so that thousands of subjects need no design columns."""
        n = len(self.spectrum.scores)
        widest = max(self.columns, key=lambda column: len(column.levels or ()), default=None)
        codes = completed(widest).values.copy() if widest and widest.is_factor else np.zeros(n, np.intp)
        codes[list(self.left_out)] = n + 1 + np.arange(len(self.left_out))
        codes = np.unique(codes, return_inverse=True)[1]
        others = [c for c in self.columns if not (c is widest and c.is_factor) and len(c.levels or ()) <= MOST_COLUMNS]
        design = additive_design(map(completed, others), n)
        within = _less_means(design, codes)
        return codes, orthonormal(within * (np.abs(within).max(axis=0) > 1e-9 * np.abs(design).max(axis=0)))

    def of(self, values: Floats) -> Floats:
        """The residuals of samples × k values."""
        codes, q = self._absorbed
        values = _less_means(values, codes)
        return values - q @ (q.T @ values)

    @cached_property
    def free(self) -> Floats:
        """One minus each sample's leverage."""
        codes, q = self._absorbed
        return np.maximum(1 - 1 / np.bincount(codes)[codes] - np.einsum("ij,ij->i", q, q), 0)

    @property
    def df(self) -> int:
        return round(self.free.sum())

    @cached_property
    def components(self) -> tuple[Floats, Floats]:
        """Samples × k scores, the largest first, and their axes (k × k) among the study's own components."""
        left = self.of(self.spectrum.scores)
        axes = np.linalg.eigh(left.T @ left)[1][:, ::-1]
        axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
        return left @ axes, axes

    @cached_property
    def _tail(self) -> float:
        """The mean sum of squares of a component past the leading ones."""
        n, k = self.spectrum.scores.shape
        return max(self.spectrum.total - float(np.sum(self.spectrum.scores**2)), 0) / max(n - 1 - k, 1)

    def rest(self, j: int) -> float:
        """The sum of squares from component j on."""
        n, k = self.spectrum.scores.shape
        return float(np.sum(self.components[0][:, j:] ** 2)) + self._tail * max(n - 1 - k, 0) * self.df / (n - 1)

    def driver(self, j: int) -> tuple[int, float] | None:
        """The one sample that drives component j, and its share of it."""
        scores, others = self.components[0][:, j], self.df - j - 1
        size = scores @ scores
        if others < 2 or size <= max(_STANDS_OUT * self.rest(j + 1) / others, 1e-12 * self.spectrum.total):
            return None
        shares = scores**2 / size / np.where(self.free > 1e-6, self.free, np.inf)
        # Among few samples, one always holds much of any component.
        needed = max(_DRIVEN, 1 - 0.01 * 2.0 ** (others / 1.5)) if others < 10 else _DRIVEN
        return (int(shares.argmax()), float(min(shares.max(), 1))) if shares.max() >= needed else None

    def noise_floors(self) -> list[float]:
        """The most that noise would give each leading component, for as long as they exceed it.

        It is the Marchenko-Pastur edge for the variance that is left, in the samples that the component rests on:
        a group of noisier samples does not make a factor.
        """
        scores, free = self.components[0], self.free.copy()
        floors: list[float] = []
        for j in range(min(_MOST_FACTORS, scores.shape[1], self.df - 1)):
            size = scores[:, j] @ scores[:, j]
            if size <= 1e-12 * self.spectrum.total:
                break
            weights, df = scores[:, j] ** 2 / size, self.df - j
            own = np.einsum("ij,ij->i", scores[:, j:], scores[:, j:])
            variances = own / np.maximum(free, 1e-6) + (self.rest(j) - own.sum()) / df
            edge = (1 + np.sqrt(df * _GENES_PER_EQUAL_GENE / self.spectrum.n_genes)) ** 2
            if size <= (floor := 1.1 * edge * float(weights @ variances)):
                break
            floors.append(floor)
            free -= weights
        return floors

    def explains(self, column: Covariate, n_factors: int) -> float:
        """The least p-value of a column for the leading components of which it holds a good share; else 1."""
        wider = Residuals(self.spectrum, (*self.columns, column), self.left_out)
        if wider.df < 1 or wider.df >= self.df:
            return 1.0
        scores = self.components[0][:, :n_factors]
        before, after = np.sum(scores**2, axis=0), np.sum(wider.of(scores) ** 2, axis=0)
        df = self.df - wider.df
        f = (before - after) / df / np.maximum(after / wider.df, 1e-15 * before)
        share = 1 - (after / wider.df) / (before / self.df)
        return float(np.where(share >= _EXPLAINED, f_upper(f, df, wider.df), 1).min())


def unexplained(start: Residuals, candidates: Sequence[Covariate]) -> Residuals:
    """Also fit each sample that drives a component, and each candidate column that explains one."""
    model, candidates = start, list(candidates)
    for _ in range(2 * _MOST_FACTORS):
        n_factors = len(model.noise_floors())
        leading = range(min(n_factors + 1, model.spectrum.scores.shape[1]))
        drivers = tuple(dict.fromkeys(found[0] for j in leading if (found := model.driver(j))))
        p = [model.explains(column, n_factors) for column in candidates] if n_factors and not drivers else []
        if drivers:
            model = Residuals(model.spectrum, model.columns, model.left_out + drivers)
        elif p and min(p) * len(p) * n_factors < _ALPHA:
            model = Residuals(model.spectrum, (*model.columns, candidates.pop(int(np.argmin(p)))), model.left_out)
        else:
            break
    return model


def factors(model: Residuals, seed: int) -> list[Factor]:
    """The components of the residuals that stand above the noise."""
    (scores, axes), total = model.components, model.spectrum.total
    used, floors = model.free > 1e-6, model.noise_floors()
    least_gap = _chance_gap(int(used.sum()), model.df, seed) if floors else np.inf
    found = []
    for j, floor in enumerate(floors):
        # A batch that overlaps the phenotype loses that part in the residuals. The samples' own places along the
        # same axis keep it, and serve unless they mostly show the recorded columns.
        residual, whole = scores[:, j], model.spectrum.scores @ axes[:, j]
        views = [whole, residual] if residual[used].var() > 0.5 * whole[used].var() else [residual]
        gap, cut, view = max(((*_widest_gap(np.sort(view[used])), view) for view in views), key=lambda each: each[0])
        split = None
        if gap > least_gap:
            above = view > cut
            split = used & (above if 2 * above[used].sum() <= used.sum() else ~above)
        average = model.rest(j + 1) / (model.df - j - 1)
        found.append(Factor(views[0], float(residual @ residual) / total, average / total, floor / total, split))
    return found


def separated(scores: Floats, column: Covariate) -> int | None:
    """A level whose scores all lie to one side of all the others', with room to spare."""
    sizes = np.bincount(column.values[column.known])
    for level in np.flatnonzero((sizes >= 2) & (sizes <= sizes.sum() - 2) & (sizes >= sizes.sum() / 20)):
        inside, outside = scores[column.values == level], scores[column.known & (column.values != level)]
        gap = max(inside.min() - outside.max(), outside.min() - inside.max())
        if gap > 0 and gap >= 0.1 * abs(inside.mean() - outside.mean()):
            return int(level)
    return None


def _less_means(values: Floats, codes: Ints) -> Floats:
    sums = np.zeros((codes.max() + 1, values.shape[1]))
    np.add.at(sums, codes, values)
    return values - (sums / np.bincount(codes)[:, None])[codes]


def _widest_gap(ranked: Floats) -> tuple[Floats, Floats]:
    """For scores sorted on the last axis: the widest nearly empty stretch, in SDs of its sides, and its middle."""
    n = ranked.shape[-1]
    side, across = max(2, n // 20), max(1, n // 100)
    below = np.arange(side, n - side - across + 2)
    if not len(below):
        return np.zeros(ranked.shape[:-1]), np.zeros(ranked.shape[:-1])
    centred = ranked - ranked.mean(axis=-1, keepdims=True)
    between = np.cumsum(centred, axis=-1)[..., below - 1] ** 2 * n / (below * (n - below))
    squares = np.sum(centred**2, axis=-1, keepdims=True)
    low, high = ranked[..., below - 1], ranked[..., below - 1 + across]
    gaps = (high - low) / np.sqrt(np.maximum(squares - between, 1e-12 * squares) / (n - 2))
    return gaps.max(axis=-1), np.take_along_axis((low + high) / 2, gaps.argmax(axis=-1)[..., None], -1)[..., 0]


def _chance_gap(n: int, df: int, seed: int) -> float:
    """The gap that normal scores seldom reach, and at least one SD. Few residual df make gaps as few samples do."""
    if df < 5:
        return np.inf
    if min(n, df + 1) > 100:
        return 1.0
    draws = np.sort(np.random.default_rng(seed).standard_normal((2000, min(n, df + 1))))
    return max(float(np.quantile(_widest_gap(draws)[0], 1 - _FALSE_SPLITS)), 1.0)
