"""Cluster the samples, and compare the clusters with the sample sheet."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.clusters import grouping
from expr_pca.checks.findings import Finding
from expr_pca.core import cluster as core
from expr_pca.core.blocks import is_lazy
from expr_pca.core.covariate import Covariate
from expr_pca.core.svd.solvers import GRAM_LIMIT
from expr_pca.core.types import Floats, Ints
from expr_pca.display import Shown
from expr_pca.messages import InputError, counted
from expr_pca.study.columns import Columns, covariates, usable, why_untestable
from expr_pca.study.distances import component_points, gene_products
from expr_pca.study.matrix import check_orientation, matrix
from expr_pca.study.options import one_of, whole_number
from expr_pca.study.pca import DEFAULT_COMPONENTS

#: The most clusters tried when their number is not given.
_MOST_CLUSTERS = 10
#: Above `GRAM_LIMIT` samples, distances are measured among this many, drawn at random.
_JUDGED = 2_500


@dataclass(frozen=True, eq=False, repr=False)
class Clusters(Shown):
    """Clusters of samples, and what they follow."""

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
    #: For each factor of the sample sheet: `role`, `levels`, `adjusted_rand` (with the clusters), and for its own
    #: groups `silhouette` and `neighbours` (how often nearest neighbours share a level: 1 always, 0 by chance).
    agreement: pd.DataFrame
    #: "phenotype", "batch", "both" or "neither"; "" if no factor was named as either.
    follows: str
    message: str
    findings: tuple[Finding, ...]

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        title = f"{self.n_clusters} clusters ({self.method}, on {self.space}), silhouette {self.silhouette:.2f}"
        return [title, self.message], self.agreement


def cluster(
    adata: AnnData,
    n_clusters: int | None = None,
    *,
    method: Literal["auto", "hierarchical", "kmeans"] = "auto",
    distance: Literal["euclidean", "correlation"] = "euclidean",
    linkage: Literal["average", "complete", "single", "ward", "weighted"] = "average",
    n_pcs: int | None = None,
    phenotype: Columns = None,
    batch: Columns = None,
    layer: str | None = None,
    seed: int = 0,
) -> Clusters:
    """Cluster the samples, and say whether they group by phenotype or by batch. Nothing is written to `adata`.

    This describes the data; `tl.batch_test` tests it.

    Parameters
    ----------
    n_clusters
        By default, the number from 2 to 10 with the best mean silhouette.
    method
        By default hierarchical, and k-means above 5,000 samples.
    distance
        Euclidean, or 1 − Pearson's correlation between samples.
    linkage
        For hierarchical clustering. ``"ward"`` is R's ``ward.D2`` and ``"weighted"`` its ``mcquitty``.
    n_pcs
        Work on this many leading components. By default all genes are used, or 50 components if the matrix is lazy
        or has over 5,000 samples.
    phenotype, batch
        The columns to set against each other. Every other factor is in the table too; numeric columns are not.
    layer
        Use this layer in place of ``X``.
    seed
        For k-means, and for the samples whose silhouettes are measured in a study of over 5,000.
    """
    x, n = matrix(adata, layer), adata.n_obs
    check_orientation(adata)
    if n < 3:
        raise InputError(f"Clustering needs at least 3 samples, and the data has {n}.")
    one_of("distance", distance, core.DISTANCES)
    one_of("linkage", linkage, core.LINKAGES)
    hierarchical, seed = _is_hierarchical(method, n), whole_number("seed", seed, 0, 2**32 - 1)
    if n_clusters is not None:
        n_clusters = whole_number("n_clusters", n_clusters, 2, n - 1, "fewer than the samples")
    columns, roles = _factors(adata, phenotype, batch)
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
    if merges is not None:
        labels = core.cut(merges, n_clusters or _best_number(partial(core.cut, merges), distances))
    else:
        points = core.points_from(gram) if points is None else points
        trial = partial(core.kmeans, points[judged], seed=seed, n_starts=3)
        labels = core.kmeans(points, n_clusters or _best_number(trial, distances), seed)

    widths = np.full(n, np.nan)
    widths[judged] = core.silhouettes(distances, labels[judged])
    neighbours = core.nearest(distances)
    table = grouping.agreement(columns, roles, labels, judged, distances, neighbours)
    follows, message = grouping.verdict(table, {column.name: column.values[judged] for column in columns}, neighbours)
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


def _factors(adata: AnnData, phenotype: Columns, batch: Columns) -> tuple[list[Covariate], dict[str, str]]:
    """The columns that split the samples into groups, and the role of those named."""
    phenotypes = covariates(adata, phenotype, complete=False)
    batches = covariates(adata, batch, factor=True, complete=False)
    roles = {column.name: "phenotype" for column in phenotypes} | {column.name: "batch" for column in batches}
    columns = {column.name: column for column in (*usable(adata)[0], *phenotypes, *batches)}
    return [column for column in columns.values() if column.is_factor and not why_untestable(column)], roles


def _best_number(clustering: Callable[[int], Ints], distances: Floats) -> int:
    numbers = range(2, min(_MOST_CLUSTERS, len(distances) - 1) + 1)
    return max(numbers, key=lambda number: core.mean_silhouette(distances, clustering(number)))


def _finding(follows: str, message: str) -> Finding:
    if follows not in ("batch", "both"):
        return Finding("clustering", "ok", message, evidence={"follows": follows})
    next_step = "Colour the samples by batch before reading biology into a heat map or a dendrogram of this data."
    return Finding("clustering", "note", message, next_step, evidence={"follows": follows})
