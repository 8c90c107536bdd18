"""Cluster samples, and measure how well any grouping fits their distances.

A grouping is an array of codes from 0, with −1 for a sample that belongs to no group.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from expr_pca.core.types import Floats, Ints

#: In R's hclust, "ward" is ward.D2 and "weighted" is mcquitty.
LINKAGES = ("average", "complete", "single", "ward", "weighted")
DISTANCES = ("euclidean", "correlation")
_NEIGHBOURS = 5


def distances_from(gram: Floats, distance: str) -> Floats:
    """From inner products. For the correlation distance, 1 − r, they are those of centred samples of unit length."""
    own = np.diag(gram)
    squares = own[:, None] + own
    squares -= gram + gram.T  # symmetric to the last bit
    np.maximum(squares, 0, out=squares)
    return np.sqrt(squares, out=squares) if distance == "euclidean" else np.divide(squares, 2, out=squares)


def points_from(gram: Floats) -> Floats:
    """Coordinates that have these inner products, but for a trace that makes the matrix positive definite."""
    return np.linalg.cholesky(gram + 1e-10 * np.trace(gram) / len(gram) * np.eye(len(gram)))


def tree(distances: Floats, linkage: str) -> Floats:
    """SciPy's linkage matrix for a square matrix of distances."""
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    return hierarchy.linkage(squareform(distances, checks=False), method=linkage)


def leaves(merges: Floats) -> Ints:
    """The samples in the order of the dendrogram."""
    from scipy.cluster import hierarchy

    return hierarchy.leaves_list(merges)


def cut(merges: Floats, n_clusters: int) -> Ints:
    """Undo the last merges, as R's cutree does: exactly `n_clusters` groups, even where heights tie."""
    n = len(merges) + 1
    root = np.arange(2 * n - 1)
    for step in reversed(range(n - n_clusters)):
        root[int(merges[step, 0])] = root[int(merges[step, 1])] = root[n + step]
    return pd.factorize(root[:n])[0]


def kmeans(points: Floats, n_clusters: int, seed: int, n_starts: int = 10) -> Ints:
    """The best of several runs from k-means++ starts, numbered in order of appearance."""
    from sklearn.cluster import KMeans

    return pd.factorize(KMeans(n_clusters, n_init=n_starts, random_state=seed).fit_predict(points))[0]


def silhouettes(distances: Floats, groups: Ints) -> Floats:
    """Each sample's silhouette width: 0 in a group of one; NaN without a group, or with nothing to compare it to."""
    known = np.flatnonzero(groups >= 0)
    _, own, sizes = np.unique(groups[known], return_inverse=True, return_counts=True)
    widths = np.full(len(groups), np.nan)
    if len(sizes) < 2:
        return widths
    members = sparse.csr_array((np.ones(len(known)), (own, known)), shape=(len(sizes), len(groups)))
    sums, each = (members @ distances)[:, known], np.arange(len(known))  # groups × samples
    inside = sums[own, each] / np.maximum(sizes[own] - 1, 1)
    sums[own, each] = np.inf
    outside = (sums / sizes[:, None]).min(axis=0)
    larger = np.maximum(inside, outside)
    relative = (outside - inside) / np.maximum(larger, 1e-300)
    widths[known] = np.where(sizes[own] > 1, relative, 0)
    return widths


def mean_silhouette(distances: Floats, groups: Ints) -> float:
    widths = silhouettes(distances, groups)
    return np.nan if np.isnan(widths).all() else float(np.nanmean(widths))


def adjusted_rand(a: Ints, b: Ints) -> float:
    """The agreement of two groupings on pairs of samples: 1 if they are the same, 0 on average by chance."""
    known = (a >= 0) & (b >= 0)
    a, b = a[known], b[known]
    in_both, in_a, in_b = _pairs(a * (b.max(initial=0) + 1) + b), _pairs(a), _pairs(b)
    chance = in_a * in_b / max(len(a) * (len(a) - 1) / 2, 1)
    most = (in_a + in_b) / 2
    return (in_both - chance) / (most - chance) if most > chance else np.nan


def _pairs(groups: Ints) -> float:
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes @ (sizes - 1) / 2)


def nearest(distances: Floats) -> Ints:
    """Each sample's few nearest others, the nearest first."""
    others = distances.copy()
    np.fill_diagonal(others, np.inf)
    found, each = [], np.arange(len(others))
    for _ in range(min(_NEIGHBOURS, len(others) - 1)):
        found.append(others.argmin(axis=1))
        others[each, found[-1]] = np.inf
    return np.column_stack(found)


def neighbour_agreement(neighbours: Ints, groups: Ints, given: Ints | None = None) -> float:
    """How often a sample's nearest neighbours share its group: 1 if always, 0 at the rate that chance gives.

    Chance is the group's share of all neighbours, so a group earns nothing from outliers that are nobody's neighbour.
    With `given`, it allows for the neighbour's group in that other grouping. The result is NaN where chance leaves
    nothing open. A sample is asked about no more neighbours than its group could supply.
    """
    given = np.zeros_like(groups) if given is None else given
    known = (groups >= 0) & (given >= 0)
    mates = np.bincount(groups[known], minlength=groups.max() + 2)[groups] - 1
    asked = known[:, None] & known[neighbours] & (np.arange(neighbours.shape[1]) < mates[:, None])
    samples, others = np.nonzero(asked)[0], neighbours[asked]
    table = np.zeros((groups.max() + 1, given.max() + 1))
    np.add.at(table, (groups[others], given[others]), 1)
    # A sample cannot be its own neighbour.
    itself = np.bincount(others, minlength=len(groups))[samples] * (given[samples] == given[others])
    chance = ((table[groups[samples], given[others]] - itself) / (table.sum(axis=0)[given[others]] - itself)).sum()
    same = (groups[samples] == groups[others]).sum()
    return float((same - chance) / (len(samples) - chance)) if len(samples) - chance >= 1 else np.nan
