"""A formula's design matrix, with the columns and names that R gives it."""

import itertools
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np

from expr_pca.core.groups import indicators
from expr_pca.core.types import Floats, Mask
from expr_pca.formula.parsing import Formula
from expr_pca.formula.variables import Source, Variable, evaluate
from expr_pca.messages import InputError

INTERCEPT = "(Intercept)"
_MAX_COLUMNS = 5000


@dataclass(frozen=True, eq=False)
class Part:
    """A variable as one term codes it."""

    variable: Variable
    #: Whether a factor's first level has no column, because the model holds the term without this factor.
    relative: bool = False

    @property
    def suffixes(self) -> list[str]:
        if self.variable.levels:
            return list(self.variable.levels[self.relative :])
        width = self.variable.values.shape[1]
        return [""] if width == 1 else [str(i + 1) for i in range(width)]

    def columns(self) -> Floats:
        values, levels = self.variable.values, self.variable.levels
        return indicators(values, len(levels), first=self.relative) if levels else values


@dataclass(frozen=True, eq=False)
class Term:
    #: The intercept has none.
    parts: tuple[Part, ...]

    @property
    def variables(self) -> list[Variable]:
        return [part.variable for part in self.parts]

    @property
    def label(self) -> str:
        return ":".join(variable.label for variable in self.variables) or INTERCEPT

    def cells(self) -> list[tuple[str, ...]]:
        """Each column's suffix for each part. The first part changes fastest."""
        return [cell[::-1] for cell in itertools.product(*(part.suffixes for part in reversed(self.parts)))]

    def name(self, cell: tuple[str, ...]) -> str:
        return ":".join(v.label + suffix for v, suffix in zip(self.variables, cell, strict=True)) or INTERCEPT


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    #: Samples × columns. It may lack full rank.
    matrix: Floats
    terms: tuple[Term, ...]
    variables: tuple[Variable, ...]

    @classmethod
    def of(cls, formula: Formula, source: Source, n_samples: int) -> Self:
        variables = {text: evaluate(text, source) for text in dict.fromkeys(itertools.chain(*formula.terms))}
        held, terms = {frozenset(term) for term in formula.terms}, []
        if formula.intercept:
            held.add(frozenset())
            terms.append(Term(()))
        for term in formula.terms:
            factors = {text for text in term if variables[text].levels}
            terms.append(Term(tuple(Part(variables[v], v in factors and frozenset(term) - {v} in held) for v in term)))
            if factors == set(term):  # its levels add up to an intercept
                held.add(frozenset())
        width = sum(math.prod(len(part.suffixes) for part in term.parts) for term in terms)
        if width > _MAX_COLUMNS:
            raise InputError(f"The design would have {width:,} columns; the limit is {_MAX_COLUMNS:,}. Simplify it.")
        matrix = np.hstack([_crossed([part.columns() for part in term.parts], n_samples) for term in terms])
        return cls(matrix, tuple(terms), tuple(variables.values()))

    @cached_property
    def owners(self) -> list[tuple[Term, tuple[str, ...]]]:
        """Each column's term and cell."""
        return [(term, cell) for term in self.terms for cell in term.cells()]

    @cached_property
    def names(self) -> list[str]:
        return [term.name(cell) for term, cell in self.owners]

    def columns_of(self, terms: Collection[Term]) -> Floats:
        return self.matrix[:, self.mask_of(terms)]

    def mask_of(self, terms: Collection[Term]) -> Mask:
        """Which columns are those of these terms."""
        return np.array([term in terms for term, _ in self.owners])

    def terms_in(self, weights: Floats) -> list[Term]:
        """The terms on which columns × k weights fall."""
        return list(dict.fromkeys(self.owners[i][0] for i in np.flatnonzero(np.any(weights, axis=1))))

    def contrast(self, settings: Mapping[Variable, Floats]) -> Floats:
        """The coefficients' weights in a comparison of model predictions, whatever the coding.

        A factor's setting weighs its levels, and a number's picks the slope of one of its columns. Other factors are
        averaged over their levels, and other numbers held at their means.
        """

        def row(part: Part) -> Floats:
            setting = settings[part.variable] if part.variable in settings else _average(part.variable)
            return setting[None, int(part.relative) :]

        def share(term: Term) -> float:
            return math.prod(s.sum() if v.levels else 0 for v, s in settings.items() if v not in term.variables)

        return np.concatenate([share(t) * _crossed([row(part) for part in t.parts], 1)[0] for t in self.terms])


def _average(variable: Variable) -> Floats:
    if variable.levels:
        return np.full(len(variable.levels), 1 / len(variable.levels))
    mean = variable.values.mean(axis=0)
    return np.where(np.abs(mean) > 1e-9 * variable.values.std(axis=0), mean, 0)  # exactly 0 if it is centred


def _crossed(pieces: list[Floats], n_rows: int) -> Floats:
    """The products of one column from each piece, with the first piece changing fastest."""
    return reduce(lambda a, b: (b[:, :, None] * a[:, None]).reshape(n_rows, -1), pieces, np.ones((n_rows, 1)))
