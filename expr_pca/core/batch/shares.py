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
    nested: tuple[Covariate, ...]
    #: Ignoring the other columns.
    alone: float


def split_variance(x: Matrix, columns: Sequence[Covariate]) -> tuple[list[Share], float]:
    """Each column's chance-adjusted share of the variance, and that of all of them together."""
    anova, shares = Anova(x, columns), []
    for column in columns:
        others = [other for other in columns if other is not column]
        nested = tuple(other for other in others if determines(other, column) and not determines(column, other))
        own = anova.term([column], [other for other in others if other not in nested])
        shares.append(Share(own, nested, anova.term([column], []).share))
    return shares, anova.term(columns, []).share
