import numpy as np
import pytest

import expr_pca as ep
from tests.support.pictured import study


def all_points(ax):
    points = np.vstack([cloud.get_offsets() for cloud in ax.collections])
    return points[np.lexsort(points.T)]


def as_points(x, y):
    points = np.column_stack([x, y])
    return points[np.lexsort(points.T)]


def test_volcano_and_ma_draw_every_gene_and_count_as_the_fit_does(fit):
    table = ep.tl.top_table(fit, "group")
    volcano, ma = ep.pl.volcano(table, n_labels=3, gene_names="symbol"), ep.pl.ma(table)
    np.testing.assert_allclose(all_points(volcano), as_points(table["logFC"], -np.log10(table["P.Value"])))
    np.testing.assert_allclose(all_points(ma), as_points(table["AveExpr"], table["logFC"]))
    counts = ep.tl.count_significant(fit, "group").iloc[0]
    legend = [entry.get_text() for entry in volcano.get_legend().get_texts()]
    assert legend[:2] == [f"Up ({counts['up']})", f"Down ({counts['down']})"]
    assert [name.get_text() for name in volcano.texts] == list(table["symbol"][:3])


def test_a_p_value_of_zero_is_still_drawn_and_a_missing_one_is_not(fit):
    table = ep.tl.top_table(fit, "group")
    table.loc[table.index[0], "P.Value"] = 0
    table.loc[table.index[-1], ["P.Value", "adj.P.Val"]] = np.nan
    points = all_points(ep.pl.volcano(table))
    assert len(points) == len(table) - 1
    assert np.isfinite(points).all()


def test_against_a_component_the_calibrated_p_values_are_drawn(adata):
    table = ep.tl.top_table(ep.tl.ebayes(ep.tl.lm_fit(adata, "~ PC1")))
    ax = ep.pl.p_values(table)
    assert [bar.get_height() for bar in ax.patches] == list(np.histogram(table["P.calibrated"], 20, (0, 1))[0])
    assert "calibrated" in ax.get_xlabel()
    assert all_points(ep.pl.volcano(table))[-1, 1] == pytest.approx(-np.log10(table["P.calibrated"].min()))


def test_tables_that_would_mislead_are_refused(fit):
    with pytest.raises(ep.InputError, match="every gene"):
        ep.pl.p_values(ep.tl.top_table(fit, "group", n=10))
    with pytest.raises(ep.InputError, match="contrast="):
        ep.pl.volcano(ep.tl.top_table(fit, "lane"))
    with pytest.raises(ep.InputError, match="top_table"):
        ep.pl.ma(fit)


@pytest.mark.parametrize("plot", ["volcano", "ma"])
def test_fold_changes_name_their_direction(plot):
    fit = ep.tl.ebayes(ep.tl.lm_fit(study(), "~ group"))
    table = ep.tl.top_table(fit, contrast=("group", "ctrl", "treated"))
    assert getattr(ep.pl, plot)(table).get_title() == "group: ctrl against treated"
