"""Small studies for the tests of batch diagnosis."""

import json
from pathlib import Path

import numpy as np

import expr_pca as ep
from benchmarks.validation.batch import cells, study

#: R's figures for `bladder()`.
R = json.loads((Path(__file__).parents[1] / "fixtures/batch/bladder.json").read_text())


def bladder(incomplete=False):
    adata = ep.datasets.bladder()[:, :150].copy()
    if incomplete:
        samples, genes = np.indices(adata.shape) + 1
        adata.X[(genes * 7 + samples * 3) % 11 < 2] = np.nan
    return adata


def simulated(*counts, seed=0, **effects):
    """counts[i][j] samples of group i in batch j; `effects` gives the size of each column's."""
    return study(np.random.default_rng(seed), cells(*counts), **effects)


def with_effects(obs, seed=0, **effects):
    return study(np.random.default_rng(seed), obs, **effects)


def kinds(*results):
    return [finding.kind for result in results for finding in result.findings]
