"""Faulty samples, factors that the sheet does not record, and what the samples cluster by."""

from expr_pca.core import blocks as tiles
from expr_pca.core.rle import rle_quantiles
from expr_pca.messages import counted
from expr_pca.pl import palette
from expr_pca.report import formats
from expr_pca.report.data import PageData, packed
from expr_pca.report.formats import number, whole
from expr_pca.report.parts import Block, Cell, Column, Figure, Section, bars, figure, reasons, table, told
from expr_pca.study.matrix import matrix
from expr_pca.tl._cluster import Clusters
from expr_pca.workflow.analysis import Analysis
from expr_pca.workflow.provenance import in_words

#: The boxes are drawn from about this many genes, and for at most this many samples.
_RLE_GENES, _RLE_SAMPLES = 2000, 1000
_MAX_LEAVES = 2000


def checks(analysis: Analysis, data: PageData) -> Section | None:
    check = analysis.samples
    if check is None:
        return None
    roles = analysis.roles
    colour = data.colour(next(iter((*roles.batch, *roles.phenotype)), None))
    blocks: list[Block] = []
    reading = "Samples are flagged, never dropped or relabelled."
    if (ratio := check.table["distance_ratio"]).notna().any():
        title, line = "Distance from similar samples", {"at": check.outlier_ratio, "name": "no outlier below this"}
        spec = {"y": data.per_sample(ratio), "yLabel": "Distance ÷ its peers'", "colour": colour, "line": line}
        blocks.append(figure(title, "row", wide=True, **spec))
        reading += " An outlier lies much further from its neighbours than other samples do from theirs."
    if boxes := _boxes(analysis, data, colour):
        blocks.append(boxes)
        reading += " Each box is a sample's differences from the genes' medians: a poor sample is off zero, or wide."
    frame = check.table.assign(flagged=check.table["flags"] != "")
    frame = frame.sort_values(["flagged", "distance_ratio"], ascending=False, kind="stable")
    frame = frame.head(max(len(check.flagged), 5))
    columns: dict[str, Column] = {
        "flags": ("Flags", lambda flags: Cell(flags.replace("_", " "), severity="warning") if flags else Cell("none")),
        "distance_ratio": ("Distance ÷ peers'", number),
        "nearest": ("Nearest sample", str),
        **({"resembles": ("Resembles", str)} if frame["possible_swap"].any() else {}),
        "marker_sex": ("Sex by markers", str),
        "library_size": ("Reads", whole),
    }
    title = "Flagged samples, then the most distant" if check.flagged else "The most distant samples"
    blocks += [table(title, frame, "Sample", columns), *reasons("Not checked", "Check", in_words(check.skipped))]
    summary = (
        f"{counted(len(check.flagged), 'sample')} of {analysis.adata.n_obs:,} flagged.\n{told(check.findings[:3])}"
    )
    if not check.flagged:
        summary = "No sample was flagged" + (" by the checks that could be made." if check.skipped else ".")
    return Section("samples", "Sample checks", summary, reading, blocks, check.findings)


def _boxes(analysis: Analysis, data: PageData, colour: int | None) -> Figure | None:
    adata = analysis.adata
    if tiles.is_lazy(adata.X) or adata.n_obs > _RLE_SAMPLES:
        return None
    some = tiles.dense(matrix(adata)[:, :: max(adata.n_vars // _RLE_GENES, 1)])
    title = "Relative log expression" + (f", in {some.shape[1]:,} evenly spaced genes" * (some.shape[1] < adata.n_vars))
    quantiles = [packed(level) for level in rle_quantiles(some).T]
    return figure(title, "boxes", wide=True, quantiles=quantiles, colour=colour, label="Difference from median")


def hidden(analysis: Analysis, data: PageData) -> Section | None:
    found = analysis.hidden
    if found is None:
        return None
    frame, blocks = found.table, list[Block]()
    if len(frame):
        name = (frame.index[frame["reported"]].tolist() or frame.index)[0]
        colour = data.colour(next(iter((*analysis.roles.batch, *analysis.roles.phenotype)), None))
        spec = {"y": data.per_sample(found.scores[name]), "yLabel": f"Score on {name}", "colour": colour}
        columns: dict[str, Column] = {
            "variance_share": ("Share of variance", bars(frame["variance_share"], palette.MAIN)),
            "closest_pc": ("Most like", str),
            "split": ("Splits off", lambda n: Cell(counted(int(n), "sample") if n else formats.ABSENT)),
            "reported": ("Reported", lambda reported: Cell("yes" if reported else "no")),
        }
        shown = frame.assign(split=frame["smaller_group"] * frame["splits"])
        blocks += [
            figure(f"The samples on {name}", "row", wide=True, grouped=False, **spec),
            table("Factors above the noise", shown, "Factor", columns, limit=5),
        ]
    quiet = "What the sheet leaves unexplained is neither large nor splits the samples into groups."
    summary = told(found.findings) or (quiet if len(frame) else "No unexplained pattern stands above the noise.")
    allowed = f", left after allowing for {formats.joined(map(repr, found.explained_by))}" * bool(found.explained_by)
    reading = f"Hidden factors are patterns with no recorded cause{allowed}. Most real studies have some."
    if blocks:
        reading += " A step or a drift along the samples can point to the order in which they were processed."
    return Section("hidden", "Hidden factors", summary, reading, blocks, found.findings)


def clusters(analysis: Analysis, data: PageData) -> Section | None:
    found = analysis.clusters
    if found is None:
        return None
    blocks: list[Block] = [_cluster_figure(found, analysis, data)]
    columns: dict[str, Column] = {
        "role": ("Role", str),
        "levels": ("Levels", whole),
        "adjusted_rand": ("Agreement with the clusters", formats.fixed),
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
