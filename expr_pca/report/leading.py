"""The genes and gene sets that the explorer holds where it has no room for all."""

import numpy as np
import pandas as pd

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.explanation.check import Explanation
from expr_pca.core.types import Ints
from expr_pca.models.top_genes import TopGenes

#: A menu of more gene sets is of no use, and they would take the genes' room. Those that rank best are kept.
_MAX_SETS = 500


def by_best_place(n: int, orders: list[Ints]) -> Ints:
    """The positions up to n, by their best place in any of the orders."""
    best = np.full(n, n)
    for order in orders:
        places = np.arange(len(order))
        lowest = np.minimum(best[order], places)
        best[order] = lowest
    return np.argsort(best, kind="stable")


def held_sets(analysis: Analysis, tops: list[TopGenes]) -> dict[tuple[str, str], Ints]:
    """Each set's genes, by its collection and name."""
    found = analysis.checks.get(Explanation)
    every = {
        (sets.source, name): (sets, position)
        for sets in (found.collections if found else ())
        for position, name in enumerate(sets.names)
    }
    place = {key: i for i, key in enumerate(every)}
    tables = [top.gene_sets for top in tops if top.gene_sets is not None]
    orders = [np.array([place[key] for key in _set_keys(table) if key in place], dtype=int) for table in tables]
    best = set(by_best_place(len(every), orders)[:_MAX_SETS].tolist())
    return {key: sets.membership.members(i) for key, (sets, i) in sorted(every.items()) if place[key] in best}


def _set_keys(table: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(table["Collection"].tolist(), table.index.tolist(), strict=True))


def changed_sets(top: TopGenes, held: list[tuple[str, str]]) -> list[tuple[int, str]]:
    """The sets that changed, the strongest first: each one's position among those held, and its direction."""
    if top.gene_sets is None:
        return []
    changed = top.gene_sets[top.gene_sets["Changed"]]
    ways = zip(_set_keys(changed), changed["Direction"].str.lower(), strict=True)
    return [(held.index(key), way) for key, way in ways if key in held]
