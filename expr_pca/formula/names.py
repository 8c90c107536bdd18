"""Find a design's terms and coefficients by any name that a user would guess."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from expr_pca.core.types import Floats
from expr_pca.formula.design import INTERCEPT, Design, Term
from expr_pca.formula.parsing import quote
from expr_pca.formula.variables import Variable
from expr_pca.messages import InputError, listing


def find_term(design: Design, name: str) -> Term | None:
    """A term by its label or else by its columns, in any order."""
    exact = [term for term in design.terms if term.parts and term.label == name]
    for by_column in (False, True):
        found = exact or [term for term in design.terms if _plain(name) in _term_names(term, by_column)]
        if len(found) > 1:
            raise InputError(f"{name!r} is in several terms: {listing(t.label for t in found)}. Name one of them.")
        if found:
            return found[0]
    return None


class Coefficients:
    """Coefficients as R names them (groupB), as Python does (group[T.B]), or by the level alone (B).

    A factor's reference level has a name too, though it has no column: its coefficient is 0.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self._named: dict[str, set[int | Variable]] = defaultdict(set)
        self._bare: dict[str, set[int | Variable]] = defaultdict(set)
        for column, (term, cell) in enumerate(design.owners):
            self._add(term, cell, column)
        for term in design.terms:
            if len(term.parts) == 1 and term.parts[0].relative and (levels := term.variables[0].levels):
                self._add(term, levels[:1], term.variables[0])

    def _add(self, term: Term, cell: tuple[str, ...], target: int | Variable) -> None:
        pieces = list(zip(term.variables, cell, strict=True))
        for style, by_column in itertools.product(("{}{}", "{}[T.{}]", "{}[{}]"), (False, True)):
            for ordered in (pieces, pieces[::-1]):
                name = ":".join((style if s else "{}").format(_label(v, by_column), s) for v, s in ordered)
                self._named[name or INTERCEPT].add(target)
        # "ko:drug" reads as a group's mean, so it never names the difference of differences that R calls so.
        is_interaction = len(term.parts) > 1 and any(part.relative for part in term.parts)
        if all(variable.levels for variable in term.variables) and not is_interaction:
            self._bare[":".join(cell) or "Intercept"].add(target)

    def __iter__(self) -> Iterator[str]:
        return itertools.chain(self._named, self._bare)

    def find(self, name: str) -> int | Variable:
        """A coefficient's column, or the factor whose reference level this is."""
        found = self._named.get(name) or self._bare.get(name)
        found = found or {t for known, ts in self._named.items() if _plain(known) == _plain(name) for t in ts}
        if not found:
            raise InputError(f"The model has no term or coefficient {name!r}. {choices(self.design)}")
        if len(found) > 1:
            raise InputError(f"{name!r} could be more than one coefficient. Write it as column[level].")
        return next(iter(found))

    def unit(self, column: int) -> Floats:
        return (np.arange(len(self.design.names)) == column).astype(np.float64)


def choices(design: Design) -> str:
    terms = [term.label for term in design.terms if term.parts]
    return f"Its terms are {listing(terms, 20) or 'none'}; its coefficients are {listing(design.names, 20)}."


def _term_names(term: Term, by_column: bool) -> set[str]:
    orders = itertools.permutations(term.variables) if len(term.parts) <= 4 else [tuple(term.variables)]
    spellings = [[_label(variable, by_column) for variable in order] for order in orders]
    return {_plain(":".join(labels)) for s in spellings for labels in (s, map(quote, s))} - {""}


def _label(variable: Variable, by_column: bool) -> str:
    return variable.column or variable.label if by_column else variable.label


def _plain(name: str) -> str:
    return re.sub(r"`|\s*([-+*/^:,=()])\s*", r"\1", name.strip())
