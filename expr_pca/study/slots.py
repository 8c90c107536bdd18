"""Where things are kept in an AnnData, and the records of what was done to it."""

import json
from typing import Any

from anndata import AnnData

from expr_pca.messages import InputError, log

#: The version of results.h5ad and summary.json.
FORMAT = 1

UNS = "expr_pca"
COUNTS = "counts"  # layers: the counts that X was made from
LIBRARY = "library"  # obsm: a DataFrame of `size` and `norm_factor`, for counts
PCA = "pca"  # uns
SCORES = "X_pca"  # obsm
LOADINGS = "PCs"  # varm: the unit vectors V


def record(adata: AnnData, step: str) -> Any:
    """What `set_record` stored for a step, or None."""
    stored = adata.uns.get(UNS, {})
    if stored.get("format", FORMAT) > FORMAT:
        raise InputError(f"This data was saved by a newer expr_pca (format {stored['format']}). Upgrade to open it.")
    return json.loads(stored[step]) if step in stored else None


def set_record(adata: AnnData, step: str, value: Any) -> None:
    """Store plain data about a step; None removes it.

    It is kept as JSON text, since .h5ad cannot hold lists of dicts, or users' column names as keys.
    """
    stored = {**adata.uns.get(UNS, {}), "format": FORMAT, step: json.dumps(value)}  # copies may share the old dict
    if value is None:
        del stored[step]
    adata.uns[UNS] = stored


def notes(adata: AnnData) -> list[str]:
    """Everything that was guessed or decided about the data, in order."""
    return record(adata, "notes") or []


def say(adata: AnnData, message: str) -> None:
    """Tell the user of a guess or a decision, once, and keep it for the report."""
    said = notes(adata)
    if message not in said:
        log.info("%s", message)
        if not adata.is_view:  # writing to a view would copy its matrix
            set_record(adata, "notes", [*said, message])
