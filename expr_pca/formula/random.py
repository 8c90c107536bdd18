"""A formula's random effects: their groups, columns and names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from expr_pca.core.groups import Groups, crossed
from expr_pca.core.mixed.terms import RandomTerm
from expr_pca.core.types import Ints
from expr_pca.formula.design import INTERCEPT, Design
from expr_pca.formula.parsing import RandomFormula
from expr_pca.formula.variables import Source, evaluate
from expr_pca.messages import InputError


@dataclass(frozen=True, eq=False)
class RandomEffect:
    """`(varying | group)`."""

    #: The column, or the columns joined by colons; and each sample's group.
    group: str
    codes: Ints
    varying: Design

    @classmethod
    def of(cls, formula: RandomFormula, source: Source, n_samples: int) -> Self:
        factors = [evaluate(text, source, factor=True) for text in formula.group]
        if numbers := [factor.label for factor in factors if not factor.levels]:
            raise InputError(f"What follows a | must be a column that names groups, and {numbers[0]!r} is a number.")
        group = ":".join(factor.column or factor.label for factor in factors)
        return cls(group, crossed(*(f.values for f in factors)), Design.of(formula.varying, source, n_samples))

    @property
    def label(self) -> str:
        """As lme4 writes it: "1 | subject", "0 + time | subject"."""
        terms = [term.label for term in self.varying.terms if term.parts]
        return f"{' + '.join(['1' if INTERCEPT in self.varying.names else '0', *terms])} | {self.group}"

    @cached_property
    def term(self) -> RandomTerm:
        return RandomTerm(Groups(self.codes), self.varying.matrix)

    def components(self) -> list[tuple[str, int, int]]:
        """The name and place of each variance, then of each covariance: "subject", "time | subject"."""
        names = ["1" if name == INTERCEPT else name for name in self.varying.names]
        variances = [(self.group if n == "1" else f"{n} | {self.group}", i, i) for i, n in enumerate(names)]
        pairs = np.transpose(np.triu_indices(len(names), 1)).tolist()
        return [*variances, *((f"cov({names[i]}, {names[j]} | {self.group})", i, j) for i, j in pairs)]
