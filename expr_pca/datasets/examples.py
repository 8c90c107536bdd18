"""The example studies, as AnnData."""

from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.datasets.provenance import manifest
from expr_pca.study.slots import set_record


def bladder() -> AnnData:
    """Bladder cancer microarrays with a batch effect: 57 samples × 2,000 random probes, on the log2 scale.

    Returns
    -------
    AnnData with the categorical columns `cancer`, `batch` and `outcome` in `obs`.
    """
    return _packaged("bladder")


def tissues() -> AnnData:
    """Microarrays of seven human tissues: 189 samples × 500 genes, on the log2 scale."""
    return _packaged("tissues")


def _packaged(name: str) -> AnnData:
    facts = manifest(name)
    with np.load(Path(__file__).parent / "data" / facts["file"]) as stored:
        obs = pd.DataFrame(stored["obs"], index=stored["samples"], columns=stored["columns"]).astype("category")
        adata = AnnData(stored["x"], obs=obs, var=pd.DataFrame(index=stored["genes"]))
    set_record(adata, "read", {"inputs": [{"path": facts["file"], "sha256": facts["sha256"]}]})
    return adata
