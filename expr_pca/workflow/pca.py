"""`ep.pca`: from a file to principal components."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import pandas as pd
from anndata import AnnData

from expr_pca import get, io, tl
from expr_pca.core.blocks import is_lazy
from expr_pca.study.sharing import sharing
from expr_pca.workflow.folder import EarlierRun, write_tables
from expr_pca.workflow.options import ComponentNumber, InputOptions, PcaOptions
from expr_pca.workflow.source import Source
from expr_pca.workflow.text import describe_pca


@dataclass(frozen=True, eq=False, repr=False)
class PcaResult:
    #: The normalised data, with its PCA.
    adata: AnnData
    #: By file name.
    tables: dict[str, pd.DataFrame]

    def write(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the tables and, unless the matrix is lazy, results.h5ad, all or none. Returns their paths."""
        folder, names = Path(folder).expanduser(), list(self.tables)
        with io.staged(folder, inputs=io.input_paths(self.adata)) as draft:
            write_tables(self.tables, draft)
            if not is_lazy(self.adata.X):
                io.write_h5ad(self.adata, draft / "results.h5ad")
                names.append("results.h5ad")
        EarlierRun.of(folder).warn_of_stale(names)
        return [folder / name for name in names]

    def __repr__(self) -> str:
        return describe_pca(self.adata)


def pca(
    source: Any,
    samples: Any = None,
    *,
    n_comps: ComponentNumber = None,
    scale: bool = False,
    n_top_genes: int | None = None,
    **inputs: Unpack[InputOptions],
) -> PcaResult:
    """Read and normalise a study, and find its principal components. The parameters are those of `ep.qc`."""
    given = Source(source, samples, inputs)
    adata = given.normalize(given.read())
    with sharing(adata):
        PcaOptions(n_comps, scale, n_top_genes).run(adata)
        tables = {
            "pc_scores.tsv": get.scores(adata),
            "pc_variance.tsv": get.variance(adata),
            "pc_loadings.tsv": get.loadings(adata),
            "pc_scaled_loadings.tsv": get.scaled_loadings(adata),
        }
        if len(adata.obs.columns):
            tables["pc_association.tsv"] = tl.pc_association(adata)
    return PcaResult(adata, tables)
