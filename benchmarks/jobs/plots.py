"""Each plot, from its call to its pixels, and the report. Beside scanpy where that has the same plot."""

import io

import matplotlib.pyplot as plt
import numpy as np

import expr_pca as ep
from benchmarks.datasets import USUAL, WIDE
from benchmarks.harness import Job
from expr_pca.report import render, render_explorer

plt.switch_backend("Agg")
#: Drawing takes about as long at any size, so the most samples and the most genes are enough.
SHAPES = {"shapes": USUAL[:1], "wide": WIDE[3:]}
GENES = [f"g{i}" for i in range(30)]


def with_pca(study):
    adata = study.adata()
    adata.obs["group"] = adata.obs["group"].astype("category")
    ep.tl.pca(adata)
    return adata


def corrected(study):
    adata = with_pca(study)
    ep.pp.remove_batch_effect(adata, "batch", keep="group")
    return adata


def fit(study):
    return ep.tl.ebayes(ep.tl.lm_fit(study.adata(), "~ group + batch"))


def table(study):
    return ep.tl.top_table(fit(study), "group")


def drawn(prepare, draw, read=lambda ax: []):
    """A contender that draws a figure and saves it, and gives what `read` finds in the figure's largest Axes."""

    def run(study, timed):
        given = prepare(study)
        with timed:
            draw(given)
            plt.gcf().savefig(io.BytesIO(), format="png", dpi=100)  # plt.savefig would draw it once more
        found = read(max(plt.gcf().axes, key=lambda ax: ax.bbox.width * ax.bbox.height))
        plt.close("all")
        return found

    return run


def scanpy(name, read, **options):
    def run(study, timed):
        from scanpy import pl

        return drawn(with_pca, lambda adata: getattr(pl, name)(adata, show=False, **options), read)(study, timed)

    return {"scanpy": run}


def two_loadings(adata):
    """Two components, since scanpy cannot draw one."""
    for pc, ax in enumerate(plt.subplots(1, 2, figsize=(10, 4.8), layout="constrained")[1], start=1):
        ep.pl.loadings(adata, pc, ax=ax)


def points(ax):
    return np.sort(ax.collections[0].get_offsets(), axis=0)


def heights_of_names(ax):
    """scanpy writes each name at the height of its value."""
    return [text.get_position()[1] for text in ax.texts]


def standard_scores(ax):
    """A map of genes × samples, whatever its order and each gene's scale."""
    x = np.asarray(ax.images[0].get_array(), dtype=float)
    return np.sort((x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True), axis=None)


def bare_scatter(adata):
    """The least that matplotlib takes for a score plot with ticks: no legend, no layout and no checks."""
    plt.subplots()[1].scatter(*adata.obsm["X_pca"][:, :2].T)


def page(make):
    def run(study, timed):
        result = ep.qc(study.adata(), phenotype="group", batch="batch")
        with timed:
            return len(make(result))

    return run


BESIDE_SCANPY = {
    "scores": (
        drawn(with_pca, lambda adata: ep.pl.scores(adata, "group"), points),
        scanpy("pca", points, color="group"),
    ),
    "scree": (
        drawn(with_pca, lambda adata: ep.pl.scree(adata), lambda ax: [bar.get_height() for bar in ax.patches]),
        scanpy("pca_variance_ratio", heights_of_names, n_pcs=19),  # it draws one more
    ),
    "loadings": (
        drawn(with_pca, two_loadings, lambda ax: max(bar.get_width() for bar in ax.figure.axes[0].patches)),
        scanpy("pca_loadings", lambda ax: max(heights_of_names(ax.figure.axes[0])), components=[1, 2], n_points=20),
    ),
    "top_genes": (
        drawn(with_pca, lambda adata: ep.pl.top_genes(adata, GENES, "group"), standard_scores),
        scanpy("heatmap", standard_scores, var_names=GENES, groupby="group", swap_axes=True),
    ),
}
ALONE = {
    "gene": drawn(with_pca, lambda adata: ep.pl.gene(adata, "g0", "group", shape="batch")),
    "pairs": drawn(with_pca, lambda adata: ep.pl.pairs(adata, "group")),
    "biplot": drawn(with_pca, lambda adata: ep.pl.biplot(adata, "group")),
    "pc_association": drawn(lambda study: ep.tl.pc_association(with_pca(study)), ep.pl.pc_association),
    "variance_shares": drawn(
        lambda study: ep.tl.variance_shares(study.adata(), ["group", "batch"]), ep.pl.variance_shares
    ),
    "sample_distances": drawn(with_pca, lambda adata: ep.pl.sample_distances(adata, "group")),
    "rle": drawn(with_pca, lambda adata: ep.pl.rle(adata, "batch")),
    "before_after": drawn(corrected, lambda adata: ep.pl.before_after(adata, "batch")),
    "volcano": drawn(table, ep.pl.volcano),
    "ma": drawn(table, ep.pl.ma),
    "p_values": drawn(table, ep.pl.p_values),
    "mean_variance": drawn(fit, ep.pl.mean_variance),
}
JOBS = [
    *(Job(f"`pl.{name}`", ours, peers, tolerance=1e-4, **SHAPES) for name, (ours, peers) in BESIDE_SCANPY.items()),
    *(Job(f"`pl.{name}`", ours, **SHAPES) for name, ours in ALONE.items()),
    Job("floor: a bare matplotlib scatter", drawn(with_pca, bare_scatter), shapes=USUAL[:1], wide=()),
    Job("the report's page", page(render), **SHAPES),
    Job("the explorer's page", page(render_explorer), **SHAPES),
]
