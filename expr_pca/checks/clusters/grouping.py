"""Do the samples cluster by batch or by phenotype?"""

from collections.abc import Callable, Mapping, Sequence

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
#: The adjusted Rand index from which the main branches show a column's groups plainly, and under which they do not.
_PLAIN, _ABSENT = 0.7, 0.25
#: One column leads another only by this much of it.
_LEAD = 0.2
#: Outliers may have branches of their own: one for so many samples, within these bounds.
_SAMPLES_PER_SPARE, _SPARE_BRANCHES = 6, (3, 20)


def agreement(
    columns: Sequence[Covariate],
    roles: Mapping[str, str],
    labels: Ints,
    cut: Callable[[int], Ints] | None,
    judged: Ints,
    distances: Floats,
    neighbours: Ints,
) -> pd.DataFrame:
    """A row for each factor, best first. `distances` and `neighbours` are those of the `judged` samples.

    `cut` gives the tree's clusters for any number of them, if there is a tree.
    """
    rows = [
        (
            roles.get(column.name, ""),
            column.n_levels,
            adjusted_rand(labels, column.values),
            _in_branches(column, labels, cut),
            mean_silhouette(distances, column.values[judged]),
            neighbour_agreement(neighbours, column.values[judged]),
        )
        for column in columns
    ]
    names = pd.Index([column.name for column in columns], name="column")
    headings = ["role", "levels", "adjusted_rand", "branches", "silhouette", "neighbours"]
    table = pd.DataFrame(rows, index=names, columns=headings)
    return table.sort_values(["neighbours", "silhouette"], ascending=False, kind="stable")


def _in_branches(column: Covariate, labels: Ints, cut: Callable[[int], Ints] | None) -> float:
    """The best agreement with the clusters or the tree's main branches, of which a few outliers may have their own."""
    spare = int(np.clip(len(labels) // _SAMPLES_PER_SPARE, *_SPARE_BRANCHES))
    numbers = range(column.n_levels, min(column.n_levels + spare + 1, len(labels)))
    groupings = [labels, *(map(cut, numbers) if cut else ())]
    return float(np.nanmax([0.0, *(adjusted_rand(grouping, column.values) for grouping in groupings)]))


def verdict(table: pd.DataFrame, groups: Mapping[str, Ints], neighbours: Ints, by: str) -> tuple[str, str]:
    """What the samples follow ("phenotype", "batch", "both", "neither"; "" if neither is named), and a sentence.

    `by` is the column of the table that says which of two factors leads.
    """
    enough = min(max(_GROUPS, 2 / np.sqrt(len(neighbours))), 0.99)
    # A factor whose groups are the main branches has shown that it is above chance.
    grouping = table[table["neighbours"] >= np.where(table["branches"] >= _PLAIN, _GROUPS, enough)]
    best = grouping.drop_duplicates("role")
    other, best = best[best["role"] == ""], best[best["role"] != ""]
    named = sorted(set(table["role"]) - {""})
    if not named:
        return "", f"{_alone(other.iloc[0])}." if len(other) else "The samples cluster by no recorded column."
    if len(best) == 2:
        follows, message = _of_two(best, groups, neighbours, by)
    elif len(best) == 1:
        follows = best["role"].iloc[0]
        rest = "".join(f", not by {role}" for role in named if role != follows)
        message = f"{_alone(best.iloc[0])}{rest}."
    else:
        follows, message = "neither", f"The samples do not cluster clearly by {' or by '.join(named)}."
    if len(other) and not (best["neighbours"] + 0.1 > other["neighbours"].iloc[0]).any():
        message += f" The closest grouping is {_by(other.iloc[0])}."
    return follows, message


def _of_two(best: pd.DataFrame, groups: Mapping[str, Ints], neighbours: Ints, by: str) -> tuple[str, str]:
    """Both a phenotype and a batch group the samples: does each do so given the other?"""
    first, second = (row for _, row in best.sort_values([by, "neighbours"], ascending=False).iterrows())
    a, b = groups[first.name], groups[second.name]
    own = np.array([neighbour_agreement(neighbours, a, b), neighbour_agreement(neighbours, b, a)])
    if np.isnan(own).any() or own.max() < _OWN:
        return "both", f"{_alone(first)} and {_by(second)}, which overlap too much to tell apart."
    if own.min() >= _OWN and first[by] - second[by] >= _LEAD:
        return "both", f"The samples cluster mainly {_by(first)}, and also {_by(second)}."
    if own.min() >= _OWN:
        return "both", f"{_alone(first)} and {_by(second)}, neither clearly more than the other."
    real, echo = (first, second) if own[0] > own[1] else (second, first)
    return real["role"], f"{_alone(real)}. They follow {echo.name!r} only as far as the two overlap."


def _alone(row: pd.Series) -> str:
    """The start of a sentence, which claims no more than the dendrogram shows."""
    if row["branches"] < _ABSENT:
        return f"The main branches do not show it, but neighbouring samples group {_by(row)}"
    return f"The samples cluster {_by(row)}"


def _by(row: pd.Series) -> str:
    column = f"{row['role']} {row.name!r}".strip() + (", loosely" if row["neighbours"] < _TIGHT else "")
    return f"by {column} (neighbour agreement {row['neighbours']:.2f}, silhouette {row['silhouette']:.2f})"
