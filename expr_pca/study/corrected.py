"""Which matrices are batch-corrected, and how they were made.

An origin is plain data: `method` (a key of `METHODS`), the columns in `batch`, `keep` and `covariates`, the `source`
layer (None for X), and the method's options. `numeric_batch` lists the batch columns that hold numbers.
"""

from typing import Any, TypeAlias

import numpy as np
from anndata import AnnData

from expr_pca.core.blocks import dense, is_lazy
from expr_pca.core.linear.formula import quote
from expr_pca.core.types import Matrix
from expr_pca.messages import listing
from expr_pca.study import slots

Origin: TypeAlias = dict[str, Any]

METHODS = {
    "linear": "linear batch correction",
    "combat": "ComBat",
    "combat-seq": "ComBat-seq",
    "remove-pcs": "removal of principal components",
}
#: var: the genes that a layer's correction left alone.
UNADJUSTED = "{}_unadjusted"
_RECORD = "corrections"


def origin(adata: AnnData, layer: str | None = None) -> Origin | None:
    """How a layer (None or "X" for the main matrix) was corrected, or None if it was not.

    A copy of a corrected layer, as in ``adata.X = adata.layers["corrected"]``, has that layer's origin.
    """
    name = layer or "X"
    recorded = slots.record(adata, _RECORD) or {}
    x = _held(adata, name)
    if x is None:
        return None
    if name in recorded:
        return recorded[name]
    if name == slots.COUNTS and "X" in recorded:  # X is made from these counts
        return recorded["X"]
    return next((made for other, made in recorded.items() if _is_copy(adata, x, other)), None)


def set_origin(adata: AnnData, layer: str | None, made: Origin | None) -> None:
    """Record how a layer (None or "X" for the main matrix) was corrected; None marks it as uncorrected."""
    recorded = {**(slots.record(adata, _RECORD) or {}), layer or "X": made}
    slots.set_record(adata, _RECORD, {name: value for name, value in recorded.items() if value is not None} or None)


def describe(made: Origin) -> str:
    """For messages, after "corrected by": "ComBat for 'lane', protecting 'group'"."""
    removed = listing([*made.get("batch", []), *made.get("covariates", [])])
    protected = f", protecting {listing(made['keep'])}" if made.get("keep") else ""
    return f"{METHODS.get(made['method'], made['method'])} for {removed}{protected}"


def one_step_formula(made: Origin) -> str:
    """The model of the uncorrected data that allows for what the correction removed."""
    numeric = made.get("numeric_batch", [])
    batch = [f"factor({quote(name)})" if name in numeric else quote(name) for name in made.get("batch", [])]
    keep = [quote(name) for name in made.get("keep", [])] or ["<phenotype>"]
    return "~ " + " + ".join([*keep, *batch, *(quote(name) for name in made.get("covariates", []))])


def _held(adata: AnnData, name: str) -> Matrix | None:
    return adata.X if name == "X" else adata.layers.get(name)


def _is_copy(adata: AnnData, x: Matrix, layer: str) -> bool:
    """Whether x is a copy of a corrected layer, even in single precision, judged from some genes that were adjusted."""
    other = _held(adata, layer)
    if other is None or is_lazy(x) != is_lazy(other):
        return False
    if is_lazy(x):
        return bool(x.name == other.name)
    left = adata.var.get(UNADJUSTED.format(layer))
    genes = np.arange(adata.n_vars) if left is None else np.flatnonzero(~left.to_numpy(dtype=bool))
    genes = genes[:: max(len(genes) // 50, 1)]
    return len(genes) > 0 and np.allclose(dense(x[:, genes]), dense(other[:, genes]), rtol=1e-6, atol=0, equal_nan=True)
