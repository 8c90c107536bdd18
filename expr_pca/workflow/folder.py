"""A folder of results."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from expr_pca import io
from expr_pca.messages import StudyWarning, listing

SUMMARY = "summary.json"
#: The files that one run may write and the next not.
_NOT_ALWAYS = (
    *("report.html", SUMMARY, "sample_checks.tsv", "pc_association.tsv", "results.h5ad"),
    *("pc_variance.tsv", "pc_loadings.tsv", "pc_scaled_loadings.tsv"),
)


def write_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    for name, table in tables.items():
        io.write_table(table, folder / name, index=not isinstance(table.index, pd.RangeIndex))


def finished(folder: Path, names: list[str]) -> list[Path]:
    """The paths written. Another run's loadings or report would pass for these scores' own, so they are named."""
    if left := [name for name in _NOT_ALWAYS if name not in names and (folder / name).exists()]:
        message = f"{folder} also holds {listing(left)} from an earlier run, which may not match these results."
        warnings.warn(message, StudyWarning, stacklevel=4)
    return [folder / name for name in names]
