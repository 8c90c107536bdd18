"""Cluster the samples, and compare the clusters with the sample sheet."""

from typing import Literal

from anndata import AnnData

from expr_pca.checks.clusters.check import Clusters, run
from expr_pca.study.columns import Columns
from expr_pca.study.roles import Roles
from expr_pca.study.unpacked import Study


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
    study = Study.of(adata, Roles.of(phenotype, batch), layer, seed)
    return run(study, n_clusters, method=method, distance=distance, linkage=linkage, n_pcs=n_pcs)
