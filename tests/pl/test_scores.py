import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Text

import expr_pca as ep
from expr_pca.pl import palette
from tests.support.pictured import study


def points(ax):
    return np.asarray(ax.collections[0].get_offsets())


def test_scores_are_the_stored_ones_with_their_shares_on_the_axes(adata):
    ax = ep.pl.scores(adata, "group", pcs=(3, 1))
    ratio = adata.uns["pca"]["variance_ratio"]
    np.testing.assert_array_equal(points(ax), adata.obsm["X_pca"][:, [2, 0]])
    assert (ax.get_xlabel(), ax.get_ylabel()) == (f"PC3 ({ratio[2]:.1%})", f"PC1 ({ratio[0]:.1%})")


def test_each_point_has_the_colour_of_its_level_in_the_legend(adata):
    adata.obs.loc["s3", "lane"] = None
    ax = ep.pl.scores(adata, "lane")
    legend = ax.get_legend()
    key = {t.get_text(): to_hex(h.get_color()) for t, h in zip(legend.get_texts(), legend.legend_handles, strict=True)}
    assert list(key) == ["L01", "L02", "L03", "missing"]
    drawn = [to_hex(color) for color in ax.collections[0].get_facecolors()]
    assert drawn == [key[level] for level in adata.obs["lane"].fillna("missing")]


def test_a_level_keeps_its_colour_across_plots_and_sample_orders(adata):
    shuffled = adata[::-1].copy()
    ep.tl.pca(shuffled)
    expected = [palette.COLORS[int(level[-1]) - 1] for level in adata.obs["lane"]]
    for ax, step in [(ep.pl.biplot(adata, "lane"), 1), (ep.pl.pairs(shuffled, "lane")[0, 0], -1)]:
        assert [to_hex(color) for color in ax.collections[0].get_facecolors()][::step] == expected
    assert [to_hex(color) for color in ep.pl.rle(adata, "lane").collections[1].get_facecolors()] == [
        palette.COLORS[i] for i in range(3) for _ in range(8)
    ]


def test_thirty_levels_all_look_different():
    drawn = ep.pl.scores(study(60, n_batches=30), "lane").collections[0]
    looks = {(to_hex(c), p.vertices.tobytes()) for c, p in zip(drawn.get_facecolors(), drawn.get_paths(), strict=True)}
    assert len(looks) == 30


def test_a_quantity_gets_a_colour_bar(adata):
    ax = ep.pl.scores(adata, "age")
    colors, age = ax.collections[0].get_facecolors(), adata.obs["age"].to_numpy()
    assert (to_hex(colors[age.argmin()]), to_hex(colors[age.argmax()])) == (palette.RAMP[0], palette.RAMP[-1])
    assert ax.child_axes[0].get_ylabel() == "age"


def test_names_do_not_cover_one_another(adata):
    ax = ep.pl.scores(adata, label=True)
    ax.figure.canvas.draw()
    boxes = [Text.get_window_extent(name) for name in ax.texts]
    assert [name.get_text() for name in ax.texts] == list(adata.obs_names)
    assert all(box.padded(-1).count_overlaps(boxes) == 1 for box in boxes)


def test_a_stored_pca_of_a_layer_is_shown_and_says_so(adata):
    ep.pp.remove_batch_effect(adata, "lane", keep="group")
    ep.tl.pca(adata, layer="corrected")
    ax = ep.pl.scores(adata)
    np.testing.assert_array_equal(points(ax), adata.obsm["X_pca"][:, :2])
    assert "corrected" in ax.get_title()


def test_a_stale_pca_is_not_drawn(adata):
    with pytest.raises(ep.InputError, match=r"ep\.tl\.pca"):
        ep.pl.scores(adata[:10].copy())


def test_before_and_after_are_the_pcas_of_x_and_of_the_layer(adata):
    ep.pp.remove_batch_effect(adata, "lane", keep="group")
    cells = ep.pl.before_after(adata, ["lane", "group"])
    after = ep.tl.pca(adata, layer="corrected", copy=True)
    assert cells.shape == (2, 2)
    np.testing.assert_allclose(points(cells[1, 0]), adata.obsm["X_pca"][:, :2])
    np.testing.assert_allclose(points(cells[1, 1]), after.obsm["X_pca"][:, :2], atol=1e-9)


def test_pairs_draws_each_pair_once_and_copes_with_few_components(adata):
    cells = ep.pl.pairs(adata, pcs=(1, 2, 5))
    for (row, col), pair in {(0, 0): [0, 1], (1, 0): [0, 4], (1, 1): [1, 4]}.items():
        np.testing.assert_array_equal(points(cells[row, col]), adata.obsm["X_pca"][:, pair])
    assert not cells[0, 1].collections
    assert ep.pl.pairs(study(3)).shape == (1, 1)


def test_biplot_arrows_are_the_longest_scaled_loadings_stretched_alike(adata):
    ax = ep.pl.biplot(adata, n_genes=4, gene_names="symbol")
    loadings = ep.get.scaled_loadings(adata, 2).set_axis(adata.var["symbol"])
    longest = loadings.loc[np.hypot(loadings["PC1"], loadings["PC2"]).nlargest(4).index]
    tips = {name.get_text(): name.xy for name in ax.texts if name.get_text()}
    assert list(tips) == list(longest.index)
    stretch = np.array(list(tips.values())) / longest.to_numpy()
    np.testing.assert_allclose(stretch, stretch[0, 0])


def test_scree_shows_shares_of_the_total_and_their_sum(adata):
    ax = ep.pl.scree(adata, n_comps=5)
    ratio = adata.uns["pca"]["variance_ratio"][:5]
    np.testing.assert_allclose([bar.get_height() for bar in ax.patches], ratio)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), ratio.cumsum())


@pytest.mark.parametrize(("kind", "getter"), [("unit", "loadings"), ("scaled", "scaled_loadings")])
def test_loadings_are_the_largest_of_either_sign(adata, kind, getter):
    ax = ep.pl.loadings(adata, 2, n_genes=7, kind=kind)
    values = getattr(ep.get, getter)(adata)["PC2"].rename(adata.var["symbol"])
    drawn = {name.get_text(): bar.get_width() for name, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)}
    assert drawn == pytest.approx(values[values.abs().nlargest(7).index].to_dict())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"color": "Group"}, "Did you mean 'group'"),
        ({"pcs": (0, 1)}, "PC1 is 1"),
        ({"pcs": (1, 40)}, "no PC40: the data has 23 components"),
        ({"pcs": 2}, "two component numbers"),
        ({"label": ["s1", "nobody"]}, "'nobody'"),
        ({"layer": "corrected"}, "no layer 'corrected'"),
        ({"ax": "left"}, "one matplotlib Axes"),
    ],
)
def test_bad_input_is_named_and_leaves_no_figure(adata, options, message):
    with pytest.raises(ep.InputError, match=message):
        ep.pl.scores(adata, **options)
    assert not plt.get_fignums()
