"""The least-squares engine: one design, fitted to every gene."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from expr_pca.core import blocks
from expr_pca.core.linear.basis import Basis, complement, orthonormal
from expr_pca.core.linear.normal import Blocking, NormalEquations
from expr_pca.core.linear.stacks import Factors
from expr_pca.core.types import Floats, Ints, Matrix

#: A residual sum of squares under this share of the total has lost digits by subtraction, and is summed afresh.
_CANCELLED = 1e-7
#: Under this share it is the rounding error of an exact fit.
_EXACT = 1e-26


@dataclass(eq=False)
class _Uneven:
    """What a fit keeps when genes differ in their weights or their missing values."""

    equations: NormalEquations
    moments: Floats
    #: Genes × rank: qᵀWy.
    scores: Floats
    #: For a submodel, its axes on those of the equations.
    axes: Floats | None = None
    #: Genes × rank, and each gene's own rank.
    effects: Floats = field(init=False)
    rank: Ints = field(init=False)

    def __post_init__(self) -> None:
        self.effects, self.rank = self.solve(lambda f, genes: (f.solve(self.scores[genes].T).T, f.rank))

    def solve(self, kernel: Callable[[Factors, slice], Any]) -> Any:
        return self.equations.solve(kernel, self.moments, self.axes)


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit:
    """Every gene's least-squares fit. The fitted values are `basis.q @ effects.T`."""

    basis: Basis
    #: Genes × rank.
    effects: Floats
    #: Per gene: the (weighted) residual sum of squares, its degrees of freedom, and the plain mean.
    rss: Floats
    df: Floats
    mean: Floats
    sample_weights: Floats | None = None
    _uneven: _Uneven | None = None

    @property
    def is_even(self) -> bool:
        """Whether all genes have the same weights, and no gaps."""
        return self._uneven is None

    @cached_property
    def coefficients(self) -> Floats:
        """Genes × columns, always finite. Where they are not estimable this is one solution of many."""
        return self.effects @ self.basis.to_coefficients.T

    @cached_property
    def variance(self) -> Floats:
        """Each gene's residual variance; NaN with no residual df."""
        return self.rss / np.where(self.df > 0, self.df, np.nan)

    def fitted(self, rows: slice = slice(None), cols: slice = slice(None)) -> Floats:
        """Samples × genes fitted values of a tile."""
        return self.basis.q[rows] @ self.effects[cols].T

    def residuals(self, tile: blocks.Tile) -> Floats:
        return tile.values - self.fitted(tile.rows, tile.cols)

    def contrasts(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """Genes × k estimates and exact unscaled standard errors of columns × k contrasts; NaN where inestimable."""
        directions = self.basis.directions(contrasts)

        def variances(factors: Factors, genes: slice) -> Floats:
            z = factors.whiten(directions[:, :, None])
            return np.where(factors.estimable(directions), np.einsum("ikg,ikg->gk", z, z), np.nan)

        variance = self._uneven.solve(variances) if self._uneven else np.sum(directions**2, axis=0)
        error = np.where(self.basis.estimable(contrasts), np.sqrt(variance), np.nan)
        estimate = np.where(np.isnan(error), np.nan, self.effects @ directions)
        return estimate, np.broadcast_to(error, estimate.shape)

    def extra_ss(self, columns: slice | list[int] | np.ndarray) -> tuple[Floats, Floats]:
        """Per gene, the sum of squares that these design columns explain given the others, and its df."""
        return self.hypothesis_ss(self.basis.added_by(columns))

    def hypothesis_ss(self, directions: Floats) -> tuple[Floats, Floats]:
        """Per gene, the sum of squares lost by holding the effects at 0 along rank × k directions, and its df."""
        if self._uneven is None:
            tested = self.effects @ orthonormal(directions)
            return np.einsum("gk,gk->g", tested, tested), np.full(len(tested), float(tested.shape[1]))
        reduced = self.submodel(self.basis.q @ complement(directions))
        df = reduced.df - self.df
        return np.where(df > 0, np.maximum(reduced.rss - self.rss, 0), 0.0), df

    def submodel(self, design: Floats, genes: slice = slice(None)) -> LinearFit:
        """Some genes' fit to a design that lies within this one. It needs no pass over the data."""
        basis = Basis.of(design, self.sample_weights)
        weighted = basis.q if self.sample_weights is None else basis.q * self.sample_weights[:, None]
        axes = self.basis.q.T @ weighted  # the new effects' axes, on the old ones
        old_scores = (self._uneven.scores if self._uneven else self.effects)[genes]
        effects = scores = old_scores @ axes
        uneven, lost = None, np.array(self.basis.rank - basis.rank)
        if old := self._uneven:
            uneven = _Uneven(old.equations, old.moments[genes], scores, axes if old.axes is None else old.axes @ axes)
            effects, lost = uneven.effects, old.rank[genes] - uneven.rank
        explained = np.einsum("gk,gk->g", self.effects[genes], old_scores) - np.einsum("gk,gk->g", effects, scores)
        rss = self.rss[genes] + np.maximum(explained, 0)
        return LinearFit(basis, effects, rss, self.df[genes] + lost, self.mean[genes], self.sample_weights, uneven)


def least_squares(
    x: Matrix,
    design: Floats,
    *,
    weights: Matrix | None = None,
    sample_weights: Floats | None = None,
    blocking: Blocking | None = None,
) -> LinearFit:
    """Fit a samples × columns design of any rank to each gene of x (samples × genes).

    Values that are not finite are left out, as are those of weight 0. `weights` (samples × genes) and the positive
    `sample_weights` multiply. A lazy x is read once, or twice if it turns out to have missing values.
    """
    basis = Basis.of(design, sample_weights)
    model = _Model(basis.q, sample_weights, blocking)
    matrices = (x,) if weights is None else (x, weights)
    uneven = None
    glimpse = x[:, :64] if isinstance(x, np.ndarray) else 0  # often spares a pass that would only find gaps
    if even := weights is None and blocking is None and bool(np.isfinite(glimpse).all()):
        with np.errstate(invalid="ignore"):
            sums, squares = blocks.per_gene(model.even_sums, x)
        even = bool(np.isfinite(squares).all())
    if even:
        effects = scores = sums[:, :-1]
        mean, df = sums[:, -1] / len(design), np.full(len(sums), float(len(design) - basis.rank))
    else:
        equations = NormalEquations(design, basis.q, blocking)
        kernel = partial(model.uneven_sums, equations)
        scores, squares, moments, tally = blocks.per_gene(kernel, *matrices, whole=blocking is not None)
        uneven = _Uneven(equations, moments, scores)
        effects, df = uneven.effects, tally[:, 2] - uneven.rank
        mean = tally[:, 0] / np.where(tally[:, 1] > 0, tally[:, 1], np.nan)
    rss = squares - np.einsum("gk,gk->g", effects, scores)
    if len(close := np.flatnonzero((rss < _CANCELLED * squares) & (df > 0))):
        afresh = partial(model.residual_ss, effects[close])
        rss[close] = blocks.per_gene(afresh, *(m[:, close] for m in matrices), whole=blocking is not None)
    rss[(rss < _EXACT * squares) | (df <= 0)] = 0
    return LinearFit(basis, effects, rss, df, mean, sample_weights, uneven)


class _Model:
    """The kernels of a fit. Each returns sums over the samples of its tile."""

    def __init__(self, q: Floats, sample_weights: Floats | None, blocking: Blocking | None) -> None:
        self.q, self.sample_weights, self.blocking = q, sample_weights, blocking
        weighted = q if sample_weights is None else q * sample_weights[:, None]
        self.projector = np.vstack([weighted.T, np.ones(len(q))])

    def even_sums(self, tile: blocks.Tile) -> tuple[Floats, Floats]:
        """qᵀWy with the plain sum beside it, and yᵀWy, where all genes share W."""
        y = tile.values
        squares = np.einsum("ig,ig->g", y, y) if self.sample_weights is None else self.sample_weights[tile.rows] @ y**2
        return (self.projector[:, tile.rows] @ y).T, squares

    def uneven_sums(
        self, equations: NormalEquations, tile: blocks.Tile, weights: Floats | None = None
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """qᵀWy, yᵀWy, the moments of W, and a tally: the plain sum, the values known and the values used."""
        y, w, known = self._complete(tile.values, weights, tile.rows)
        used = known if weights is None or (w > 0).all() else np.count_nonzero(w, axis=0)
        wy = y if weights is None and self.sample_weights is None and not self.blocking else self._weigh(y, w)
        tally = np.column_stack([np.ones(len(y)) @ y, known, used])
        return (self.q[tile.rows].T @ wy).T, np.einsum("ig,ig->g", y, wy), equations.moments(w, tile.rows), tally

    def residual_ss(self, effects: Floats, tile: blocks.Tile, weights: Floats | None = None) -> Floats:
        e, w, _ = self._complete(tile.values - self.q[tile.rows] @ effects[tile.cols].T, weights, tile.rows)
        return np.einsum("ig,ig->g", e, self._weigh(e, w))

    def _complete(self, y: Floats, weights: Floats | None, rows: slice) -> tuple[Floats, Floats, Floats]:
        """The values and weights with 0 for each missing value, and how many values each gene has."""
        known = np.isfinite(y)
        if weights is not None and known.all():
            w, count = weights, np.full(y.shape[1], float(len(y)))
        else:
            y, w = np.where(known, y, 0.0), known.astype(np.float64)
            count = np.ones(len(y)) @ w
            w = w if weights is None else np.where(known, weights, 0.0)
        return y, w if self.sample_weights is None else w * self.sample_weights[rows, None], count

    def _weigh(self, y: Floats, w: Floats) -> Floats:
        return self.blocking.decorrelate(y, w) if self.blocking else w * y
