"""What the samples cluster by."""

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.clusters.check import Clusters
from expr_pca.messages import counted
from expr_pca.report import formats
from expr_pca.report.data import PageData, packed
from expr_pca.report.formats import whole
from expr_pca.report.parts import Block, Column, Figure, Section, figure, table

_MAX_LEAVES = 2000


def section(found: Clusters, analysis: Analysis, data: PageData) -> Section | None:
    blocks: list[Block] = [_cluster_figure(found, analysis, data)]
    columns: dict[str, Column] = {
        "role": ("Role", str),
        "levels": ("Levels", whole),
        "adjusted_rand": ("Agreement with the clusters", formats.fixed),
        "branches": ("With the main branches", formats.fixed),
        "neighbours": ("Neighbours alike", formats.fixed),
        "silhouette": ("Silhouette", formats.fixed),
    }
    reading = f"Similar samples are put together, here into {counted(found.n_clusters, 'cluster')}."
    if len(found.agreement):
        blocks.append(table("How well each column's groups hold together", found.agreement, "Column", columns))
        reading += (
            " Agreement (the adjusted Rand index) and neighbours are 0 by chance and 1 at best; a silhouette near 1 "
            "means that a column's groups lie well apart."
        )
    return Section("clusters", "Clustering", found.message, reading, blocks, found.findings, status="info")


def _cluster_figure(found: Clusters, analysis: Analysis, data: PageData) -> Figure:
    merges, roles = found.linkage, analysis.roles
    if merges is None or len(found.labels) > min(_MAX_LEAVES, len(data.shown)):
        colour = data.add_groups("cluster found", found.labels)
        return figure("The clusters", "scores", wide=True, source=data.main, colour=colour)
    names = [*roles.phenotype, *roles.batch] or list(found.agreement.index[:2])
    colours = [colour for colour in map(data.colour, names[:4]) if colour is not None]
    left, right, height = (packed(column) for column in merges.T[:3])
    return figure("Dendrogram", "tree", wide=True, left=left, right=right, height=height, colours=colours)
