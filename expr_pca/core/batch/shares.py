"""Split the variance among several columns at once."""

from collections.abc import Sequence
from dataclasses import dataclass

from expr_pca.core.batch.anova import Anova, Term
from expr_pca.core.covariate import Covariate
from expr_pca.core.typed_roles import determines
from expr_pca.core.types import Matrix


@dataclass(frozen=True, eq=False)
class Share:
    """One column's part."""

    #: Given all the other columns but those `nested` in it, which would leave it nothing.
    own: Term
    nested: tuple[str, ...]
    #: Ignoring the other columns.
    alone: float


def split_variance(x: Matrix, columns: Sequence[Sequence[Covariate]]) -> tuple[list[Share], float]:
    """Each column's chance-adjusted share of the variance, and that of all of them together.

    A column is given as its parts, of which a curve has several.
    """
    every = [part for parts in columns for part in parts]
    anova, shares = Anova(x, every), []
    for parts in columns:
        others = [other for other in every if other not in parts]
        nested = [
            other
            for other in others
            if all(determines(other, part) for part in parts) and not determines(parts[0], other)
        ]
        own = anova.term(parts, [other for other in others if other not in nested])
        shares.append(Share(own, tuple(other.name for other in nested), anova.term(parts, []).share))
    return shares, anova.term(every, []).share
