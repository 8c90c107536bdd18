"""The inputs: seeded simulated studies of any size and storage, and the full bladder data through R."""

import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

import expr_pca as ep


@dataclass(frozen=True)
class Shape:
    """One input. `storage` is C, F, float32 or sparse."""

    samples: int
    genes: int
    storage: str = "C"
    batches: int = 4
    missing: float = 0.0
    #: Numeric covariates x1, x2, ... for a wide design.
    covariates: int = 0

    def __str__(self):
        extras = [
            self.storage != "C" and {"F": "Fortran order"}.get(self.storage, self.storage),
            self.batches > 4 and f"{self.batches} batches",
            self.missing and f"{self.missing:.0%} missing",
            self.covariates and f"{self.covariates} covariates",
        ]
        return ", ".join([f"{self.samples:,} × {self.genes:,}", *filter(None, extras)])


USUAL = (Shape(189, 22_215), Shape(1_000, 20_000))
USUAL_COUNTS = (Shape(100, 20_000),)
#: Other sizes and storage, for `--wide`.
WIDE = (
    Shape(6, 500),
    Shape(24, 60_000, "F"),
    Shape(200, 12_000, "float32"),
    Shape(2_000, 10_000),
    Shape(100, 450_000),
)
WIDE_COUNTS = (Shape(6, 500), Shape(24, 60_000, "F"), Shape(200, 12_000, "sparse"))


class Study:
    """A simulated study with a phenotype, batches, subjects and correlated genes.

    `obs` has `group` (a, b), `batch` (b00, b01, ...), `subject` (pairs within a group), `age` and x1, x2, ...
    """

    def __init__(self, shape, counts=False, seed=0):
        self.shape, self.counts = shape, counts
        rng = np.random.default_rng(seed)
        n, genes = shape.samples, shape.genes
        index = np.arange(n)
        group, batch = index % 2, index * min(shape.batches, n // 3) // n
        subject = index // 4 * 2 + group
        self.obs = pd.DataFrame(
            {
                "group": np.array(["a", "b"])[group],
                "batch": [f"b{b:02}" for b in batch],
                "subject": [f"p{s:04}" for s in subject],
                "age": rng.uniform(20, 80, n).round(1),
                **{f"x{i + 1}": rng.normal(size=n) for i in range(shape.covariates)},
            },
            index=[f"s{i}" for i in index],
        )
        self.genes = pd.Index([f"g{i}" for i in range(genes)])
        x = rng.standard_normal((n, genes))
        x += 0.5 * rng.standard_normal((subject.max() + 1, genes))[subject]
        x *= 0.3 * np.sqrt(6 / rng.chisquare(6, genes))
        x += rng.standard_normal((n, 20)) * (0.3 / np.arange(1, 21) ** 0.7) @ rng.standard_normal((20, genes))
        x += np.outer(group, rng.standard_normal(genes) * (rng.random(genes) < 0.2))
        x += 0.3 * rng.standard_normal((batch.max() + 1, genes))[batch]
        if counts:
            depth = rng.uniform(0.5, 2, (n, 1))
            x = rng.poisson(depth * np.exp2(np.minimum(x + rng.normal(6, 3, genes), 22)))
        else:
            x += rng.normal(8, 1.5, genes)
            if shape.missing:
                x[rng.random(x.shape) < shape.missing] = np.nan
        #: Samples × genes, in C order.
        self.x = x.astype(np.float32) if shape.storage == "float32" else x
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self._scratch.name)

    def adata(self):
        """A fresh AnnData, stored as the shape says."""
        x = self.x.copy(order="F" if self.shape.storage == "F" else "C")
        x = sparse.csr_matrix(x) if self.shape.storage == "sparse" else x
        return ad.AnnData(x, obs=self.obs.copy(), var=pd.DataFrame(index=self.genes))

    def frame(self):
        """A fresh genes × samples DataFrame, as the Python ports of R's packages take."""
        return pd.DataFrame(self.x.T.copy(), index=self.genes, columns=self.obs.index)

    @cached_property
    def sheet(self):
        self.obs.to_csv(self.folder / "samples.csv", index_label="sample")
        return self.folder / "samples.csv"

    @cached_property
    def tsv(self):
        ep.io.write_table(self.frame().round(6).rename_axis("gene"), self.folder / "matrix.tsv")
        return self.folder / "matrix.tsv"

    @cached_property
    def r_code(self):
        """R code that loads `x` (genes × samples) and `obs` (text as factors), and names the study's `folder`."""
        self.x.astype(np.float64).tofile(self.folder / "x.bin")
        n, genes = self.x.shape
        return f"""
            folder <- "{self.folder.as_posix()}"
            obs <- read.csv("{self.sheet.as_posix()}", row.names = 1, stringsAsFactors = TRUE)
            x <- matrix(readBin(file.path(folder, "x.bin"), "double", {n * genes}), {genes}, {n},
                        dimnames = list(paste0("g", 0:{genes - 1}), rownames(obs)))
            x[is.na(x)] <- NA
        """


def run_r(code):
    """Run R code and return what it printed."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "script.R"
        script.write_text(code)
        done = subprocess.run(["Rscript", script], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"R failed: {done.stderr[-600:]}")
    return done.stdout


def bladder_full():
    """All 22,283 probes of R's bladderbatch package, with `cancer`, `batch` and `outcome` in obs."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_r(f"""
            suppressMessages(library(bladderbatch)); data(bladderdata); setwd("{folder.as_posix()}")
            writeBin(as.vector(exprs(bladderEset)), "x.bin"); writeLines(featureNames(bladderEset), "genes.txt")
            write.csv(pData(bladderEset)[c("cancer", "batch", "outcome")], "obs.csv")
        """)
        obs = pd.read_csv(folder / "obs.csv", index_col=0, dtype=str).astype("category")
        var = pd.DataFrame(index=(folder / "genes.txt").read_text().split())
        return ad.AnnData(np.fromfile(folder / "x.bin").reshape(len(obs), -1), obs=obs, var=var)
