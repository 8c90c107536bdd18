"""Faulty samples."""

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.samples.check import SampleCheck
from expr_pca.core import blocks as tiles
from expr_pca.core.rle import rle_quantiles
from expr_pca.messages import counted
from expr_pca.report.data import PageData, packed
from expr_pca.report.formats import number, whole
from expr_pca.report.parts import Block, Cell, Column, Figure, Section, figure, messages_of, reasons, table
from expr_pca.study.matrix import matrix

#: The boxes are drawn from about this many genes, and for at most this many samples.
_RLE_GENES, _RLE_SAMPLES = 2000, 1000


def section(check: SampleCheck, analysis: Analysis, data: PageData) -> Section | None:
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
    blocks += [table(title, frame, "Sample", columns), *reasons("Not checked", "Check", check.not_checked())]
    summary = (
        f"{counted(len(check.flagged), 'sample')} of {analysis.adata.n_obs:,} "
        f"flagged.\n{messages_of(check.findings[:3])}"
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
