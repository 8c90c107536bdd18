"""What is left of the leading components once some columns are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.core.groups import Groups
from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.linear.pvalues import f_upper
from expr_pca.core.svd.eigen import signs
from expr_pca.core.types import Floats

_MOST_FACTORS = 10
#: Only the widest factor may have more levels, since the others take a design column for each.
_MOST_LEVELS = 200
#: Genes differ in variance, so noise behaves like that of fewer, equal genes.
_GENES_PER_EQUAL_GENE = 4
#: One sample drives a component if it holds this share of it, and the component is this many times the average one.
_DRIVEN, _STANDS_OUT = 0.6, 2.0
#: A column explains a component if it holds this share of it, at this level allowing for the number of tests.
_EXPLAINED, _ALPHA = 0.3, 0.05


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The leading components of a study."""

    #: Samples × components.
    scores: Floats
    #: Genes × components: unit vectors, over the genes that vary.
    loadings: Floats
    #: The sum of squares of all components, also those left out.
    total: float

    @property
    def n_genes(self) -> int:
        return len(self.loadings)

    def share(self, j: int) -> float:
        return float(self.scores[:, j] @ self.scores[:, j]) / self.total


@dataclass(frozen=True, eq=False)
class Residuals:
    """The components that are left once some columns, and some single samples, are fitted."""

    spectrum: Spectrum
    columns: tuple[Covariate, ...] = ()
    left_out: tuple[int, ...] = ()

    def given(self, *more: Covariate) -> Self:
        return replace(self, columns=(*self.columns, *more))

    def axes_of(self, columns: Sequence[Covariate]) -> Floats:
        """Samples × df orthonormal axes for what these columns would add to the fit."""
        design = additive_design(map(Covariate.completed, columns), len(self.spectrum.scores))
        left = self.of(design)
        return orthonormal(left * (np.abs(left).max(axis=0) > 1e-9 * np.abs(design).max(axis=0)))

    @cached_property
    def _absorbed(self) -> tuple[Groups, Floats]:
        """The factor of most levels is fitted by its means, so that thousands of subjects need no design columns."""
        n = len(self.spectrum.scores)
        widest = max(self.columns, key=lambda column: column.n_levels, default=None)
        codes = widest.completed().values.copy() if widest and widest.is_factor else np.zeros(n, np.intp)
        codes[list(self.left_out)] = n + 1 + np.arange(len(self.left_out))
        groups = Groups(np.unique(codes, return_inverse=True)[1])
        others = [c for c in self.columns if not (c is widest and c.is_factor) and c.n_levels <= _MOST_LEVELS]
        design = additive_design(map(Covariate.completed, others), n)
        within = groups.less_means(design)
        return groups, orthonormal(within * (np.abs(within).max(axis=0) > 1e-9 * np.abs(design).max(axis=0)))

    def of(self, values: Floats) -> Floats:
        """The residuals of samples × k values."""
        groups, q = self._absorbed
        values = groups.less_means(values)
        return values - q @ (q.T @ values)

    @cached_property
    def free(self) -> Floats:
        """One minus each sample's leverage."""
        groups, q = self._absorbed
        return np.maximum(1 - 1 / np.bincount(groups.codes)[groups.codes] - np.einsum("ij,ij->i", q, q), 0)

    @property
    def df(self) -> int:
        return round(self.free.sum())

    @cached_property
    def components(self) -> tuple[Floats, Floats]:
        """Samples × k scores, the largest first, and their axes (k × k) among the study's own components."""
        left = self.of(self.spectrum.scores)
        axes = np.linalg.eigh(left.T @ left)[1][:, ::-1]
        axes = axes * signs(axes)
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
        wider = self.given(column)
        if wider.df < 1 or wider.df >= self.df:
            return 1.0
        scores = self.components[0][:, :n_factors]
        before, after = np.sum(scores**2, axis=0), np.sum(wider.of(scores) ** 2, axis=0)
        df = self.df - wider.df
        error = np.maximum(after / wider.df, 1e-15 * before)
        f = (before - after) / df / error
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
            model = replace(model, left_out=model.left_out + drivers)
        elif p and min(p) * len(p) * n_factors < _ALPHA:
            model = model.given(candidates.pop(int(np.argmin(p))))
        else:
            break
    return model
