"""summary.json: a QC run as plain data, for pipelines."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from expr_pca import __version__, io
from expr_pca.checks.analysis import Analysis
from expr_pca.study import slots


def summarise(analysis: Analysis) -> dict[str, Any]:
    summary = {
        "format": slots.FORMAT,
        "version": __version__,
        "n_samples": analysis.adata.n_obs,
        "n_genes": analysis.adata.n_vars,
        "values": analysis.values,
        "columns": asdict(analysis.roles),
        "seed": analysis.seed,
        "variance_ratio": analysis.variance_ratio,
        "verdict": analysis.verdict.message,
        "severity": analysis.severity,
        "batches": {},
        **{key: entry for check in analysis.checks for key, entry in check.summary().items()},
        "findings": [vars(finding) for finding in analysis.findings],
        "notes": analysis.notes,
        "skipped": analysis.skipped,
        "inputs": io.checksums(analysis.adata),
    }
    return _plain(summary)


def _plain(value: Any) -> Any:
    """Strict JSON: NumPy's types become Python's, and a number that is not finite becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
