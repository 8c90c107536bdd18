"""Do the samples cluster by batch or by phenotype?"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from expr_pca.core.cluster import adjusted_rand, mean_silhouette, neighbour_agreement
from expr_pca.core.covariate import Covariate
from expr_pca.core.types import Floats, Ints

#: The neighbour agreement from which a column groups the samples. A small study needs 2 / √n, to rise above chance.
_GROUPS = 0.3
#: The agreement below which it does so only loosely.
_TIGHT = 0.6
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
            column.n_levels,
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
    enough = min(max(_GROUPS, 2 / np.sqrt(len(neighbours))), 0.99)
    # A factor whose groups are exactly the clusters has shown that it is above chance.
    grouping = table[table["neighbours"] >= np.where(table["adjusted_rand"] > 0.999, _GROUPS, enough)]
    best = grouping.drop_duplicates("role")
    other, best = best[best["role"] == ""], best[best["role"] != ""]
    named = sorted(set(table["role"]) - {""})
    if not named:
        return "", f"The samples {f'cluster {_by(other.iloc[0])}' if len(other) else 'cluster by no recorded column'}."
    if len(best) == 2:
        follows, message = _of_two(best, groups, neighbours)
    elif len(best) == 1:
        follows = best["role"].iloc[0]
        rest = "".join(f", not by {role}" for role in named if role != follows)
        message = f"The samples cluster {_by(best.iloc[0])}{rest}."
    else:
        follows, message = "neither", f"The samples do not cluster clearly by {' or by '.join(named)}."
    if len(other) and not (best["neighbours"] + 0.1 > other["neighbours"].iloc[0]).any():
        message += f" The closest grouping is {_by(other.iloc[0])}."
    return follows, message


def _of_two(best: pd.DataFrame, groups: Mapping[str, Ints], neighbours: Ints) -> tuple[str, str]:
    """Both a phenotype and a batch group the samples: does each do so given the other?"""
    first, second = (row for _, row in best.sort_values("silhouette", ascending=False).iterrows())
    a, b = groups[first.name], groups[second.name]
    own = np.array([neighbour_agreement(neighbours, a, b), neighbour_agreement(neighbours, b, a)])
    if np.isnan(own).any() or own.max() < _OWN:
        return "both", f"The samples cluster {_by(first)} and {_by(second)}, which overlap too much to tell apart."
    if own.min() >= _OWN:
        return "both", f"The samples cluster mainly {_by(first)}, and also {_by(second)}."
    real, echo = (first, second) if own[0] > own[1] else (second, first)
    return real["role"], f"The samples cluster {_by(real)}. They follow {echo.name!r} only as far as the two overlap."


def _by(row: pd.Series) -> str:
    column = f"{row['role']} {row.name!r}".strip() + (", loosely" if row["neighbours"] < _TIGHT else "")
    return f"by {column} (neighbour agreement {row['neighbours']:.2f}, silhouette {row['silhouette']:.2f})"
