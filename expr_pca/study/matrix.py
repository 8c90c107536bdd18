"""The matrix that a step works on, checked."""

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.blocks import is_lazy
from expr_pca.core.types import Floats, Matrix
from expr_pca.core.values import plainly_unlogged
from expr_pca.messages import InputError, listing
from expr_pca.study import slots


def check_anndata(adata: object) -> None:
    if not isinstance(adata, AnnData):
        raise InputError(f"Expected an AnnData, not a {type(adata).__name__}. ep.read makes one from a file or table.")


def matrix(adata: AnnData, layer: str | None = None) -> Matrix:
    """X or a layer (samples × genes), whatever its values are."""
    check_anndata(adata)
    if layer is not None and not (isinstance(layer, str) and layer in adata.layers):
        known = listing(name for name in adata.layers if name is not None)
        raise InputError(f"There is no layer {layer!r}. The layers are: {known or 'none'}.")
    if adata.isbacked:
        raise InputError("This AnnData is backed by a file. Open it with ep.read, which loads large files lazily.")
    x: Matrix = adata.X if layer is None else adata.layers[layer]
    if x is None or 0 in adata.shape:
        raise InputError(f"The data holds no values ({adata.n_obs} samples, {adata.n_vars} genes).")
    if x.dtype.kind not in "fiub":
        raise InputError(f"The matrix holds {x.dtype} values, not numbers. ep.read converts it or names the bad cell.")
    if isinstance(x, np.ma.MaskedArray):
        raise InputError("The matrix is a masked array. Mark its missing values as NaN instead: X.filled(np.nan).")
    return x


def expression(adata: AnnData, layer: str | None = None) -> Matrix:
    """X or a layer, refused if it is plainly not on a log scale."""
    x = matrix(adata, layer)
    normalised = slots.record(adata, "normalize") or {}
    vouched_for = normalised.get("as_given") and layer != slots.COUNTS
    if not vouched_for and (kind := plainly_unlogged(x, however_small=not normalised)):
        source, call = ("The matrix", "adata") if layer is None else (f"Layer {layer!r}", f"adata, layer={layer!r}")
        raise InputError(
            f"{source} holds {kind}, and this step needs log-scale values. Run ep.pp.normalize({call}) first; "
            'to use the values as they are, give it values="log".'
        )
    return x


def in_memory(x: Matrix, step: str) -> Matrix:
    """Refuse a lazy matrix, for a step that cannot work a block at a time."""
    if is_lazy(x):
        raise InputError(
            f"{step} needs the matrix in memory, and this one ({x.shape[0]:,} samples × {x.shape[1]:,} genes) was "
            "opened lazily. Take a subset, or load it with ep.read(..., lazy=False)."
        )
    return x


def looks_transposed(n_obs: int, n_vars: int) -> bool:
    return n_obs >= 1000 and n_obs >= 10 * n_vars


def check_orientation(adata: AnnData) -> None:
    """Stop if the genes seem to be in `obs`, unless ep.read has settled the matter."""
    check_anndata(adata)
    if looks_transposed(*adata.shape) and slots.record(adata, "read") is None:
        raise InputError(
            f"With {adata.n_obs:,} obs and {adata.n_vars:,} var, this AnnData looks like genes × samples. Say which it "
            'is: ep.read(adata, genes="rows") if the genes are in obs, or genes="columns" if they are in var.'
        )


def library_sizes(adata: AnnData) -> Floats | None:
    """Each sample's effective library size (reads × TMM factor), if X was made from counts."""
    if (slots.record(adata, "normalize") or {}).get("values") != "counts" or slots.LIBRARY not in adata.obsm:
        return None
    library = pd.DataFrame(adata.obsm[slots.LIBRARY])
    return (library["size"] * library["norm_factor"]).to_numpy(dtype=float)
