"""Phrases that the findings of several checks share."""

from collections.abc import Sequence

from expr_pca.core.covariate import Covariate
from expr_pca.core.typed_roles import TypedRoles
from expr_pca.messages import listing


def share_text(share: float) -> str:
    """A share of the variance, to the precision that it deserves."""
    if share < 0.001:
        return "under 0.1%"
    return f"{share:.1%}" if share < 0.1 else f"{share:.0%}"


def column_names(columns: Sequence[Covariate]) -> str:
    """'a', 'b' and 'c'."""
    *first, last = (column.name for column in columns)
    return f"{listing(first)} and {last!r}" if first else repr(last)


def design_text(formula: str, roles: TypedRoles) -> str:
    return f"the design {formula}" + (f" with {roles.block.name!r} as the block" if roles.block else "")
