import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_hex
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import expr_pca as ep
from expr_pca.core.rle import QUANTILES, rle_quantiles
from expr_pca.pl import palette


def names(labels):
    return [label.get_text() for label in labels]


def test_association_map_holds_each_cell_and_writes_the_significant_ones(adata):
    table = ep.tl.pc_association(adata)
    ax = ep.pl.pc_association(table)
    expected = table.pivot(index="covariate", columns="pc", values="adj_r2")
    expected = expected.loc[names(ax.get_yticklabels()), names(ax.get_xticklabels())]
    np.testing.assert_allclose(ax.images[0].get_array(), expected)
    assert len(ax.texts) == (table["adj_p_value"] < 0.05).sum() > 0


def test_variance_shares_bars(adata):
    shares = ep.tl.variance_shares(adata, ["lane", "group"])
    ax = ep.pl.variance_shares(shares)
    drawn = dict(zip(names(ax.get_yticklabels()), (bar.get_width() for bar in ax.patches), strict=True))
    assert drawn == {**shares.table["share"], "(shared)": shares.shared, "(unexplained)": shares.residual}


@pytest.mark.parametrize("distance", ["euclidean", "correlation"])
def test_distances_names_strips_and_tree_are_all_in_leaf_order(adata, distance):
    ax = ep.pl.sample_distances(adata, "lane", distance=distance, linkage="complete")
    clusters = ep.tl.cluster(adata, distance=distance, linkage="complete")
    order = adata.obs_names.get_indexer(names(ax.get_xticklabels()))
    np.testing.assert_array_equal(order, hierarchy.leaves_list(clusters.linkage))
    np.testing.assert_allclose(ax.images[0].get_array().filled(0), squareform(pdist(adata.X[order], distance)))
    _, strip, tree = ax.child_axes
    lanes = adata.obs["lane"].to_numpy()[order]
    assert [to_hex(c) for c in strip.images[0].get_array()[0]] == [palette.COLORS[int(name[-1]) - 1] for name in lanes]
    scipys = hierarchy.dendrogram(clusters.linkage, no_plot=True)
    expected = np.dstack([(np.array(scipys["icoord"]) - 5) / 10, scipys["dcoord"]])
    np.testing.assert_allclose(tree.collections[0].get_segments(), expected[np.argsort(expected[:, 1, 1])])


def test_top_genes_are_standard_scores_under_their_own_names(adata, fit):
    table = ep.tl.top_table(fit, "group")
    ax = ep.pl.top_genes(adata, table, "group", n_genes=9)
    genes, samples = names(ax.get_yticklabels()), names(ax.get_xticklabels())
    values = adata.to_df().rename(columns=adata.var["symbol"]).loc[samples, genes]
    assert set(genes) == set(table["symbol"][:9])
    assert adata.obs.loc[samples, "group"].is_monotonic_increasing
    np.testing.assert_allclose(ax.images[0].get_array(), ((values - values.mean()) / values.std()).T)


def test_top_genes_copes_with_missing_values_and_a_constant_gene(adata):
    adata.X[2, 0], adata.X[:, 1] = np.nan, 5
    assert ep.pl.top_genes(adata, ["g0", "g1", "g2"]).images[0].get_array().mask.sum() == 1
    assert ep.pl.top_genes(adata, "g2").images[0].get_array().shape == (1, 24)
    with pytest.raises(ep.InputError, match="no gene 'TP53'"):
        ep.pl.top_genes(adata, ["g0", "TP53"])


@given(st.integers(2, 12), st.integers(1, 40), st.integers(0, 99))
def test_rle_quantiles_are_numpys(n_samples, n_genes, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_samples, n_genes))
    x[1:, 1:][rng.random((n_samples - 1, n_genes - 1)) < 0.3] = np.nan
    expected = np.nanquantile(x - np.nanmedian(x, axis=0), QUANTILES, axis=1).T
    np.testing.assert_allclose(rle_quantiles(x), expected, atol=1e-12)
    np.testing.assert_allclose(rle_quantiles(sparse.csr_matrix(x)), expected, atol=1e-12)


def test_rle_shows_a_shifted_sample_under_its_name(adata):
    adata.X[4] += 2
    ax = ep.pl.rle(adata, "lane")
    position, _ = max(ax.collections[2].get_offsets().tolist(), key=lambda point: point[1])
    assert names(ax.get_xticklabels())[int(position)] == "s5"


def test_raw_counts_are_refused(adata):
    adata.X = np.rint(2**adata.X)
    for plot in (ep.pl.rle, ep.pl.sample_distances):
        with pytest.raises(ep.InputError, match="normalize"):
            plot(adata)
