import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.legend import Legend
from scipy import sparse

import expr_pca as ep
from expr_pca.pl import palette


def dots(ax):
    return next(drawn for drawn in ax.collections if isinstance(drawn, PathCollection))


def lines(ax):
    return [drawn.get_segments() for drawn in ax.collections if isinstance(drawn, LineCollection)]


def legends(ax):
    found = (child for child in ax.get_children() if isinstance(child, Legend))
    return {key.get_title().get_text(): [entry.get_text() for entry in key.get_texts()] for key in found}


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_gene_is_drawn_by_group_with_each_groups_mean(adata, store):
    values, adata.X = adata.X[:, 7], store(adata.X)
    ax = ep.pl.gene(adata, "sym7", "lane")
    x, y = dots(ax).get_offsets().T
    np.testing.assert_allclose(y, values)
    assert [ax.get_xticklabels()[round(at)].get_text() for at in x] == list(adata.obs["lane"])
    means = [values[adata.obs["lane"] == lane].mean() for lane in ("L01", "L02", "L03")]
    np.testing.assert_allclose([bar[0, 1] for bar in lines(ax)[0]], means)
    assert ax.get_title() == "SYM7"


def test_pairs_are_joined_and_batches_are_shapes(adata):
    adata.obs["subject"] = np.arange(24) // 2
    ax = ep.pl.gene(adata, "g7", "group", block="subject", shape="lane")
    np.testing.assert_allclose(lines(ax)[0], dots(ax).get_offsets().reshape(12, 2, 2))
    assert legends(ax) == {"lane": ["L01", "L02", "L03"]}


def test_over_time_each_level_gets_a_line_through_its_means(adata):
    adata.obs["hours"] = np.array([0, 1.5, 24])[np.arange(24) // 2 % 3]
    adata.obs.loc["s1", "hours"] = np.nan
    ax = ep.pl.gene(adata, "g7", "hours", color="group")
    means = adata.to_df()["g7"].groupby([adata.obs["group"], adata.obs["hours"]]).mean()
    for line, level in zip(ax.lines, ["ctrl", "treated"], strict=True):
        np.testing.assert_allclose(line.get_xydata(), means[level].reset_index())
    assert not ep.pl.gene(adata, "g7", "age").lines


def test_scores_are_coloured_by_a_gene_and_shaped_by_a_column(adata):
    ax = ep.pl.scores(adata, "SYM7", shape="lane")
    assert np.corrcoef(dots(ax).get_facecolors()[:, 1], adata.X[:, 7])[0, 1] > 0.99
    outlines = [path.vertices.tobytes() for path in dots(ax).get_paths()]
    assert len(set(zip(outlines, adata.obs["lane"], strict=True))) == len(set(outlines)) == 3
    assert set(legends(ep.pl.scores(adata, "group", shape="lane"))) == {"group", "lane"}


def test_a_name_that_is_neither_and_too_many_shapes_are_refused(adata):
    with pytest.raises(ep.InputError, match="Nor is it a gene"):
        ep.pl.scores(adata, "SYM7000")
    with pytest.raises(ep.InputError, match="SYM7"):
        ep.pl.gene(adata, "SYM7x", "group")
    with pytest.raises(ep.InputError, match="10 shapes"):
        ep.pl.scores(adata, "group", shape="age")
    adata.obs["Sym7"] = adata.obs["group"]
    with pytest.raises(ep.InputError, match="Did you mean 'Sym7'"):
        ep.pl.scores(adata, "SYM7")


def test_two_columns_of_one_figure_share_no_colour(adata):
    ax = ep.pl.top_genes(adata, ["SYM1", "g2"], ["group", "lane"])
    strips = [child.images[0].get_array()[0] for child in ax.child_axes if child.images]
    assert len(np.unique(np.vstack(strips), axis=0)) == 5
    ep.pp.remove_batch_effect(adata, "lane", keep="group")
    cells = ep.pl.before_after(adata, ["lane", "group"])
    assert len(np.unique(np.vstack([dots(cell).get_facecolors() for cell in cells.flat]), axis=0)) == 5


@given(st.lists(st.integers(0, 30), min_size=1, max_size=24))
def test_colours_are_shared_out_without_overlap(n_levels):
    shared = [[color for color in own if color != palette.PALE] for own in palette.share_out(n_levels)]
    assert all(shared)
    assert len({color for own in shared for color in own}) == sum(map(len, shared))
