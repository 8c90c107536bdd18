"""How to read a top table, for its plots and for the report. Nothing here loads matplotlib."""

import numpy as np
import pandas as pd

from expr_pca.core.types import Floats, Ints
from expr_pca.study.units import Unit

#: P-values that underflow are drawn at this.
SMALLEST_P = 1e-305
_BINS = 20


def p_columns(table: pd.DataFrame) -> tuple[str, str]:
    """The columns of raw and adjusted p-values that can be trusted: against a component, the calibrated ones."""
    return ("P.calibrated", "adj.P.calibrated") if "P.calibrated" in table.columns else ("P.Value", "adj.P.Val")


def expression_label(table: pd.DataFrame) -> str:
    return _unit(table).expression


def effect_label(table: pd.DataFrame) -> str:
    """What the table's `logFC` is."""
    return "Slope on the component" if "P.calibrated" in table.columns else _unit(table).effect


def direction_label(table: pd.DataFrame) -> str | None:
    """Which way round the fold changes are, if they are of one level against another."""
    way = table.attrs.get("direction")
    return f"{way['column']}: {way['level']} against {way['baseline']}" if way and way["level"] is not None else None


def _unit(table: pd.DataFrame) -> Unit:
    return Unit(table.attrs.get("unit", Unit.UNKNOWN))


def log10_p(p: pd.Series) -> Floats:
    return np.log10(np.maximum(p.to_numpy(dtype=float), SMALLEST_P))


def p_counts(p: pd.Series) -> Ints:
    """How many p-values fall in each of 20 equal bins."""
    return np.histogram(p.dropna(), bins=_BINS, range=(0, 1))[0]
