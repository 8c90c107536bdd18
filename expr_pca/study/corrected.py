"""Which matrices are batch-corrected, and how they were made.

An origin is plain data: `method` (a key of `METHODS`), the columns in `batch`, `keep` and `covariates`, the `source`
layer (None for X), and the method's options. `numeric_batch` lists the factors that hold numbers.
"""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.blocks import dense, is_lazy
from expr_pca.core.types import Floats, Ints, Matrix
from expr_pca.formula.parsing import quote
from expr_pca.messages import listing
from expr_pca.study import slots

type Origin = dict[str, Any]

METHODS = {
    "linear": "linear batch correction",
    "combat": "ComBat",
    "combat-seq": "ComBat-seq",
    "remove-pcs": "removal of principal components",
    "ruv": "RUV",
    "unrecorded": "a method that was not recorded",
}
#: var: the genes that a layer's correction left alone.
UNADJUSTED = "{}_unadjusted"
_RECORD, _MARKS = "corrections", "corrected_cells"
#: A layer of the default name is corrected even if its record is lost, as it is by `anndata.concat`.
_BY_NAME = {"corrected": {"method": "unrecorded"}}
#: Values to remember of a corrected layer: enough for some to be left in a subset.
_CELLS = 200


def origin(adata: AnnData, layer: str | None = None) -> Origin | None:
    """How a layer (None or "X" for the main matrix) was corrected, or None if it was not.

    A copy of a corrected layer, as in ``adata.X = adata.layers["corrected"]``, has that layer's origin.
    """
    name = layer or "X"
    recorded = _BY_NAME | (slots.record(adata, _RECORD) or {})
    x = _held(adata, name)
    if x is None:
        return None
    if name in recorded:
        return recorded[name]
    if name == slots.COUNTS and recorded.get("X", {}).get("method") == "combat-seq":  # X is made from these counts
        return recorded["X"]
    return next((made for other, made in recorded.items() if _is_copy(adata, x, other)), None)


def set_origin(adata: AnnData, layer: str | None, made: Origin | None) -> None:
    """Record how a layer (None or "X" for the main matrix) was corrected; None marks it as uncorrected."""
    recorded = {**(slots.record(adata, _RECORD) or {}), layer or "X": made}
    slots.set_record(adata, _RECORD, {name: value for name, value in recorded.items() if value is not None} or None)


def mark(adata: AnnData, layer: str, source: Matrix) -> None:
    """Remember some values that a correction changed, by which a copy is known once the layer itself is gone."""
    values, cells = adata.layers[layer], None
    if not is_lazy(values):
        rows, cols = np.random.default_rng(0).integers(adata.shape, size=(_CELLS, 2)).T
        after = _cells(values, rows, cols)
        changed = np.abs(after - np.nan_to_num(_cells(source, rows, cols))) > 1e-3
        changed &= np.isfinite(after)
        cells = [
            adata.obs_names[rows[changed]].tolist(),
            adata.var_names[cols[changed]].tolist(),
            after[changed].tolist(),
        ]
    slots.set_record(adata, _MARKS, {**(slots.record(adata, _MARKS) or {}), layer: cells})


def describe(made: Origin) -> str:
    """For messages, after "corrected by": "ComBat for 'lane', protecting 'group'"."""
    removed = listing([*made.get("batch", []), *made.get("covariates", [])])
    protected = f", protecting {listing(made['keep'])}" if made.get("keep") else ""
    return f"{METHODS.get(made['method'], made['method'])}{removed and ' for '}{removed}{protected}"


def one_step_formula(made: Origin) -> str:
    """The model of the uncorrected data that allows for what the correction removed."""
    numeric = made.get("numeric_batch", [])

    def terms(role: str) -> list[str]:
        return [f"factor({quote(name)})" if name in numeric else quote(name) for name in made.get(role, [])]

    keep = [quote(name) for name in made.get("keep", [])] or ["<phenotype>"]
    unknown = ["<batch>"] if "batch" not in made else []
    return "~ " + " + ".join([*keep, *terms("batch"), *unknown, *terms("covariates")])


def holding_numbers(adata: AnnData, names: list[str]) -> list[str]:
    """The columns that a formula could take for a slope, at least once they are read from a table."""
    kinds = {
        str(name): getattr(dtype, "categories", pd.Index([], dtype)).dtype.kind
        for name, dtype in adata.obs.dtypes.items()
        if str(name) in names
    }
    return [name for name in names if kinds[name] in "iuf"]


def _held(adata: AnnData, name: str) -> Matrix | None:
    return adata.X if name == "X" else adata.layers.get(name)


def _is_copy(adata: AnnData, x: Matrix, layer: str) -> bool:
    """Whether x is a copy of a corrected layer, even in single precision, judged from some genes that were adjusted."""
    other = _held(adata, layer)
    if other is None:
        return not is_lazy(x) and _bears_marks(adata, x, layer)
    left = adata.var.get(UNADJUSTED.format(layer))
    genes = np.arange(adata.n_vars) if left is None else np.flatnonzero(~np.asarray(left, dtype=bool))
    for lazy in filter(is_lazy, (x, other)):  # read one chunk only
        genes, x, other = genes[genes < lazy.chunks[1][0]], x[: lazy.chunks[0][0]], other[: lazy.chunks[0][0]]
    genes = genes[:: max(len(genes) // 50, 1)]
    return len(genes) > 0 and np.allclose(dense(x[:, genes]), dense(other[:, genes]), rtol=1e-6, atol=0, equal_nan=True)


def _bears_marks(adata: AnnData, x: Matrix, layer: str) -> bool:
    if not (cells := (slots.record(adata, _MARKS) or {}).get(layer)):
        return False
    rows, cols = _positions(adata.obs_names, cells[0]), _positions(adata.var_names, cells[1])
    if not (left := (rows >= 0) & (cols >= 0)).any():
        return False
    same = np.isclose(_cells(x, rows[left], cols[left]), np.array(cells[2])[left], rtol=1e-6, atol=0)
    return bool(same.mean() > 0.5)


def _positions(index: pd.Index, names: list[str]) -> Ints:
    """Where each name first occurs; −1 if it does not."""
    first = np.flatnonzero(~index.duplicated())
    return np.append(first, -1)[index[first].get_indexer(pd.Index(names))]


def _cells(x: Matrix, rows: Ints, cols: Ints) -> Floats:
    return dense(x[rows, cols]).ravel()
