"""The example studies, as AnnData."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.datasets.provenance import manifest
from expr_pca.messages import InputError
from expr_pca.study.slots import set_record


def bladder() -> AnnData:
    """Bladder cancer microarrays with a batch effect: 57 samples × 2,000 random probes, on the log2 scale.

    Returns
    -------
    AnnData with the categorical columns `cancer`, `batch` and `outcome` in `obs`.
    """
    return _packaged("bladder")


def tissues(full: bool = False, *, path: str | os.PathLike[str] | None = None, download: bool = True) -> AnnData:
    """Microarrays of seven human tissues: 189 samples × 500 genes, on the log2 scale.

    Parameters
    ----------
    full
        All 22,215 probes instead, from a file (GPL-3) that is downloaded once, verified and cached. If it cannot be
        had, that is an error: the 500 genes never stand in for it.
    path
        A copy of that file, tissuesGeneExpression.rda, to use in place of the download.
    download
        False uses the cache only.

    Returns
    -------
    AnnData with the categorical column `tissue` in `obs`; with `full`, also the columns of the file's sample table.
    """
    if not full:
        if path is not None:
            raise InputError("path= names a copy of the full data. Give full=True with it.")
        return _packaged("tissues")
    from expr_pca.datasets.download import cached, verified
    from expr_pca.io import files, read

    facts = manifest("tissues_full")
    if path is None:
        file = cached(facts, download=download)
    elif (file := files.existing(path, "copy of the tissue data")).is_dir():
        raise InputError(f"{file} is a folder. Give the path of {facts['file']} itself.")
    else:
        verified(file, facts, f"Fetch it from {facts['url']}.")
    adata = read(file, select="e", genes="rows")
    adata.obs["tissue"] = adata.obs["tissue"].astype("category")
    return adata


def _packaged(name: str) -> AnnData:
    facts = manifest(name)
    with np.load(Path(__file__).parent / "data" / facts["file"]) as stored:
        obs = pd.DataFrame(stored["obs"], index=stored["samples"], columns=stored["columns"]).astype("category")
        adata = AnnData(stored["x"], obs=obs, var=pd.DataFrame(index=stored["genes"]))
    set_record(adata, "read", {"inputs": [{"path": facts["file"], "sha256": facts["sha256"]}]})
    return adata
