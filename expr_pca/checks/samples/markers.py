"""The sex markers among a study's genes, and what they say of its samples."""

import math
import re

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core import blocks
from expr_pca.core.samples.sex import MARKERS, SexCalls, call_sex
from expr_pca.core.types import Mask
from expr_pca.study.matrix import expression
from expr_pca.study.units import Unit, unit

_SYMBOL_OF = {alias.upper(): symbol for symbol, ids in MARKERS.items() for alias in (symbol, *ids.split())}
#: Ensembl ids may end in a version, and ids may be joined as 'XIST|7503'.
_ALIAS = re.compile(rf"\0({'|'.join(_SYMBOL_OF)})(?=[.|\0])")
_ID_COLUMNS = r"symbol|name|description|^gene|ensembl|entrez"
#: Values of unknown base are nearly always log2. Z-scores and proportions have no such factor.
_TO_LOG2 = {Unit.LOG2: 1.0, Unit.UNKNOWN: 1.0, Unit.LN: math.log2(math.e), Unit.LOG10: math.log2(10)}


def sex_markers(adata: AnnData) -> dict[int, str]:
    """The symbol of each marker by its position, from the gene ids or a column of `var` that holds other ids."""
    var: pd.DataFrame = adata.var
    columns = var.loc[:, var.columns.astype(str).str.contains(_ID_COLUMNS, case=False)]
    sources = [ids for _, ids in columns.items() if not pd.api.types.is_numeric_dtype(ids)]
    if not (adata.var_names[-1:] == str(adata.n_vars - 1)).all():  # row numbers are not Entrez ids
        sources.insert(0, adata.var_names)
    found: dict[int, str] = {}
    for ids in sources:
        text = "\0" + "\0".join(map(str, ids.tolist())).upper() + "\0"  # one search is far quicker than a loop
        found |= {text.count("\0", 0, match.start()): _SYMBOL_OF[match[1]] for match in _ALIAS.finditer(text)}
    return dict(sorted(found.items()))


def on_y(markers: dict[int, str]) -> Mask:
    return np.array([symbol != "XIST" for symbol in markers.values()], bool)


def to_log2(adata: AnnData) -> float | None:
    """The factor that brings the values to log2; None if they are no logarithms."""
    return _TO_LOG2.get(unit(adata))


def sex_names(calls: SexCalls) -> np.ndarray:
    return np.select([calls.male, calls.female], ["male", "female"], "")


def inferred_sex(adata: AnnData, layer: str | None = None) -> pd.Series | None:
    """By sample: "male", "female", or "" if between or mixed. None unless the markers form two clear groups."""
    if not (markers := sex_markers(adata)):
        return None
    values = blocks.dense(expression(adata, layer)[:, list(markers)]) * (to_log2(adata) or 1)
    calls = call_sex(values, on_y(markers), np.ones(adata.n_obs, bool))
    return None if calls is None else pd.Series(sex_names(calls), index=adata.obs_names, name="marker_sex")
