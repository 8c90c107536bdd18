"""Do the samples cluster by batch or by phenotype?"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from expr_pca.core.cluster import adjusted_rand, mean_silhouette, neighbour_agreement
from expr_pca.core.covariate import Covariate
from expr_pca.core.types import Floats, Ints

#: The neighbour agreement from which a column groups the samples. A small study needs 2 / √n, to rise above chance.
_GROUPS = 0.3
#: The agreement, given the other column, below which a column only overlaps it.
_OWN = 0.15


def agreement(
    columns: Sequence[Covariate],
    roles: Mapping[str, str],
    labels: Ints,
    judged: Ints,
    distances: Floats,
    neighbours: Ints,
) -> pd.DataFrame:
    """A row for each factor, best first. `distances` and `neighbours` are those of the `judged` samples."""
    rows = [
        (
            roles.get(column.name, ""),
            len(column.levels or ()),
            adjusted_rand(labels, column.values),
            mean_silhouette(distances, column.values[judged]),
            neighbour_agreement(neighbours, column.values[judged]),
        )
        for column in columns
    ]
    names = pd.Index([column.name for column in columns], name="column")
    table = pd.DataFrame(rows, index=names, columns=["role", "levels", "adjusted_rand", "silhouette", "neighbours"])
    return table.sort_values(["neighbours", "silhouette"], ascending=False, kind="stable")


def verdict(table: pd.DataFrame, groups: Mapping[str, Ints], neighbours: Ints) -> tuple[str, str]:
    """What the samples follow ("phenotype", "batch", "both", "neither"; "" if neither is named), and a sentence."""
    grouping = table[table["neighbours"] >= min(max(_GROUPS, 2 / np.sqrt(len(neighbours))), 0.99)]
    phenotype, batch, other = (
        next(iter(grouping.index[grouping["role"] == r]), None) for r in ("phenotype", "batch", "")
    )

    def by(name: str) -> str:
        row = table.loc[name]
        figures = f"neighbour agreement {row['neighbours']:.2f}, silhouette {row['silhouette']:.2f}"
        return f"by {row['role']} {name!r} ({figures})" if row["role"] else f"by {name!r} ({figures})"

    named = set(table["role"]) - {""}
    if phenotype is None or batch is None:
        if (only := phenotype or batch) is not None:
            role = table.at[only, "role"]
            rest = "".join(f", not by {unused}" for unused in named - {role})
            return role, f"The samples cluster {by(only)}{rest}."
        plain = f"The samples do not cluster clearly by {' or by '.join(sorted(named)) or 'any recorded column'}."
        if other is None:
            return "neither" if named else "", plain
        return ("neither", f"{plain} They cluster {by(other)}.") if named else ("", f"The samples cluster {by(other)}.")

    own = {
        a: neighbour_agreement(neighbours, groups[a], groups[b]) for a, b in ((phenotype, batch), (batch, phenotype))
    }
    weaker, stronger = sorted(own, key=own.__getitem__)
    if np.isnan(list(own.values())).any() or own[stronger] < _OWN:
        return "both", f"The samples cluster {by(phenotype)} and {by(batch)}, which overlap too much to tell apart."
    if own[weaker] < _OWN:
        role = table.at[stronger, "role"]
        return role, f"The samples cluster {by(stronger)}. They follow {weaker!r} only as far as the two overlap."
    first, second = sorted(own, key=lambda name: -table.at[name, "silhouette"])
    return "both", f"The samples cluster mainly {by(first)}, and also {by(second)}."
