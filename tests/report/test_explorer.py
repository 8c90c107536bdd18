"""explore.html: what it holds, and how it answers in Chromium."""

import io
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import dask.array
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import floats, just
from PIL import Image
from scipy import sparse

import expr_pca as ep
from expr_pca.report import explorer, render_explorer
from expr_pca.report.values import Coded, distinct_changes
from expr_pca.workflow.modelling import without_tests
from tests.support.browsing import barriers, centre, marks, points, rightmost, rows, smallest_text, tip
from tests.support.pictured import HOSTILE, study


@pytest.fixture(scope="module")
def paired():
    """Counts of subjects who each have both treatments. The last gene is all but silent."""
    adata = study(12, n_batches=1)
    adata.X = np.random.default_rng(0).poisson(2**adata.X).astype(float)
    adata.X[:, -1] = np.arange(12) == 0
    adata.obs["subject"] = [f"p{i // 2}" for i in range(12)]
    return ep.qc(adata, phenotype="group", block="subject")


def find(page, text):
    page.get_by_role("combobox", name="Find a gene").fill(text)
    page.keyboard.press("Enter")


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_bytes()


def saved_table(page):
    return pd.read_csv(io.BytesIO(saved(page, page.locator("#save-table"))), sep="\t", index_col=0)


@given(arrays(float, array_shapes(min_dims=2, max_dims=2), elements=floats(-30, 30) | just(np.nan)))
def test_values_come_back_within_half_a_step(values):
    coded = Coded.of(values)
    digits = coded.characters[..., None].view(np.uint8).astype(int) - ord("?")
    codes = (64 * digits[..., 0] + digits[..., 1]).T
    assert "<" not in coded.text
    np.testing.assert_array_equal(codes == 4095, np.isnan(values))
    assert not (np.abs(coded.low + codes * coded.step - values) > coded.step / 2 + 1e-4).any()


def test_a_linear_corrections_changes_are_held_once_a_batch(usual):
    changes = usual.correction.values_after - usual.adata.X
    distinct, columns = distinct_changes(usual.adata.X, usual.correction.values_after)
    assert len(distinct) == 3
    np.testing.assert_allclose(changes[distinct][columns], changes, atol=1e-4)


@pytest.mark.parametrize("store", [sparse.csr_array, lambda x: dask.array.from_array(x, (10, 100))])
def test_sparse_and_lazy_matrices_give_the_same_values(usual, store, monkeypatch):
    monkeypatch.setattr(explorer, "MAX_BYTES", 30_000)
    adata = usual.adata.copy()
    adata.X = store(adata.X)
    pages = [render_explorer(result) for result in (usual, replace(usual, study=replace(usual.study, adata=adata)))]
    assert pages[0] == pages[1]


def test_past_its_size_it_holds_the_leading_genes_and_says_so_of_the_rest(usual, show, monkeypatch):
    whole = len(render_explorer(usual))
    monkeypatch.setattr(explorer, "MAX_BYTES", 25_000)
    markup, table = render_explorer(usual), usual.top["group"].table
    held = json.loads(re.search(r'id="data">(.*?)</script>', markup, re.S)[1])["genes"]["ids"]
    assert len(markup) < whole - 10_000
    assert {*table.index[:30], *usual.top_pc1.table.index[:30]} <= set(held)
    absent = next(gene for gene in table.index if gene not in held)
    page = show(markup, address=f"#gene={absent}")
    assert f"is not among the {len(held)} leading genes" in page.locator("#found").inner_text()
    assert f"the leading {len(held)} of 300 genes" in page.locator("header").inner_text()


def test_a_found_gene_is_ringed_and_drawn_before_and_after_correction_with_batches_as_shapes(usual, show):
    page, adata = show(render_explorer(usual)), usual.adata
    gene = usual.top["group"].table.index[12]
    position = adata.var_names.get_loc(gene)
    find(page, adata.var.loc[gene, "symbol"].lower())
    assert [page.locator(f"#{name} .picked").count() for name in ("first-plot", "second-plot", "heat-map")] == [1] * 3
    for panel, x in zip(page.locator(".panels > div").all(), [adata.X, usual.correction.values_after], strict=True):
        heights = sorted(y for _, y, _ in marks(panel))
        assert np.corrcoef(heights, np.sort(x[:, position])[::-1])[0, 1] < -0.99999
        assert len(set(points(panel).evaluate_all("all => all.map(mark => mark.getAttribute('d'))"))) == 3
        rightmost(panel).hover(force=True)
        sample, *_, value = tip(page)
        assert float(value.split(": ")[1]) == pytest.approx(x[adata.obs_names.get_loc(sample), position], abs=0.006)
    colors = [color for _, _, color in sorted(marks(page.locator("#gene-scores")))]
    greens = [int(color.split(",")[1]) for color in colors]  # the scale grows greener all the way
    assert np.corrcoef(greens, adata.X[adata.obsm["X_pca"][:, 0].argsort(), position])[0, 1] > 0.99
    page.reload()
    assert page.locator("#gene-name").inner_text().endswith(f"({gene})")


def test_pairs_are_joined_and_a_filtered_gene_says_so(paired, show):
    page = show(render_explorer(paired))
    assert page.locator("#gene-values .joined").count() == 6
    find(page, "SYM299")
    assert page.locator("#found").inner_text().startswith("SYM299 (g299) was filtered out")
    assert not page.locator("#gene-values").is_visible()
    find(page, "nosuch")
    assert page.locator("#found").inner_text().startswith("No gene in the data")
    find(page, "g1, sym2 g299 nosuch")
    assert page.locator("#found").inner_text() == "Selected 2 genes. g299: filtered out. nosuch: not in the data."
    assert sorted(row[0] for row in rows(page.locator("#table"))) == ["g1", "g2"]


def test_a_click_picks_a_gene_and_a_dragged_region_is_listed_mapped_and_saved(usual, show):
    page, table = show(render_explorer(usual)), usual.top["group"].table
    page.locator("#table tbody tr").nth(1).hover()
    page.mouse.click(*centre(page.locator("#first-plot .ring.gene:not(.picked)")))
    assert page.locator("#gene-name").inner_text().endswith(f"({table.index[1]})")
    plot = page.locator("#first-plot svg[role=img]")
    box, (zero, _) = plot.bounding_box(), centre(plot.locator("text[text-anchor=middle]", has_text=re.compile("^0$")))
    page.mouse.move(zero, box["y"] + 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"] + box["height"], steps=2)
    page.mouse.up()
    selected = saved_table(page)
    assert set(table.query("logFC > 0.02").index) <= set(selected.index) <= set(table.query("logFC > -0.02").index)
    assert list(selected.columns) == ["symbol", "logFC", "AveExpr", "t", "P.Value", "adj.P.Val"]
    pd.testing.assert_frame_equal(
        selected,
        table.loc[selected.index, selected.columns],
        rtol=1e-3,
        atol=0,
        check_index_type=False,
        check_dtype=False,
    )
    assert f"of {len(selected)} genes in the region" in page.locator("#table").inner_text()
    assert {*page.locator("#heat-map text.small").all_text_contents()} >= {*selected["symbol"][:100]}


def test_the_menu_selects_the_genes_that_go_up(usual, show):
    page, table = show(render_explorer(usual)), usual.top["group"].table
    up = table[(table["adj.P.Val"] < 0.05) & (table["logFC"] > 0)]
    page.get_by_label("Select", exact=True).select_option(label=f"the up-regulated set ({len(up)})")
    assert list(saved_table(page).index) == list(up.index)
    page.get_by_label("Comparison", exact=True).select_option(label="PC1")
    assert list(saved_table(page).index) == [gene for gene in usual.top_pc1.table.index if gene in up.index]


def test_hostile_names_stay_text_on_the_page_and_in_what_is_saved(hostile, show):
    page = show(render_explorer(hostile))
    find(page, f"{HOSTILE[1]} 1")
    assert page.locator("#gene-name").inner_text() == f"<b>$1$</b> ({HOSTILE[1]} 1)"
    figure = page.locator("#gene-values")
    drawing = ElementTree.fromstring(saved(page, figure.get_by_role("button", name="SVG")))
    assert {HOSTILE[2], "<i>group</i>"} <= {node.text for node in drawing.iter()}
    assert {node.tag.rpartition("}")[2] for node in drawing.iter()} <= {"svg", "g", "path", "rect", "text", "circle"}
    picture = Image.open(io.BytesIO(saved(page, figure.get_by_role("button", name="PNG"))))
    assert picture.width == round(3 * float(drawing.get("width")))
    assert (np.asarray(picture.convert("L")) < 128).mean() > 0.003
    assert set(saved_table(page).index) == set(hostile.adata.var_names)
    assert page.locator("img").count() == 0
    assert page.evaluate("window.ran") is None


def test_a_saved_table_holds_no_formula(show):
    adata = study(8, 30, n_batches=1)
    adata.var_names = ["=1+1", "@SUM(A1)", *adata.var_names[2:]]
    assert {"'=1+1", "'@SUM(A1)"} <= set(saved_table(show(render_explorer(ep.qc(adata, phenotype="group")))).index)


def test_the_keys_pick_a_gene_and_select_a_region(usual, show):
    page, table = show(render_explorer(usual)), usual.top["group"].table
    page.locator("#first-plot svg[role=img]").focus()
    for key in ("ArrowDown", "ArrowDown", "Enter", "Space", "ArrowDown", "Space"):
        page.keyboard.press(key)
    assert page.locator("#gene-name").inner_text().endswith(f"({table.index[1]})")
    assert [row[0] for row in rows(page.locator("#table"))] == list(table.index[1:3])


def test_on_a_phone_a_tap_picks_a_gene_and_a_finger_drags_out_a_region(usual, show):
    page, table = show(render_explorer(usual), width=390, has_touch=True, is_mobile=True), usual.top["group"].table
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert smallest_text(page) >= 10
    place = centre(page.locator("#first-plot .picked"))
    page.get_by_role("combobox", name="Find a gene").fill("SYM29")
    page.get_by_role("option", name="SYM291").tap()
    assert page.locator("#gene-name").inner_text() == "SYM291 (g291)"
    page.touchscreen.tap(*place)
    assert page.locator("#gene-name").inner_text() == tip(page)[0] == f"{table['symbol'].iloc[0]} ({table.index[0]})"
    page.get_by_role("button", name="Drag out a region").tap()
    box, finger = page.locator("#first-plot svg[role=img]").bounding_box(), page.context.new_cdp_session(page)
    for kind, share in (("touchStart", 0.01), ("touchMove", 0.5), ("touchMove", 0.99), ("touchEnd", None)):
        at = [{"x": box["x"] + share * box["width"], "y": box["y"] + share * box["height"]}] if share else []
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": at})
    assert "12 of 300 genes in the region" in page.locator("#table").inner_text()
    assert barriers(page) == {}


@pytest.mark.parametrize("name", ["confounded", "no_sheet", "unnamed_batch"])
def test_every_menu_of_the_gene_draws_on_any_study(name, request, show):
    page = show(render_explorer(request.getfixturevalue(name)))
    choose_each = """all => all.flatMap(menu => [...menu.options].map(option => {
        option.selected = true;
        menu.dispatchEvent(new Event("change"));
        return /NaN|undefined|Infinity/.test(document.querySelector("main").innerHTML);
    }))"""
    assert not any(page.locator(".menus select, #comparisons select").evaluate_all(choose_each))
    assert points(page.locator("#gene-scores")).count() == request.getfixturevalue(name).adata.n_obs


def test_it_shows_values_where_no_gene_was_tested(usual, show):
    page = show(render_explorer(replace(usual, top={}, top_pc1=None)))
    assert "No genes were tested" in page.locator("#summary").inner_text()
    assert points(page.locator("#gene-values")).count() == 48


def test_axe_finds_no_barrier(usual, show):
    page = show(render_explorer(usual))
    page.get_by_role("combobox", name="Find a gene").fill("SYM2")
    assert barriers(page) == {}


def test_a_pathway_is_selected_from_the_menu_with_the_changed_ones_first(usual, show):
    table = usual.top["group"].table
    risen = list(table.query("logFC > 0").index[:15])
    sets = {"idle": list(table.index[-20:]), "<b>risen</b>": risen}
    page = show(render_explorer(ep.qc(study(), phenotype="group", batch="lane", gene_sets=sets)))
    menu = page.get_by_label("Select", exact=True)
    assert menu.locator("option").all_inner_texts()[-2:] == ["<b>risen</b> (15, up)", "idle (20)"]
    menu.select_option(label="<b>risen</b> (15, up)")
    assert list(saved_table(page).index) == risen
    assert page.locator("#heat-map figcaption").inner_text() == "Heat map of <b>risen</b>"


def test_subjects_who_stay_in_their_group_are_drawn_over_time(show):
    adata = study(24, 100, n_batches=1)
    adata.obs = adata.obs[["group"]].assign(subject=[f"p{i % 8}" for i in range(24)], hours=np.arange(24) // 8 * 1.5)
    page = show(render_explorer(ep.qc(adata, phenotype="group", covariates="hours", block="subject")))
    assert page.locator("#gene-values svg[role=img]").get_attribute("aria-label").endswith("against hours")
    assert page.locator("#gene-values .joined").count() == 8
    drawing = saved(page, page.locator("#first-plot").get_by_role("button", name="SVG")).decode()
    assert ">group: treated against ctrl<" in drawing
    assert ">selected<" not in drawing


def test_genes_without_tests_get_an_ma_plot_and_no_claim_of_significance(usual, show):
    page = show(render_explorer(replace(usual, top={"group": without_tests(usual.top["group"])})))
    assert page.locator("#comparison figcaption:visible").all_inner_texts() == ["MA plot"]
    assert "FDR" not in page.locator("#comparison").inner_text()
    assert len(rows(page.locator("#table"))[0]) == 4
