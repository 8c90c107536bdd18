"""summary.json: a QC run as plain data, for pipelines."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from expr_pca import __version__, io
from expr_pca.checks.analysis import Analysis
from expr_pca.models.top_genes import overview
from expr_pca.study import slots
from expr_pca.study.units import unit

_FINDING_FIELDS = ("kind", "severity", "message", "next_step", "how", "samples", "evidence")


def summarise(analysis: Analysis) -> dict[str, Any]:
    summary = {
        "format": slots.FORMAT,
        "version": __version__,
        "n_samples": analysis.adata.n_obs,
        "n_genes": analysis.adata.n_vars,
        "values": analysis.values,
        "unit": str(unit(analysis.adata)),
        "columns": asdict(analysis.roles),
        "seed": analysis.seed,
        "variance_ratio": analysis.variance_ratio,
        "verdict": analysis.verdict.message,
        "answers": {answer.question.lower(): answer.text for answer in analysis.answers},
        "severity": analysis.severity,
        "batches": {},
        **{key: entry for check in analysis.checks for key, entry in check.summary().items()},
        "comparisons": overview(analysis.top).astype(object).replace({pd.NA: None}).to_dict("index"),
        "findings": [{key: getattr(f, key) for key in _FINDING_FIELDS} for f in analysis.findings],
        "notes": analysis.notes,
        "skipped": analysis.skipped,
        "inputs": io.checksums(analysis.adata),
    }
    return json_values(summary)


def json_values(value: Any) -> Any:
    """Strict JSON: NumPy's types become Python's, and a number that is not finite becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): json_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_values(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
