"""The gene sets that changed in a comparison."""

import pandas as pd

from expr_pca.messages import counted, joined
from expr_pca.report import formats
from expr_pca.report.parts import Column, Table, table
from expr_pca.study.gene_sets import set_title

_ROWS, _IN_SENTENCE = 15, 3
_REMARK = (
    "A set has changed if its genes moved more than the others (camera) and beyond the noise between samples (fry), "
    "both at 5% FDR."
)


def pathway_sentence(pathways: pd.DataFrame) -> str:
    """Of a table from `models.gene_sets.pathways`."""
    changed = pathways[pathways["Changed"]]
    if changed.empty:
        return f"None of {counted(len(pathways), 'gene set')} changed clearly."
    first = [f"{set_title(name)} ({way.lower()})" for name, way in changed["Direction"].head(_IN_SENTENCE).items()]
    lead = ", led by" if len(changed) > len(first) else ":"
    return f"{len(changed):,} of {counted(len(pathways), 'gene set')} changed{lead} {joined(first)}."


def pathway_table(pathways: pd.DataFrame) -> Table:
    """The sets that changed or, folded, those that came closest."""
    has_changed = bool(pathways["Changed"].any())
    shown = pathways[pathways["Changed"]] if has_changed else pathways.head(_IN_SENTENCE)
    columns: dict[str, Column] = {
        "NGenes": ("Genes", formats.whole),
        "Direction": ("Direction", str),
        "FDR": ("camera FDR", formats.p_value),
        "FDR.fry": ("fry FDR", formats.p_value),
        "Genes": ("Led by", str),
    }
    title = "Gene sets that changed" if has_changed else "No gene set changed clearly; the closest"
    return table(title, shown.rename(index=set_title), "Set", columns, _REMARK, limit=_ROWS, folded=not has_changed)
