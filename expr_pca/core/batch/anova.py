"""Every gene's sums of squares under any choice among some columns, from one fit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.core.groups import Groups, indicators
from expr_pca.core.linear.absorbed import absorbed_fit
from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.linear.fit import least_squares
from expr_pca.core.linear.moderation import f_test, moderate
from expr_pca.core.linear.pvalues import f_upper
from expr_pca.core.types import Floats, Matrix
from expr_pca.messages import InputError

#: The largest design: its columns, and its samples × columns.
_MAX_COLUMNS = 1_500
_MAX_CELLS = 50_000_000
#: A residual sum of squares under this share of the uncentred one is rounding error.
_ROUNDING = 1e-13
#: With missing values and a factor of this many levels, fitting each model anew by that factor's means is quicker.
_MANY_LEVELS = 10
#: The same without missing values.
_VERY_MANY_LEVELS = 100


def width(columns: Iterable[Covariate]) -> int:
    """The number of columns in their additive design."""
    return 1 + sum(column.n_levels - 1 if column.is_factor else 1 for column in columns)


def max_width(n_samples: int) -> int:
    return min(_MAX_COLUMNS, _MAX_CELLS // n_samples)


def check_width(columns: Sequence[Covariate], n_samples: int) -> None:
    if width(columns) > max_width(n_samples):
        widest = max(columns, key=lambda column: column.n_levels)
        raise InputError(
            f"The model would have {width(columns):,} coefficients, and the limit for {n_samples:,} samples is "
            f"{max_width(n_samples):,}. Leave out {widest.name!r} ({widest.n_levels:,} levels), or merge its levels."
        )


@dataclass(frozen=True, eq=False)
class Term:
    """Per gene: what a term adds to a model, the error that it is judged by, and the gene's total sum of squares."""

    ss: Floats
    df: Floats
    error_ss: Floats
    error_df: Floats
    total: Floats

    @property
    def error_variance(self) -> Floats:
        return self.error_ss / positive(self.error_df)

    @property
    def excess(self) -> Floats:
        """The sum of squares beyond what chance gives as many degrees of freedom."""
        return self.ss - self.df * self.error_variance

    @property
    def gene_shares(self) -> Floats:
        return np.maximum(self.excess / positive(self.total), 0)

    @property
    def share(self) -> float:
        """The chance-adjusted share of all genes' variance; NaN if no gene can tell."""
        told = self.error_df > 0
        total = self.total[told].sum()
        return max(float(self.excess[told].sum() / total), 0.0) if total > 0 else np.nan

    def f_test(self) -> tuple[Floats, Floats]:
        """F and its p-value."""
        floor = _ROUNDING * self.total  # an exact fit has a huge F, not a missing one
        f = self.ss / positive(self.df) / positive(np.maximum(self.error_variance, floor))
        return f, f_upper(f, self.df, self.error_df)

    def moderated_f_test(self) -> tuple[Floats, Floats]:
        """The same with each gene's error variance shrunk towards the others'."""
        if not (self.error_ss[self.error_df > 0] > 0).any():
            return self.f_test()
        return f_test(self.ss, self.df, self.error_df, moderate(self.error_variance, self.error_df))


@dataclass(frozen=True, eq=False)
class Submodel:
    """A fit whose fitted values are `q @ effects.T` (samples × rank, genes × rank)."""

    q: Floats
    effects: Floats
    rss: Floats


class Anova:
    """One fit of all the columns, from which the fit of any of them follows without reading the data again."""

    def __init__(self, x: Matrix, columns: Sequence[Covariate]) -> None:
        check_width(columns, x.shape[0])
        self._x, self.columns, self.n_samples = x, tuple(columns), x.shape[0]
        self._owner = np.repeat(np.arange(-1, len(columns)), [1, *(width([column]) - 1 for column in columns)])
        self._left: dict[frozenset[Covariate], tuple[Floats, Floats]] = {}
        self._submodels: dict[frozenset[Covariate], Submodel] = {}
        most_levels = max((column.n_levels for column in columns), default=0) if isinstance(x, np.ndarray) else 0
        gaps = most_levels >= _MANY_LEVELS and not np.isfinite(x[:, :: max(x.shape[1] // 64, 1)]).all()
        absorbing = gaps or most_levels >= _VERY_MANY_LEVELS
        self._absorbed_fit = _complete_absorbed_fit if absorbing and not gaps and np.isfinite(x).all() else absorbed_fit
        self._fit = None if absorbing else least_squares(x, additive_design(columns, x.shape[0]))
        if self._fit:
            mean, rss = np.nan_to_num(self._fit.mean), self._fit.rss
        else:
            mean, rss = (flat := self._absorbed(frozenset())[0]).effects[:, 0], flat.rss
        self._rounding = _ROUNDING * (x.shape[0] * mean**2 + rss)
        #: Per gene: its sum of squares about its mean, and one less than the number of its values.
        self.total, self.total_df = self.left_by(())
        self.complete = bool((self.total_df == x.shape[0] - 1).all())

    def left_by(self, model: Iterable[Covariate]) -> tuple[Floats, Floats]:
        """Per gene, the residual sum of squares of an intercept and these columns, and its df."""
        model = frozenset(model)
        if model not in self._left:
            if self._fit is None:
                self._submodels[model], df = self._absorbed(model)
                rss = self._submodels[model].rss
            else:
                rss, df = self._fit.rss, self._fit.df
                if (dropped := ~self._inside(model)).any():
                    extra, extra_df = self._fit.extra_ss(dropped)
                    rss, df = rss + extra, df + extra_df
            self._left[model] = np.where(rss > self._rounding, rss, 0.0), df
        return self._left[model]

    def _absorbed(self, model: frozenset[Covariate]) -> tuple[Submodel, Floats]:
        columns = [column for column in self.columns if column in model]
        one_group = Covariate("", np.zeros(self.n_samples, np.intp), ("",))
        widest = max([*columns, one_group], key=lambda column: column.n_levels)
        design = additive_design((column for column in columns if column is not widest), self.n_samples)
        q, effects, rss, df = self._absorbed_fit(self._x, Groups(widest.values), design)
        return Submodel(q, effects, rss), df

    def term(self, tested: Sequence[Covariate], given: Sequence[Covariate], over: Covariate | None = None) -> Term:
        """What `tested` adds to `given`; judged by the variation among the levels of `over`, if that is given."""
        before, before_df = self.left_by(given)
        after, after_df = self.left_by([*given, *tested])
        within, within_df = (0.0, 0.0) if over is None else self.left_by([*given, *tested, over])
        added_df = before_df - after_df
        added = np.where(added_df > 0, np.maximum(before - after, 0), 0.0)
        return Term(added, added_df, np.maximum(after - within, 0), after_df - within_df, self.total)

    def submodel(self, model: Sequence[Covariate]) -> Submodel:
        rss = self.left_by(model)[0]
        if self._fit is None:
            return replace(self._submodels[frozenset(model)], rss=rss)
        if not self.complete:  # each gene then has axes of its own
            fit = self._fit.submodel(additive_design(model, self.n_samples))
            return Submodel(fit.basis.q, fit.effects, rss)
        axes = orthonormal(self._fit.basis.coordinates[:, self._inside(frozenset(model))])
        return Submodel(self._fit.basis.q @ axes, self._fit.effects @ axes, rss)

    def _inside(self, model: frozenset[Covariate]) -> np.ndarray:
        return np.isin(self._owner, [-1, *(self.columns.index(column) for column in model)])


def _complete_absorbed_fit(x: Matrix, groups: Groups, design: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """As `absorbed_fit`, for genes that all have the same axes."""
    within = groups.less_means(design)
    rest = orthonormal(within[:, np.abs(within).max(axis=0) > 1e-11 * np.abs(design).max(axis=0)])

    def kernel(tile: blocks.Tile) -> tuple[Floats, Floats]:
        means = groups.means(tile.values)
        residuals = tile.values - means[groups.codes]
        effects = rest.T @ residuals
        rss = np.einsum("ig,ig->g", residuals, residuals) - np.einsum("kg,kg->g", effects, effects)
        return np.vstack([means, effects]).T, np.maximum(rss, 0)

    effects, rss = blocks.per_gene(kernel, x)
    df = np.full(len(rss), float(x.shape[0] - effects.shape[1]))
    return np.hstack([indicators(groups.codes, groups.size), rest]), effects, rss, df


def positive(values: Floats) -> Floats:
    """A divisor: NaN where it is not above 0."""
    return np.where(values > 0, values, np.nan)
