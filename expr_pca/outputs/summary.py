"""summary.json: a QC run as plain data, for pipelines."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from expr_pca import __version__, io
from expr_pca.study import slots
from expr_pca.workflow.analysis import Analysis
from expr_pca.workflow.provenance import in_words

_BATCH_FIELDS = ("status", "severity", "p_value", "adj_p_value", "variance_share", "variance_inflation", "method")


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
        "batches": {
            name: {field: getattr(test, field) for field in _BATCH_FIELDS} for name, test in analysis.batches.items()
        },
        "findings": [vars(finding) for finding in analysis.findings],
        "notes": analysis.notes,
        "skipped": in_words(analysis.skipped),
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
