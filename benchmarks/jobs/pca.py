from functools import partial

import numpy as np

import expr_pca as ep
from benchmarks.datasets import USUAL, WIDE, Shape
from benchmarks.harness import Job, R

SPARSE = Shape(200, 12_000, "sparse")
#: Inputs with room for 10 and 50 components.
ROOMY = (*WIDE[2:], SPARSE)
#: The components compared with peers that only approximate the later ones.
LEADING = 5


def relative(ours, theirs):
    """Over the components that both have: the peers also report the last, null one."""
    theirs = np.ravel(theirs)[: len(ours)]
    return float(np.abs(ours[: len(theirs)] / theirs - 1).max())


def up_to_sign(ours, theirs):
    return float(np.abs(np.abs(ours) - np.abs(theirs)).max() / np.abs(theirs).max())


def pca(study, timed, n_comps):
    adata = study.adata()
    with timed:
        ep.tl.pca(adata, n_comps)
    return adata.uns["pca"]["variance"]


def pca_sklearn(study, timed, n_comps=None):
    from sklearn.decomposition import PCA

    with timed:
        model = PCA(n_comps, random_state=0)
        model.fit_transform(study.x)
    return model.explained_variance_[: LEADING if n_comps else None]


def pca_scanpy(study, timed, n_comps):
    import scanpy

    adata = study.adata()
    with timed:
        scanpy.pp.pca(adata, n_comps)
    return adata.uns["pca"]["variance"]


def irlba(n_comps):
    timed = f"p <- irlba(y, {n_comps}, center = colMeans(y))"
    return R("irlba", timed, "p$d^2 / (nrow(y) - 1)", setup="y <- t(x)")


def lazy(study):
    import dask.array

    adata = study.adata()
    adata.X = dask.array.from_array(study.x, chunks=(1_000, -1), name=False)
    return adata


def lazy_pca(study, timed):
    adata = lazy(study)
    with timed:
        ep.tl.pca(adata, 50)
    return adata.uns["pca"]["variance"][:LEADING]


def lazy_scanpy(study, timed):
    import scanpy

    adata = lazy(study)
    with timed:  # the one Dask solver of scanpy's that needs no dask-ml
        scanpy.pp.pca(adata, 50, svd_solver="covariance_eigh")
        adata.obsm["X_pca"].compute()
    return adata.uns["pca"]["variance"][:LEADING]


def incomplete(study, timed):
    return pca(study, timed, 10)[:3]


def pcamethods(method):
    return R(
        "pcaMethods",
        f'p <- pca(y, "{method}", nPcs = 10, verbose = FALSE)',
        "p@sDev[1:3]^2",
        setup="y <- t(x); set.seed(1)",
    )


def with_pca(study, n_comps=None):
    adata = study.adata()
    ep.tl.pca(adata, n_comps)
    return adata


def n_components(study, timed):
    adata = with_pca(study)
    with timed:
        count = ep.tl.n_components(adata)
    return [count.noise_floor]


def tables(study, timed):
    adata = with_pca(study)
    with timed:
        return [len(getattr(ep.get, name)(adata)) for name in ep.get.__all__]


def eigengenes(study, timed):
    adata = study.adata()
    with timed:
        result = ep.tl.eigengenes(adata)
    return [result.entropy]


def project(study, timed):
    adata, new = with_pca(study, 5), study.adata()
    with timed:
        scores = ep.tl.project(new, adata)
    return scores.to_numpy()


def reconstruct(study, timed):
    adata = study.adata()
    with timed:
        result = ep.tl.reconstruct(adata, 5)
    return [result.rmse]


def reconstruct_sklearn(study, timed):
    from sklearn.decomposition import PCA

    with timed:
        model = PCA(5, random_state=0)
        rmse = np.sqrt(np.mean((model.inverse_transform(model.fit_transform(study.x)) - study.x) ** 2))
    return [rmse]


def tree(study, timed, distance):
    adata = study.adata()
    with timed:
        clusters = ep.tl.cluster(adata, 2, distance=distance)
    return clusters.linkage[:, 2]


def tree_scipy(study, timed, distance):
    from scipy.cluster.hierarchy import linkage

    with timed:
        merges = linkage(study.x, "average", distance)
    return merges[:, 2]


def kmeans(study, timed):
    adata = study.adata()
    with timed:
        clusters = ep.tl.cluster(adata, 2, method="kmeans")
    return [clusters.silhouette]


def kmeans_sklearn(study, timed):
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    with timed:
        width = silhouette_score(study.x, KMeans(2, n_init=10, random_state=0).fit_predict(study.x))
    return [width]


def classify(study, timed, reduction):
    adata = study.adata()
    with timed:
        result = ep.tl.classify(adata, "group", reduction=reduction)
    return [result.balanced_accuracy]


def classify_sklearn(study, timed, reduction):
    from sklearn.decomposition import PCA
    from sklearn.feature_selection import SelectKBest
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline

    step = PCA(10, random_state=0) if reduction == "pca" else SelectKBest(k=50)
    model, classes = make_pipeline(step, LogisticRegression()), study.obs["group"].to_numpy(dtype=str)
    with timed:
        scores = cross_val_score(model, study.x, classes, scoring="balanced_accuracy")
    return [scores.mean()]


PRCOMP = R("stats", "p <- prcomp(y)", "p$sdev^2", setup="y <- t(x)")
SHUFFLED = "s <- apply(y, 2, sample); eigen(tcrossprod(s), TRUE, only.values = TRUE)$values[1] / (nrow(y) - 1)"
ENTROPY = "d <- svd(scale(y, scale = FALSE), nv = 0)$d[-nrow(y)]; p <- d^2 / sum(d^2)"
HCLUST = {
    "euclidean": R("stats", 'h <- hclust(dist(y), "average")', "h$height", setup="y <- t(x)"),
    "correlation": R("stats", 'h <- hclust(as.dist(1 - cor(x)), "average")', "h$height"),
}
#: For peers whose time grows with samples² × genes outside BLAS, or that repeat a decomposition.
MODEST = {"shapes": USUAL[:1], "wide": WIDE[1:3]}

JOBS = [
    Job(
        "PCA, all components",
        partial(pca, n_comps="all"),
        {"prcomp": PRCOMP, "scikit-learn": pca_sklearn},
        target=(12, 8),
        compare=relative,
        tolerance=1e-4,  # scikit-learn stays in float32
    ),
    Job(
        "PCA, 50 components",
        partial(pca, n_comps=50),
        {"scanpy": partial(pca_scanpy, n_comps=50)},
        target=(15, 10),
        wide=ROOMY,
        compare=relative,
        tolerance=1e-4,
    ),
    Job(
        "PCA, 10 components",
        partial(pca, n_comps=10),
        {"irlba": irlba(10), "scikit-learn": partial(pca_sklearn, n_comps=10)},
        target=(3, 2),
        wide=(WIDE[1], *ROOMY),
        compare=relative,
        tolerance=1e-3,
    ),
    Job(
        "PCA of a Dask matrix",
        lazy_pca,
        {"scanpy": lazy_scanpy},
        shapes=(Shape(10_000, 5_000, "float32"),),
        wide=(Shape(18_000, 2_000, "float32"),),
        compare=relative,
        tolerance=1e-3,
    ),
    Job(
        "PCA with missing values",
        incomplete,
        {"pcaMethods ppca": pcamethods("ppca"), "pcaMethods svdImpute": pcamethods("svdImpute")},
        shapes=(Shape(189, 22_215, missing=0.02),),
        wide=(Shape(100, 10_000, missing=0.3),),
        compare=relative,
        tolerance=0.1,  # each method estimates the missing values in its own way
    ),
    Job(
        "parallel analysis",
        n_components,
        {
            "R, 19 permutations": R(
                "stats", f"top <- max(replicate(19, {{ {SHUFFLED} }}))", "top", "y <- scale(t(x), scale = FALSE)"
            )
        },
        shapes=USUAL[:1],
        wide=(WIDE[0], WIDE[2]),
        compare=relative,
        tolerance=0.1,  # a Monte Carlo estimate
    ),
    Job("the five tables of `get`", tables, wide=()),
    Job("eigengenes", eigengenes, {"R svd": R("stats", ENTROPY, "-sum(p * log(p)) / log(length(p))", "y <- t(x)")}),
    Job(
        "projection",
        project,
        {"predict.prcomp": R("stats", "s <- predict(p, y)", "s", "y <- t(x); p <- prcomp(y, rank. = 5)")},
        compare=up_to_sign,
    ),
    Job("PCA and reconstruction", reconstruct, {"scikit-learn": reconstruct_sklearn}, tolerance=1e-3),
    *(
        Job(
            f"hierarchical clustering, {distance}",
            partial(tree, distance=distance),
            {"hclust": peer, "SciPy": partial(tree_scipy, distance=distance)},
            **MODEST,
        )
        for distance, peer in HCLUST.items()
    ),
    Job("k-means", kmeans, {"scikit-learn": kmeans_sklearn}, tolerance=1e-3, **MODEST),
    *(
        Job(
            f"classification, {reduction}",
            partial(classify, reduction=reduction),
            {"scikit-learn": partial(classify_sklearn, reduction=reduction)},
            tolerance=0.05,
            **MODEST,
        )
        for reduction in ("pca", "t-test")
    ),
]
