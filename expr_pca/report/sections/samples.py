"""Faulty samples."""

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.findings import Finding
from expr_pca.checks.samples.check import SampleCheck
from expr_pca.core import blocks as tiles
from expr_pca.core.rle import rle_quantiles
from expr_pca.core.samples.extremes import LEAST_SHARE
from expr_pca.messages import counted
from expr_pca.report.data import PageData, packed
from expr_pca.report.formats import number, percent, whole
from expr_pca.report.parts import Block, Cell, Column, Figure, Section, figure, messages_of, reasons, table
from expr_pca.study.matrix import matrix

#: The boxes are drawn from about this many genes, and for at most this many samples.
_RLE_GENES, _RLE_SAMPLES = 2000, 1000
#: The findings that put a sample among another group, as a score plot shows.
_ACROSS_GROUPS = ("possible_swap", "leaning_batch")


def section(check: SampleCheck, analysis: Analysis, data: PageData) -> Section | None:
    roles = analysis.roles
    colour = data.colour(next(iter((*roles.batch, *roles.phenotype)), None))
    outliers = [finding for finding in check.findings if finding.kind in ("outlier", "far_end_of_range")]
    distant = check.table.index[check.table["distance_ratio"] >= check.outlier_ratio]
    by_distance = [finding for finding in outliers if set(finding.samples) <= set(distant)]
    by_genes = [finding for finding in outliers if not set(finding.samples) <= set(distant)]
    blocks: list[Block] = []
    reading = "Samples are flagged, never dropped or relabelled."
    if (ratio := check.table["distance_ratio"]).notna().any():
        line = {"at": check.outlier_ratio, "name": "distant above this"}
        spec = {"y": data.per_sample(ratio), "yLabel": "Distance ÷ its peers'", "colour": colour, "line": line}
        blocks.append(figure("Distance from similar samples", "row", wide=True, shows=by_distance, **spec))
        reading += " An outlier lies much further from its neighbours than other samples do from theirs."
    if outliers and (share := 100 * check.table["extreme_share"]).notna().any():
        line = {"at": 100 * LEAST_SHARE, "name": "usual below this"}
        spec = {"y": data.per_sample(share), "yLabel": "% of well-expressed genes", "colour": colour, "line": line}
        blocks.append(figure("Genes far outside their group's range", "row", wide=True, shows=by_genes, **spec))
        reading += " Or it is sound in most genes, and far outside its group's range in the rest."
    if boxes := _boxes(analysis, data, colour):
        blocks.append(boxes)
        reading += " Each box is a sample's differences from the genes' medians: a poor sample is off zero, or wide."
    for column in roles.phenotype:
        if between := [f for f in check.findings if f.kind in _ACROSS_GROUPS and f.evidence.get("column") == column]:
            blocks.append(figure(f"By {column}", "scores", source=data.main, colour=data.colour(column), shows=between))
    plotted = [finding for block in blocks if isinstance(block, Figure) for finding in block.shows]
    blocks += [
        _samples(check, [finding for finding in check.findings if finding not in plotted]),
        *reasons("Not checked", "Check", check.not_checked()),
    ]
    if check.flagged:
        summary = f"{counted(len(check.flagged), 'sample')} of {analysis.adata.n_obs:,} flagged."
    else:
        summary = "No sample was flagged" + (" by the checks that could be made." if check.skipped else ".")
    if check.findings:
        summary += f"\n{messages_of(check.findings[:3])}"
    return Section("samples", "Sample checks", summary, reading, blocks, check.findings)


def _samples(check: SampleCheck, shows: list[Finding]) -> Block:
    """The samples that a finding names, the flagged ones first; or else the most distant."""
    named = {name for finding in check.findings for name in finding.samples}
    frame = check.table.assign(flagged=check.table["flags"] != "", named=check.table.index.isin(named))
    frame = frame.sort_values(["flagged", "named", "distance_ratio"], ascending=False, kind="stable")
    frame = frame.head(max(len(named), 5))
    frame["mixed_with"] += frame["mixture_fraction"].map(" ({:.0%})".format).where(frame["mixture"], "")
    columns: dict[str, Column] = {
        "flags": ("Flags", lambda flags: Cell(flags.replace("_", " "), severity="warning") if flags else Cell("none")),
        "distance_ratio": ("Distance ÷ peers'", number),
        **({"extreme_share": ("Extreme genes", percent)} if frame["extreme_share"].notna().any() else {}),
        "nearest": ("Nearest sample", str),
        **({"resembles": ("Resembles", str)} if frame["possible_swap"].any() else {}),
        **({"mixed_with": ("Mixed with", str)} if frame["mixture"].any() else {}),
        "marker_sex": ("Sex by markers", str),
        "library": ("Library", str),
        "library_size": ("Reads", whole),
    }
    title = "Samples in a finding, then the most distant" if named else "The most distant samples"
    return table(title, frame, "Sample", columns, shows=shows)


def _boxes(analysis: Analysis, data: PageData, colour: int | None) -> Figure | None:
    adata = analysis.adata
    if tiles.is_lazy(adata.X) or adata.n_obs > _RLE_SAMPLES:
        return None
    some = tiles.dense(matrix(adata)[:, :: max(adata.n_vars // _RLE_GENES, 1)])
    title = "Relative log expression"
    if some.shape[1] < adata.n_vars:
        title += f", in {some.shape[1]:,} evenly spaced genes"
    quantiles = [packed(level) for level in rle_quantiles(some).T]
    return figure(title, "boxes", wide=True, quantiles=quantiles, colour=colour, label="Difference from median")
