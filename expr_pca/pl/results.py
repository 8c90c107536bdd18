"""How to read a top table, for its plots and for the report. Nothing here loads matplotlib."""

import numpy as np
import pandas as pd

from expr_pca.core.types import Floats, Ints

#: P-values that underflow are drawn at this.
SMALLEST_P = 1e-305
_BINS = 20


def p_columns(table: pd.DataFrame) -> tuple[str, str]:
    """The columns of raw and adjusted p-values that can be trusted: against a component, the calibrated ones."""
    return ("P.calibrated", "adj.P.calibrated") if "P.calibrated" in table.columns else ("P.Value", "adj.P.Val")


def log10_p(p: pd.Series) -> Floats:
    return np.log10(np.maximum(p.to_numpy(dtype=float), SMALLEST_P))


def p_counts(p: pd.Series) -> Ints:
    """How many p-values fall in each of 20 equal bins."""
    return np.histogram(p.dropna(), bins=_BINS, range=(0, 1))[0]
