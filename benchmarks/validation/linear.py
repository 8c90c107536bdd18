"""Linear models against limma at full size, and the calibration of genes against a component.

Run `python -m benchmarks.validation.linear [limma] [calibration]`. The count data are in $EXPR_PCA_TEST_DATA.
"""

import logging
import os
import sys
import tempfile
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import expr_pca as ep
from benchmarks.datasets import bladder_full, run_r
from benchmarks.validation.limma_cases import ARRAY_CASES, COUNT_CASES, differences, r_script


def studies():
    """Real matrices with their own group and batch; the batch is also the block. Ages and weights are drawn."""
    yield "bladder", bladder_full(), "cancer", "batch"
    if root := os.environ.get("EXPR_PCA_TEST_DATA"):
        law, pasilla = (Path(root) / "batch_datasets" / name for name in ("law_GSE63310", "pasilla"))
        yield "Law", ep.read(law / "counts.csv", law / "samples.csv"), "group", "lane"
        counts, sheet = pasilla / "pasilla_gene_counts.tsv", pasilla / "pasilla_sample_annotation.csv"
        yield "pasilla", ep.read(counts, sheet), "condition", "type"


def against_limma():
    rng = np.random.default_rng(0)
    for study, adata, group, batch in studies():
        ep.pp.normalize(adata, group=group)
        labels = adata.obs[[group, batch, batch]].astype(str).set_axis(["group", "batch", "subject"], axis=1)
        adata.obs = labels.assign(age=rng.uniform(20, 80, adata.n_obs).round(1))
        logged = ad.AnnData(adata.X, adata.obs, adata.var, layers={"w": rng.uniform(0.2, 3, adata.shape)})
        for data, cases in [(logged, ARRAY_CASES), *[(adata, COUNT_CASES)] * ("counts" in adata.layers)]:
            with tempfile.TemporaryDirectory() as folder:
                run_r(r_script(data, cases, Path(folder)))
                for name, case in cases.items():
                    gaps = differences(case.run(data), pd.read_csv(Path(folder) / f"{name}.csv"))
                    shown = gaps.filter(["t", "F", "P.Value", "B", "correlation"])
                    print(f"{study:8} {name:14}", "  ".join(f"{c} {gap:.0e}" for c, gap in shown.items()), flush=True)


def against_component(x, formula="~ PC1"):
    adata = ad.AnnData(x)
    ep.tl.pca(adata)
    return ep.tl.top_table(ep.tl.ebayes(ep.tl.lm_fit(adata, formula))).loc[adata.var_names]


def calibration():
    rng = np.random.default_rng(0)
    print("Share of null genes under 0.05: P.Value, P.calibrated")
    for n, genes, missing, runs in [(6, 500, 0, 100), (12, 2000, 0, 40), (60, 500, 0, 100), (60, 500, 0.2, 20),
                                    (189, 5000, 0, 10), (600, 2000, 0, 4)]:  # fmt: skip
        shares = []
        for _ in range(runs):
            x = np.where(rng.random((n, genes)) < missing, np.nan, rng.normal(8, 1, (n, genes)))
            table = against_component(x).dropna(subset="P.calibrated")
            shares.append((table[["P.Value", "P.calibrated"]] < 0.05).mean())
        print(f"  noise, {n} × {genes}, {missing:.0%} missing:", *(f"{s:.1%}" for s in pd.DataFrame(shares).mean()))

    null, found = [], []
    for _ in range(50):  # two factors of equal strength, each on its own 100 of 1,000 genes
        x = rng.normal(8, 1, (60, 1000))
        x[:, :200] += np.repeat(np.linalg.qr(rng.normal(size=(60, 2)))[0] * np.sqrt(60), 100, axis=1)
        table = against_component(x)
        null.append((table[["P.Value", "P.calibrated"]][200:] < 0.05).mean())
        found.append((table["adj.P.calibrated"][table["adj.P.Val"] < 1e-3] < 0.05).mean())
    print("  near-tied components:", *(f"{s:.1%}" for s in pd.DataFrame(null).mean()))
    print(f"    of the genes with adj.P.Val < 0.001, {np.mean(found):.1%} have adj.P.calibrated < 0.05")

    for noisy, sd in [(1, 1.1), (1, 1.2), (1, 3), (2, 3), (5, 2), (30, 1.5)]:
        counts = []
        for _ in range(20):
            x = 8 + rng.standard_normal((60, 2000)) * np.where(np.arange(60) < noisy, sd, 1)[:, None]
            counts.append(against_component(x).attrs["n_significant"])
        refused, wrong = counts.count(None), sum(map(bool, counts))
        print(f"  {noisy} of 60 samples with {sd}× the SD: of 20 runs, {refused} say so and {wrong} claim any gene")

    table = against_component(ep.datasets.tissues().X)
    shared = [len(table.nsmallest(n, "P.Value").index.intersection(table.nsmallest(n, "P.calibrated").index))
              for n in (20, 50, 100)]  # fmt: skip
    print("Tissue data: of the top 20, 50 and 100 genes, both columns share", *shared)


if __name__ == "__main__":
    logging.getLogger("expr_pca").setLevel(logging.WARNING)
    with warnings.catch_warnings(action="ignore", category=ep.StudyWarning):
        for part in sys.argv[1:] or ["limma", "calibration"]:
            {"limma": against_limma, "calibration": calibration}[part]()
