"""Time and peak memory of the commands on a matrix that is read a block at a time.

`python -m benchmarks.validation.scale [SAMPLES ...]` writes SAMPLES × 20,000 float32 values (4 GB for 50,000) to the
temporary folder, and needs twice that free.
"""

import json
import sys
import tempfile
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd

from benchmarks.harness import Timer

GENES, STEP, BATCHES, FACTORS = 20_000, 1_000, 10, 30


def write_compendium(path, n):
    """Five tissues, ten batches, 30 further factors and noise."""
    rng = np.random.default_rng(0)
    tissue, batch = rng.integers(5, size=n), rng.integers(BATCHES, size=n)
    obs = pd.DataFrame({"tissue": tissue, "batch": batch}, index=[f"s{i}" for i in range(n)]).map("L{}".format)
    ad.AnnData(obs=obs, var=pd.DataFrame(index=[f"g{i}" for i in range(GENES)])).write_h5ad(path)
    scores = np.hstack([np.eye(5)[tissue], 0.4 * np.eye(BATCHES)[batch], rng.normal(size=(n, FACTORS))])
    scores[:, -FACTORS:] *= 0.3 / np.arange(1, FACTORS + 1) ** 0.7
    patterns, mean = rng.normal(size=(scores.shape[1], GENES)), rng.normal(8, 1.5, GENES)
    with h5py.File(path, "a") as file:
        x = file.create_dataset("X", (n, GENES), "float32")
        x.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
        for start in range(0, n, STEP):
            block = scores[start : start + STEP] @ patterns + mean
            x[start : start + STEP] = block + 0.5 * rng.standard_normal(block.shape, dtype=np.float32)


def main(sizes):
    print("| samples | command | seconds | peak MB |\n|---|---|---|---|")
    for n in sizes:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_compendium(folder / "x.h5ad", n)
            for command, options in {"pca": [], "qc": ["--phenotype", "tissue", "--batch", "batch"]}.items():
                timer = Timer()
                words = [command, folder / "x.h5ad", "--lazy", *options, "-o", folder / command]
                timer.command(sys.executable, "-m", "expr_pca", *words)
                print(f"| {n:,} | `expr-pca {command}` | {timer.seconds:.0f} | {timer.peak / 1e6:,.0f} |", flush=True)
            print(json.loads((folder / "qc/summary.json").read_text())["verdict"], file=sys.stderr)


if __name__ == "__main__":
    main([int(n) for n in sys.argv[1:]] or [5_000, 50_000])
