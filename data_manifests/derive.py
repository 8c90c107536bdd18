"""Rebuild the example data in expr_pca/datasets/data, and the shapes and checksums in its manifests.

Needs R with Debian's r-cran-dslabs and r-bioc-bladderbatch. Run `python data_manifests/derive.py`.
"""

import hashlib
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

MANIFESTS = Path(__file__).parent
DATA = MANIFESTS.parent / "expr_pca" / "datasets" / "data"

# Each makes `x` (genes × samples) and `obs`.
SOURCES = {
    "tissues": """
        x <- t(dslabs::tissue_gene_expression$x)
        obs <- data.frame(tissue = dslabs::tissue_gene_expression$y, row.names = colnames(x))
    """,
    "bladder": """
        suppressMessages(library(bladderbatch)); data(bladderdata); set.seed(1)
        x <- exprs(bladderEset)[sort(sample(nrow(bladderEset), 2000)), ]
        obs <- pData(bladderEset)[c("cancer", "batch", "outcome")]
    """,
}
EXPORT = 'writeBin(as.vector(x), "x"); writeLines(rownames(x), "genes"); write.csv(obs, "obs")'


def derive(name: str) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        subprocess.run(["Rscript", "-"], input=SOURCES[name] + EXPORT + "\n", text=True, cwd=folder, check=True)
        obs = pd.read_csv(folder / "obs", index_col=0, dtype=str)
        genes = (folder / "genes").read_text().split()
        x = np.fromfile(folder / "x").reshape(len(obs), len(genes))
    path = DATA / f"{name}.npz"
    text = {"genes": genes, "samples": obs.index, "columns": obs.columns, "obs": obs}
    np.savez_compressed(path, x=x, **{key: np.array(value, dtype=str) for key, value in text.items()})
    manifest = MANIFESTS / f"{name}.json"
    facts = {"sha256": hashlib.sha256(path.read_bytes()).hexdigest(), "n_samples": len(obs), "n_genes": len(genes)}
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | facts, indent=2) + "\n")


if __name__ == "__main__":
    for dataset in SOURCES:
        derive(dataset)
