"""Cluster the samples, and compare the clusters with the sample sheet."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar

import numpy as np
import pandas as pd

from expr_pca.checks.check import Check, Checks
from expr_pca.checks.clusters import grouping
from expr_pca.checks.findings import Finding
from expr_pca.core import cluster as core
from expr_pca.core.blocks import is_lazy
from expr_pca.core.covariate import Covariate
from expr_pca.core.svd.solvers import GRAM_LIMIT
from expr_pca.core.types import Floats, Ints
from expr_pca.messages import InputError, counted
from expr_pca.study.columns import covariates, why_untestable
from expr_pca.study.distances import component_points, gene_products
from expr_pca.study.matrix import matrix
from expr_pca.study.options import one_of, whole_number
from expr_pca.study.pca import DEFAULT_COMPONENTS
from expr_pca.study.roles import batch_column
from expr_pca.study.unpacked import Study

#: The most clusters tried when their number is not given.
_MOST_CLUSTERS = 10
#: Above `GRAM_LIMIT` samples, distances are measured among this many, drawn at random.
_JUDGED = 2_500


@dataclass(frozen=True, eq=False, repr=False)
class Clusters(Check):
    """Clusters of samples, and what they follow."""

    name: ClassVar[str] = "clusters"

    #: Each sample's cluster, numbered from 1 in order of appearance, as by R's cutree.
    labels: pd.Series
    n_clusters: int
    #: "hierarchical" or "kmeans", and what on: "genes" or, say, "50 components".
    method: str
    space: str
    #: SciPy's linkage matrix and the samples' positions in the order of its leaves; None for k-means.
    linkage: Floats | None
    order: Ints | None
    #: The mean silhouette width and each sample's (NaN for those not measured, in a study of many thousands).
    silhouette: float
    silhouettes: pd.Series
    #: For each factor of the sample sheet: `role`, `levels`, `adjusted_rand` (with the clusters), `branches` (the
    #: same with the tree's main branches, at best), and for its own groups
    #: `silhouette` and `neighbours` (how often nearest neighbours share a level: 1 always, 0 by chance).
    agreement: pd.DataFrame
    #: "phenotype", "batch", "both" or "neither"; "" if no factor was named as either.
    follows: str
    message: str
    findings: tuple[Finding, ...]

    def methods(self, study: Study) -> Iterator[str]:
        how = "hierarchically (average linkage)" if self.method == "hierarchical" else "by k-means"
        space = "all genes" if self.space == "genes" else self.space
        yield f"Samples were clustered {how} on Euclidean distances over {space}"

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        title = f"{self.n_clusters} clusters ({self.method}, on {self.space}), silhouette {self.silhouette:.2f}"
        return [title, self.message], self.agreement


def for_qc(study: Study, earlier: Checks) -> Clusters:
    return run(study)


def run(
    study: Study,
    n_clusters: int | None = None,
    *,
    method: str = "auto",
    distance: str = "euclidean",
    linkage: str = "average",
    n_pcs: int | None = None,
) -> Clusters:
    adata, layer, seed = study.adata, study.layer, study.seed
    x, n = matrix(adata, layer), adata.n_obs
    if n < 3:
        raise InputError(f"Clustering needs at least 3 samples, and the data has {n}.")
    one_of("distance", distance, core.DISTANCES)
    one_of("linkage", linkage, core.LINKAGES)
    hierarchical = _is_hierarchical(method, n)
    if n_clusters is not None:
        n_clusters = whole_number("n_clusters", n_clusters, 2, n - 1, "fewer than the samples")
    columns, roles = _factors(study)
    judged = np.arange(n) if n <= GRAM_LIMIT else np.sort(np.random.default_rng(seed).permutation(n)[:_JUDGED])

    if n_pcs is None and not is_lazy(x) and n <= GRAM_LIMIT:
        space, points, gram = "genes", None, gene_products(adata, distance, layer)
    else:
        n_pcs = DEFAULT_COMPONENTS if n_pcs is None else whole_number("n_pcs", n_pcs, 1, min(n - 1, adata.n_vars))
        points = component_points(adata, distance, layer, n_pcs)
        space = counted(min(n_pcs, points.shape[1] - (distance == "correlation")), "component")
        gram = (chosen := points[judged]) @ chosen.T
    distances = core.distances_from(gram, distance)

    merges = core.tree(distances, linkage) if hierarchical else None
    cut = None if merges is None else cache(partial(core.cut, merges))
    if cut is not None:
        labels = cut(n_clusters or _best_number(cut, distances))
    else:
        points = core.points_from(gram) if points is None else points
        trial = partial(core.kmeans, points[judged], seed=seed, n_starts=3)
        labels = core.kmeans(points, n_clusters or _best_number(trial, distances), seed)

    widths = np.full(n, np.nan)
    widths[judged] = core.silhouettes(distances, labels[judged])
    neighbours = core.nearest(distances)
    table = grouping.agreement(columns, roles, labels, cut, judged, distances, neighbours)
    groups = {column.name: column.values[judged] for column in columns}
    follows, message = grouping.verdict(table, groups, neighbours, "branches" if hierarchical else "silhouette")
    return Clusters(
        labels=pd.Series(labels + 1, index=adata.obs_names, name="cluster"),
        n_clusters=int(labels.max()) + 1,
        method="hierarchical" if hierarchical else "kmeans",
        space=space,
        linkage=merges,
        order=None if merges is None else core.leaves(merges),
        silhouette=float(widths[judged].mean()),
        silhouettes=pd.Series(widths, index=adata.obs_names, name="silhouette"),
        agreement=table,
        follows=follows,
        message=message,
        findings=(_finding(follows, message),) if len(table) else (),
    )


def _is_hierarchical(method: str, n_samples: int) -> bool:
    if one_of("method", method, ("auto", "hierarchical", "kmeans")) == "hierarchical" and n_samples > GRAM_LIMIT:
        raise InputError(
            f'Hierarchical clustering takes at most {GRAM_LIMIT:,} samples, not {n_samples:,}. Use method="kmeans".'
        )
    return method != "kmeans" and n_samples <= GRAM_LIMIT


def _factors(study: Study) -> tuple[list[Covariate], dict[str, str]]:
    """The columns that split the samples into groups, and the role of those named."""
    phenotypes = covariates(study.adata, study.roles.phenotype, complete=False)
    batches = [batch_column(study.adata, name, complete=False) for name in study.roles.batch]
    roles = {column.name: "phenotype" for column in phenotypes} | {column.name: "batch" for column in batches}
    columns = {column.name: column for column in (*study.sheet[0], *phenotypes, *batches)}
    return [column for column in columns.values() if column.is_factor and not why_untestable(column)], roles


def _best_number(clustering: Callable[[int], Ints], distances: Floats) -> int:
    numbers = range(2, min(_MOST_CLUSTERS, len(distances) - 1) + 1)
    return max(numbers, key=lambda number: core.mean_silhouette(distances, clustering(number)))


def _finding(follows: str, message: str) -> Finding:
    if follows not in ("batch", "both"):
        return Finding("clustering", "ok", message, evidence={"follows": follows})
    next_step = "Colour the samples by batch before reading biology into a heat map or a dendrogram of this data."
    return Finding("clustering", "note", message, next_step, evidence={"follows": follows})
