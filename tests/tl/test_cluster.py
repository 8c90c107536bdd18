import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist, squareform
from sklearn import metrics

import expr_pca as ep
from expr_pca.checks.clusters import check as _cluster
from expr_pca.core import cluster as core
from expr_pca.study.distances import sample_distances
from tests.support.pca import STORAGE, factors, from_r, shifted, study, with_gaps

GROUP, LANE = np.arange(48) % 2, np.arange(48) // 16


def designed(group_size, lane_size, lane=LANE):
    return study(shifted((GROUP, group_size), (lane, lane_size)), group=np.array(["a", "b"])[GROUP], lane=lane)


@pytest.mark.parametrize("distance", core.DISTANCES)
@pytest.mark.parametrize("linkage", core.LINKAGES)
def test_the_tissue_data_gives_hclusts_tree(distance, linkage):
    expected = from_r()["trees"][distance][linkage]
    result = ep.tl.cluster(ep.datasets.tissues(), 7, distance=distance, linkage=linkage)
    assert list(result.labels) == expected["labels"]
    assert_allclose(
        result.linkage[:, 2], expected["height"], rtol=1e-8, atol=1e-5 if distance == "euclidean" else 1e-12
    )
    assert sorted(result.order) == list(range(189))


@pytest.mark.parametrize("distance", core.DISTANCES)
@pytest.mark.parametrize("storage", ["F", "csr", "dask by samples"])
def test_distances(distance, storage):
    x = factors(20, 100)
    assert_allclose(sample_distances(study(STORAGE[storage](x)), distance), squareform(pdist(x, distance)), atol=1e-9)


@pytest.mark.parametrize("distance", core.DISTANCES)
def test_distances_with_gaps(distance):
    x = factors(30, 500)
    assert_allclose(squareform(sample_distances(study(with_gaps(x, 0.05)), distance)), pdist(x, distance), rtol=0.15)


@given(st.integers(0, 1000))
def test_measures_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    distances, a, b = squareform(pdist(rng.normal(size=(25, 3)))), rng.integers(-1, 6, 25), rng.integers(0, 3, 25)
    known = a >= 0
    expected = metrics.silhouette_samples(distances[known][:, known], a[known], metric="precomputed")
    assert_allclose(core.silhouettes(distances, a)[known], expected)
    assert_allclose(core.adjusted_rand(a, b), metrics.adjusted_rand_score(a[known], b[known]), atol=1e-12)


def test_neighbour_agreement_is_0_by_chance():
    rng, neighbours = np.random.default_rng(0), core.nearest(squareform(pdist(factors(30, 10))))
    groups = np.repeat([0, 1, 2, 3], [20, 6, 3, 1])
    assert abs(np.mean([core.neighbour_agreement(neighbours, rng.permutation(groups)) for _ in range(300)])) < 0.02


@pytest.mark.parametrize(
    ("sizes", "follows", "words"),
    [
        ((1, 0), "phenotype", "not by batch"),
        ((0, 1), "batch", "not by phenotype"),
        ((1, 0.5), "both", "mainly by phenotype"),
        ((0.5, 1), "both", "mainly by batch"),
        ((0, 0), "neither", "do not cluster clearly"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"method": "kmeans", "n_pcs": 5, "distance": "correlation"}])
def test_batch_or_phenotype(sizes, follows, words, options):
    result = ep.tl.cluster(designed(*sizes), phenotype="group", batch="lane", **options)
    assert result.follows == follows
    assert words in result.message
    assert result.findings[0].severity == ("note" if follows in ("batch", "both") else "ok")


def test_a_near_tie_has_no_main_factor():
    result = ep.tl.cluster(designed(1, 1), phenotype="group", batch="lane", method="kmeans")
    assert abs(np.diff(result.agreement["silhouette"])[0]) < 0.2 and "neither clearly more" in result.message


def test_a_batch_that_only_overlaps_the_phenotype_is_not_blamed():
    lane = np.where(np.arange(48) < 4, 1 - GROUP, GROUP)
    assert ep.tl.cluster(designed(1, 0, lane), phenotype="group", batch="lane").follows == "phenotype"
    assert "tell apart" in ep.tl.cluster(designed(1, 0, GROUP), phenotype="group", batch="lane").message


def test_other_columns_are_reported_too():
    adata = designed(0, 1)
    adata.obs["age"], adata.obs["<site>"] = np.linspace(20, 70, 48), [None, *map("x{}".format, LANE[1:])]
    result = ep.tl.cluster(adata[:, :], phenotype="group")
    assert (result.follows, result.n_clusters) == ("neither", 3)
    assert set(result.agreement.index) == {"group", "lane", "<site>"}
    assert result.agreement.loc["<site>", "adjusted_rand"] == 1
    assert "<site>" not in result._repr_html_()


def test_many_samples_go_through_k_means_on_components(monkeypatch):
    monkeypatch.setattr(_cluster, "GRAM_LIMIT", 40)
    monkeypatch.setattr(_cluster, "_JUDGED", 30)
    adata = designed(0, 1)
    adata.X = STORAGE["dask by samples"](adata.X)
    result = ep.tl.cluster(adata, batch="lane")
    assert (result.method, result.space, result.linkage, result.follows) == ("kmeans", "47 components", None, "batch")
    assert list(result.labels) == list(LANE + 1)
    assert result.silhouettes.count() == 30
    with pytest.raises(ep.InputError, match="kmeans"):
        ep.tl.cluster(adata, method="hierarchical")


@pytest.mark.parametrize("method", ["hierarchical", "kmeans"])
def test_three_samples_without_a_sheet(method):
    result = ep.tl.cluster(study(factors(2, 40)[[0, 1, 0]]), method=method)
    assert (list(result.labels), result.follows, result.findings) == ([1, 2, 1], "", ())


@pytest.mark.parametrize(
    "options", [{"n_clusters": 48}, {"linkage": "median"}, {"distance": "cosine"}, {"n_pcs": 0}, {"method": "pam"}]
)
def test_bad_options(options):
    with pytest.raises(ep.InputError, match=next(iter(options))):
        ep.tl.cluster(designed(1, 0), **options)


def test_a_flat_sample_has_no_correlation():
    adata = designed(1, 0)
    adata.X[3] = 5
    with pytest.raises(ep.InputError, match="'s3'"):
        ep.tl.cluster(adata, distance="correlation")


def test_the_tree_needs_no_scikit_learn():
    code = "import sys, expr_pca as ep; ep.tl.cluster(ep.datasets.bladder()); sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_an_unnamed_column_that_groups_more_closely_is_mentioned():
    adata = designed(0.12, 1)
    result = ep.tl.cluster(adata, phenotype="group")
    assert result.follows == "phenotype"
    assert "The closest grouping is by 'lane'" in result.message
    assert ep.tl.cluster(adata).message.startswith("The samples cluster by 'lane'")


@pytest.mark.parametrize("n_rare", [1, 2])
def test_a_rare_level_of_outliers_is_no_grouping(n_rare):
    x = factors(24, 200, rank=0)
    x[:n_rare] += np.random.default_rng(1).normal(size=(n_rare, 200))
    result = ep.tl.cluster(study(x, origin=np.where(np.arange(24) < n_rare, "rare", "common")))
    assert result.message == "The samples cluster by no recorded column."


def test_a_small_study_whose_clusters_are_its_phenotype_follows_it():
    adata = study(np.c_[[0, 1.4, 2.6, 3, 4.6, 6, 7], [0, 0.1] * 3 + [0]] + 0.5)
    adata.obs["condition"] = list("aaaabbb")
    found = ep.tl.cluster(adata, phenotype="condition")
    assert found.agreement.loc["condition", "neighbours"] < 2 / np.sqrt(7)
    assert found.follows == "phenotype"
