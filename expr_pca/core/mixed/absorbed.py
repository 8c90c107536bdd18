"""Mixed models of any random terms, for genes that each have their own weights.

The terms that lie within one factor give a block-diagonal covariance V₁, which is absorbed level by level. What is
left is a small dense system in U: the other terms' columns, the design and the gene's values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from expr_pca.core.groups import Groups, crossed
from expr_pca.core.linear.normal import cross_products
from expr_pca.core.linear.stacks import Factors
from expr_pca.core.mixed.likelihood import Point
from expr_pca.core.mixed.terms import Parameters, RandomTerm
from expr_pca.core.types import Floats, Ints


class _Block(NamedTuple):
    """Random columns (samples × k), and the k × k pattern of each parameter in their covariance."""

    columns: Floats
    patterns: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Layout:
    """The random terms, split into those within the absorbed factor and those that cross it."""

    levels: Groups
    #: Every level has these columns, which are 0 where it has fewer groups within it than another level has.
    inner: _Block
    outer: _Block

    @classmethod
    def of(cls, terms: Sequence[RandomTerm], rank: int) -> Self:
        levels = _cheapest(terms, rank)
        inner, outer = [], []
        for term, patterns in zip(terms, Parameters(terms).patterns, strict=True):
            if (places := _places_within(term.groups, levels)) is None:
                outer.append(_spread(term, patterns, term.groups.codes))
            else:
                inner.append(_spread(term, patterns, places))
        return cls(levels, _joined(inner, inner[0]), _joined(outer, inner[0]))

    def cells_per_gene(self, rank: int) -> int:
        """The size of a gene's largest working array."""
        n_parameters, width, _ = self.inner.patterns.shape
        dense = self.outer.columns.shape[1] + rank + 1
        return n_parameters * (dense + width) * (self.levels.size * width + dense)


def system_size(terms: Sequence[RandomTerm]) -> int:
    """The random columns that are solved for together. The time grows with its cube."""
    return sum(_widths(terms, _cheapest(terms, 1)))


def _cheapest(terms: Sequence[RandomTerm], rank: int) -> Groups:
    def cost(levels: Groups) -> int:
        inner, outer = _widths(terms, levels)
        dense = outer + rank + 1
        return levels.size * inner * (inner + dense) ** 2 + dense**3

    return min((term.groups for term in terms), key=cost)


def _widths(terms: Sequence[RandomTerm], levels: Groups) -> tuple[int, int]:
    inner = outer = 0
    for term in terms:
        if (places := _places_within(term.groups, levels)) is None:
            outer += term.width * term.groups.size
        else:
            inner += term.width * (int(places.max()) + 1)
    return inner, outer


def _places_within(groups: Groups, levels: Groups) -> Ints | None:
    """Per sample, its group's number among the groups of its level; None unless each group lies in one level."""
    if crossed(groups.codes, levels.codes).max() >= groups.size:
        return None
    places = np.unique(levels.codes * groups.size + groups.codes, return_inverse=True)[1]
    first = np.full(levels.size, groups.size)
    np.minimum.at(first, levels.codes, places)
    return places - first[levels.codes]


def _spread(term: RandomTerm, patterns: Floats, places: Ints) -> _Block:
    """A copy of the term's columns for each place."""
    unit = np.eye(places.max() + 1)
    columns = unit[places][:, :, None] * term.standard[:, None, :]
    return _Block(columns.reshape(len(places), -1), np.kron(unit[None], patterns))


def _joined(parts: list[_Block], like: _Block) -> _Block:
    columns = np.hstack([like.columns[:, :0], *(part.columns for part in parts)])
    patterns, start = np.zeros((len(like.patterns), columns.shape[1], columns.shape[1])), 0
    for part in parts:
        stop = start + part.columns.shape[1]
        patterns[:, start:stop, start:stop], start = part.patterns, stop
    return _Block(columns, patterns)


class _Solved(NamedTuple):
    """Z is the inner columns of one level."""

    #: Genes × inner × inner × levels: ZᵀV₁⁻¹Z. Genes × dense × inner × levels: UᵀV₁⁻¹Z.
    within: Floats
    across: Floats
    #: Genes × dense × dense: UᵀV₁⁻¹U, and the K of P = V₁⁻¹ − V₁⁻¹UKUᵀV₁⁻¹, which is 0 for the values' column.
    products: Floats
    inverse: Floats
    #: Genes × dense: the combination of U that is the values less all that the dense system fits.
    residual: Floats
    log_determinant: Floats


class AbsorbedModels:
    """Some genes' models, from their values and weights (samples × genes; both 0 where a value is missing)."""

    def __init__(self, layout: Layout, q: Floats, y: Floats, w: Floats) -> None:
        self._inner, self._outer = layout.inner.patterns, layout.outer.patterns
        self._random = slice(0, self._outer.shape[1])
        self._fixed = slice(self._random.stop, -1)
        z, shared, wy = layout.inner.columns, np.hstack([layout.outer.columns, q]), w * y

        def by_level(weights: Floats, columns: Floats) -> Floats:
            sums = layout.levels.weighted_sums(weights, (columns[:, :, None] * z[:, None, :]).reshape(len(z), -1))
            return np.ascontiguousarray(sums.mT).reshape(len(sums), columns.shape[1], z.shape[1], -1)

        self._within = by_level(w, z)
        self._across = np.concatenate([by_level(w, shared), by_level(wy, np.ones((len(z), 1)))], axis=1)
        size = shared.shape[1] + 1
        products = np.empty((size, size, y.shape[1]))
        products[:-1, :-1] = cross_products(shared, w)
        products[-1, :-1] = products[:-1, -1] = shared.T @ wy
        products[-1, -1] = np.einsum("ig,ig->g", y, wy)
        factors = Factors.of(products[self._fixed, self._fixed])
        self._products = np.ascontiguousarray(products.transpose(2, 0, 1))
        # Where a gene's values cannot show some effects, those are held at 0. What it can estimate is unchanged.
        self._products[factors.doubtful, self._fixed, self._fixed] += factors.null.mT @ factors.null
        self.df = np.count_nonzero(w, axis=0) - factors.rank.astype(np.float64)
        #: Per gene, the sum of squares that the design alone leaves.
        explained = factors.whiten(products[self._fixed, -1:])[:, 0]
        self.rss = products[-1, -1] - np.einsum("ig,ig->g", explained, explained)

    def at(self, roots: Floats, genes: Ints) -> Point:
        solved = self._solve(roots, genes)
        n_genes, inverse, residual = len(genes), solved.inverse, solved.residual
        n_parameters, size = len(self._inner), residual.shape[1]
        links, patterned = self._links(solved)
        products = patterned @ links.mT[:, None]  # UᵀV₁⁻¹VⱼV₁⁻¹U
        carried = self._carry(solved, patterned)
        kept = inverse[:, None] @ products
        pulls = np.matvec(products, residual[:, None])
        traces, cross_traces = self._traces(solved)

        def pairs(a: Floats, b: Floats) -> Floats:
            return a.reshape(n_genes, n_parameters, -1) @ b.reshape(n_genes, n_parameters, -1).mT

        along = residual.reshape(n_genes, 1, 1, size)
        return Point(
            df=self.df[genes],
            log_determinant=solved.log_determinant,
            rss=np.vecdot(residual, solved.products[:, -1]),
            traces=traces - np.einsum("gjss->gj", kept),
            squares=np.matvec(pulls, residual),
            cross_traces=cross_traces - 2 * pairs(inverse[:, None] @ patterned, carried) + pairs(kept, kept.mT),
            cross_squares=pairs(along @ patterned, along @ carried) - pulls @ inverse @ pulls.mT,
        )

    def estimates(self, roots: Floats) -> tuple[Floats, Floats]:
        """The effects, and genes × (1 + parameters) × rank × rank: their unscaled covariance, then its derivatives."""
        solved = self._solve(roots, np.arange(len(roots)))
        links, patterned = self._links(solved)
        rows = solved.inverse[:, None, self._fixed]
        slopes = rows @ (patterned @ links.mT[:, None]) @ rows.mT
        return -solved.residual[:, self._fixed], np.concatenate([rows[..., self._fixed], slopes], axis=1)

    def _solve(self, roots: Floats, genes: Ints) -> _Solved:
        within, across, products = self._within[genes], self._across[genes], self._products[genes]
        log_determinant = np.zeros(len(genes))
        # The inner covariance is a sum of one outer product for each column of its root: each is absorbed in turn.
        for column in np.tensordot(roots, self._inner, axes=1).transpose(1, 0, 2):
            own, shared = np.einsum("gabl,gb->gal", within, column), np.einsum("gsbl,gb->gsl", across, column)
            pivot = 1 + np.einsum("gal,ga->gl", own, column)
            log_determinant += np.log(pivot).sum(axis=1)
            scaled = shared / pivot[:, None]
            products -= scaled @ shared.mT
            across -= scaled[:, :, None] * own[:, None]
            within -= (own / pivot[:, None])[:, :, None] * own[:, None]
        random, size = self._random, products.shape[1] - 1
        root = np.tensordot(roots, self._outer, axes=1)
        scaling = np.tile(np.eye(size), (len(genes), 1, 1))
        scaling[:, random, random] = root @ root
        system = scaling @ products[:, :-1, :-1]
        system[:, random, random] += np.eye(random.stop)
        sign, log_size = np.linalg.slogdet(system)
        system[~(sign > 0)] = np.eye(size)  # rounding has swamped it, far from any optimum
        inverse = np.zeros_like(products)
        inverse[:, :-1, :-1] = np.linalg.solve(system, scaling)
        residual = -np.matvec(inverse, products[:, -1])
        residual[:, -1] = 1
        log_determinant += np.where(sign > 0, log_size, np.nan)
        return _Solved(within, across, products, inverse, residual, log_determinant)

    def _links(self, solved: _Solved) -> tuple[Floats, Floats]:
        """UᵀV₁⁻¹Z for all the random columns Z, inner then outer; and that times each parameter's pattern."""
        n_genes, size = solved.residual.shape
        inner, outer = solved.across, solved.products[:, :, self._random]
        links = np.concatenate([inner.reshape(n_genes, size, -1), outer], axis=2)
        patterned = np.zeros((n_genes, len(self._inner), *links.shape[1:]))
        levels = inner.shape[3]
        for j, row, column in np.argwhere(self._inner):
            patterned[:, j, :, column * levels : (column + 1) * levels] = inner[:, :, row]
        if outer.size:
            patterned[..., -outer.shape[2] :] = outer[:, None] @ self._outer
        return links, patterned

    def _carry(self, solved: _Solved, rows: Floats) -> Floats:
        """Genes × parameters × dense rows, each over all the random columns, times ZᵀV₁⁻¹Z."""
        n_genes, _, width, levels = solved.within.shape
        inner, outer = rows[..., : width * levels], rows[..., width * levels :]
        by_level = inner.reshape(n_genes, -1, width, levels)
        carried = np.einsum("gsal,gabl->gsbl", by_level, solved.within).reshape(inner.shape)
        if not outer.size:
            return carried
        between = solved.across[:, self._random].reshape(n_genes, 1, -1, width * levels)
        among = solved.products[:, None, self._random, self._random]
        return np.concatenate([carried + outer @ between, inner @ between.mT + outer @ among], axis=3)

    def _traces(self, solved: _Solved) -> tuple[Floats, Floats]:
        """tr(V₁⁻¹Vⱼ) and tr(V₁⁻¹VⱼV₁⁻¹Vₖ)."""
        n_genes, n_parameters = len(solved.within), len(self._inner)
        flat = n_genes, n_parameters, -1
        inner = (self._inner @ solved.within.reshape(n_genes, 1, self._inner.shape[1], -1)).reshape(
            n_genes, n_parameters, *solved.within.shape[1:]
        )
        traces = np.einsum("gjaal->gj", inner)
        cross_traces = inner.reshape(flat) @ inner.swapaxes(2, 3).reshape(flat).mT
        if self._random.stop:
            outer = self._outer @ solved.products[:, None, self._random, self._random]
            between = solved.across[:, self._random]
            patterned = np.einsum("jab,grbl->gjral", self._inner, between).reshape(flat)
            mixed = patterned @ (self._outer @ between.reshape(n_genes, 1, self._random.stop, -1)).reshape(flat).mT
            traces += np.einsum("gjrr->gj", outer)
            cross_traces += outer.reshape(flat) @ outer.mT.reshape(flat).mT + mixed + mixed.mT
        return traces, cross_traces
