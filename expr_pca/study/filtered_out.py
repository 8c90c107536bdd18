"""What the technical measures need of the genes that normalising drops."""

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core import blocks
from expr_pca.core.types import Floats, Mask, Matrix
from expr_pca.study.identity import identify
from expr_pca.study.tissues import ALL_MARKERS

#: obsm: the dropped genes' `total`, how many of them are `detected`, and the value of each tissue marker among them.
FILTERED_OUT = "filtered_out"


def keep_tally(adata: AnnData, x: Matrix, keep: Mask) -> None:
    """Call it before the genes go. A tissue that strays into a few samples shows only in genes that are dropped."""
    if blocks.is_lazy(x):  # it would take another pass over the file
        return
    dropped = (~keep).astype(np.float64)

    def sums(tile: blocks.Tile) -> tuple[Floats, Floats]:
        values = np.fmax(tile.values, 0)
        return values @ dropped[tile.cols], np.sign(values) @ dropped[tile.cols]

    by_column = isinstance(x, np.ndarray) and x.flags.f_contiguous
    total, detected = blocks.total(sums, x, split="genes") if by_column else blocks.per_sample(sums, x)
    found = pd.DataFrame({"total": total, "detected": detected}, adata.obs_names)
    if (identity := identify(pd.DataFrame(adata.var))) is not None:
        symbols = identity.human
        markers = np.flatnonzero(symbols.isin(ALL_MARKERS).to_numpy() & ~keep)
        values = pd.DataFrame(blocks.dense(blocks.take_genes(x, markers)).T, symbols.array[markers], adata.obs_names)
        found = pd.concat([found, values.groupby(level=0).sum().T], axis=1)
    # Genes that an earlier filter dropped still count.
    adata.obsm[FILTERED_OUT] = found.add(tally(adata), fill_value=0) if FILTERED_OUT in adata.obsm else found


def tally(adata: AnnData) -> pd.DataFrame:
    """With totals of 0 if no gene was dropped."""
    if FILTERED_OUT in adata.obsm:
        return pd.DataFrame(adata.obsm[FILTERED_OUT])
    return pd.DataFrame(0.0, adata.obs_names, ["total", "detected"])
