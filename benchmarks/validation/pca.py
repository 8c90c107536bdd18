"""Accuracy of the PCA and the steps around it: `python -m benchmarks.validation.pca [PART ...]`. Needs R."""

import logging
import sys
import tempfile
from pathlib import Path

import dask.array
import numpy as np

import expr_pca as ep
from benchmarks.datasets import Shape, Study, bladder_full, run_r
from expr_pca.core.svd import decompose
from tests.support.pca import factors, study, with_gaps, with_singular_values


def in_r(x, code):
    """The numbers that R code gives for the samples × genes matrix `x`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        x.tofile(folder / "x")
        run_r(f"""
            setwd("{folder.as_posix()}"); set.seed(1)
            x <- matrix(readBin("x", "double", {x.size}), {len(x)}, byrow = TRUE); x[is.na(x)] <- NA
            writeBin(as.double({{ {code} }}), "out")
        """)
        return np.fromfile(folder / "out")


def worst(ours, theirs):
    return f"{np.abs(ours / theirs - 1).max():.1e}"


def exact():
    adata = bladder_full()
    ep.tl.pca(adata, "all")
    expected = in_r(adata.X, "prcomp(x)$sdev^2")[:-1]
    print("bladder, all 56 variances against prcomp:", worst(adata.uns["pca"]["variance"], expected))
    singular = np.logspace(2, -6, 59)
    for mean in (0, 8):
        pca, _ = decompose(with_singular_values(singular, 60, 5_000, mean), 59)
        print(f"singular values over 8 orders of magnitude, mean {mean}:", worst(np.sqrt(59 * pca.variance), singular))


def lazy():
    x = Study(Shape(3_000, 5_000, "float32")).x
    whole, _ = decompose(x, 50)
    pca, _ = decompose(dask.array.from_array(x, (500, -1), name=False), 50)
    k = pca.n_accurate
    print(f"3,000 × 5,000, {pca.solver} on Dask against {whole.solver} in memory: {k} of 50 components converged")
    print("  their variances:", worst(pca.variance[:k], whole.variance[:k]))
    print(f"  their loadings: {np.linalg.norm(pca.loadings - whole.loadings, axis=0)[:k].max():.1e}")
    print("  all 50 variances:", worst(pca.variance, whole.variance))


def missing():
    """Against the PCA of the complete data: the first five variances, and the angle between the spaces of scores."""
    print("| data | missing | method | variances, worst error | scores, worst angle |\n|---|---|---|---|---|")
    for name, x in {"tissues": ep.datasets.tissues().X, "bladder": ep.datasets.bladder().X}.items():
        truth = decompose(x, 5)[0]
        for share in (0.05, 0.3):
            gappy = with_gaps(x, share)
            found = {"expr_pca": decompose(gappy, 5)[0].scores}
            for method in ("ppca", "svdImpute", "nipals"):
                code = f'suppressMessages(library(pcaMethods)); scores(pca(x, "{method}", nPcs = 5, verbose = FALSE))'
                found[method] = in_r(gappy, code).reshape(5, -1).T
            for method, scores in found.items():
                error = np.abs(np.sort(scores.var(axis=0, ddof=1))[::-1] / truth.variance - 1).max()
                cosines = np.linalg.svd(np.linalg.qr(scores)[0].T @ np.linalg.qr(truth.scores)[0], compute_uv=False)
                angle = np.degrees(np.arccos(cosines.min()))
                print(f"| {name} | {share:.0%} | {method} | {error:.1%} | {angle:.1f}° |", flush=True)


def floor(runs=200):
    """How often parallel analysis finds a component in independent genes of unequal variance."""
    for shape, n_permutations in (((12, 200), 39), ((12, 200), 0), ((60, 4_000), 0)):
        found = 0
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            x = 8 + rng.normal(size=shape) * rng.uniform(0.2, 0.6, shape[1])
            found += ep.tl.n_components(study(x), n_permutations=n_permutations).by_parallel_analysis > 0
        print(f"noise, {shape[0]} × {shape[1]}, {n_permutations} permutations: a component in {found / runs:.1%}")
    planted = [ep.tl.n_components(study(factors(100, 4_000, 5, 1, seed))).by_parallel_analysis for seed in range(20)]
    print(f"5 planted factors, 100 × 4,000: counted as 5 in {planted.count(5)} of 20")


def shuffled(runs=50):
    adata, rng = ep.datasets.bladder(), np.random.default_rng(0)
    for reduction in ("pca", "t-test"):
        true, scores = ep.tl.classify(adata, "cancer", reduction=reduction).balanced_accuracy, []
        for _ in range(runs):
            adata.obs["shuffled"] = rng.permutation(adata.obs["cancer"].to_numpy())
            scores.append(ep.tl.classify(adata, "shuffled", reduction=reduction).balanced_accuracy)
        error = np.std(scores) / np.sqrt(runs)
        print(f"bladder, {reduction}: true labels {true:.3f}; shuffled {np.mean(scores):.3f} ± {error:.3f}; chance 1/3")


PARTS = {part.__name__: part for part in (exact, lazy, missing, floor, shuffled)}

if __name__ == "__main__":
    logging.getLogger("expr_pca").setLevel(logging.WARNING)
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
