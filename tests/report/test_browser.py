"""The report in Chromium, with a mouse, a finger and the keys."""

import numpy as np
import pytest

from expr_pca.pl import palette
from expr_pca.report import formats, render
from tests.support.browsing import barriers, centre, marks, points, rightmost, rows, smallest_text, tip
from tests.support.pictured import HOSTILE


def point_at_rightmost(page, figure):
    rightmost(figure).hover(force=True)
    return tip(page)


@pytest.mark.parametrize("name", ["usual", "confounded", "no_sheet", "long_names", "unnamed_batch"])
def test_every_figure_is_drawn_and_the_page_fits_screen_phone_and_paper(name, request, show):
    page = show(render(request.getfixturevalue(name)))
    assert page.locator("figure").count() == page.locator("figure svg[role=img]").count() >= 4
    assert not any(word in page.locator("main").inner_html() for word in ("NaN", "undefined", ">nan", "Infinity"))
    for media, width in (("screen", 1280), ("screen", 390), ("print", 690)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate("new Promise(requestAnimationFrame)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator(".scroll").evaluate_all("all => all.every(box => box.scrollWidth <= box.clientWidth + 1)")
    assert not page.locator("select").first.is_visible()


def test_pointing_names_the_sample_and_the_menus_choose_components_and_colours(usual, show):
    page, adata = show(render(usual)), usual.adata
    figure, scores = page.locator("#scores figure").first, adata.obsm["X_pca"]
    figure.get_by_label("x", exact=True).select_option(label="PC3")
    assert f"PC3 ({usual.variance_ratio[2]:.1%})" in figure.text_content()
    sample = adata.obs.iloc[scores[:, 2].argmax()]
    assert point_at_rightmost(page, figure) == [sample.name, f"group: {sample['group']}", f"lane: {sample['lane']}"]

    figure.get_by_label("Colour").select_option(label="lane")
    x, y, colors = zip(*sorted(marks(figure)), strict=True)
    order = scores[:, 2].argsort()
    assert list(colors) == [palette.COLORS[int(lane[-1]) - 1] for lane in adata.obs["lane"].iloc[order]]
    assert np.corrcoef(x, scores[order, 2])[0, 1] > 0.9999
    assert np.corrcoef(y, scores[order, 1])[0, 1] < -0.9999  # y runs down the screen
    assert figure.locator("figcaption").inner_text() == "By lane"

    figure.get_by_label("Colour").select_option(label="age")
    assert point_at_rightmost(page, figure)[-1] == f"age: {sample['age']:g}"


def test_thirty_batches_all_look_different(long_names, show):
    drawn = points(show(render(long_names)).locator("#scores figure").nth(1))
    assert len(set(drawn.evaluate_all("all => all.map(m => m.getAttribute('fill') + m.getAttribute('d'))"))) == 30


def test_gene_tables_sort_and_search_among_all_genes(usual, show):
    section, genes = show(render(usual)).locator("#genes-1"), usual.top["group"].table
    section.get_by_role("button", name="logFC").click()
    assert [row[0] for row in rows(section)] == list(genes["logFC"].nsmallest(12).index)
    section.get_by_role("button", name="logFC").click()
    assert rows(section)[0][0] == genes["logFC"].idxmax()
    section.get_by_role("searchbox").fill(" sym29")
    assert rows(section)[0][:2] == ["g29", "SYM29"]  # the exact match comes first
    assert section.get_by_role("status").inner_text() == "11 of 11 genes matching “sym29”, sorted by logFC, descending"
    section.get_by_role("searchbox").fill("")
    section.get_by_role("button", name="Gene").click()
    section.get_by_role("button", name="Show more").click()
    assert [row[0] for row in rows(section)] == [f"g{i}" for i in range(62)]
    section.page.emulate_media(media="print")
    assert "62 of 300 genes, sorted by Gene, ascending" in section.inner_text()
    assert "strongest" not in section.inner_text()


def test_the_script_writes_numbers_as_the_plain_page_does(usual, show):
    plain, scripted = show(render(usual), java_script_enabled=False), show(render(usual))
    assert all(answer.text in plain.locator("#verdict").inner_text() for answer in usual.answers)
    assert rows(plain.locator("#genes-1")) == rows(scripted.locator("#genes-1"))
    scripted.locator("#genes-1").get_by_role("button", name="Adjusted p").dblclick()
    largest = usual.top["group"].table["adj.P.Val"].max()
    assert rows(scripted.locator("#genes-1"))[0][-1] == formats.p_value(largest)


def test_hostile_names_stay_text(hostile, show):
    page = show(render(hostile))
    figure = page.locator("#scores figure").first
    assert point_at_rightmost(page, figure)[0] == hostile.adata.obs_names[hostile.adata.obsm["X_pca"][:, 0].argmax()]
    figure.get_by_label("Colour").select_option(index=1)
    assert figure.locator("figcaption").inner_text() == f"By {HOSTILE[1]}"
    page.locator("#genes-1").get_by_role("searchbox").fill(f"{HOSTILE[1]} 1")
    assert rows(page.locator("#genes-1"))[0][:2] == [f"{HOSTILE[1]} 1", "<b>$1$</b>"]
    assert "<i>group</i>" in page.locator("#verdict").inner_text()
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.evaluate("window.ran") is None


def test_it_works_in_a_notebooks_frame(usual, show):
    frame = show(usual._repr_html_()).frame_locator("iframe")
    link = frame.get_by_role("link", name="Evidence").first
    link.click()
    assert -1 < frame.locator(link.get_attribute("href")).evaluate("node => node.getBoundingClientRect().top") < 60
    assert frame.locator("#batch svg[role=img]").count() >= 1
    assert frame.locator("a[href^='explore.html']").count() == 0


def test_a_row_that_is_searched_for_pointed_at_or_clicked_is_ringed_in_the_plots(usual, show):
    page, genes = show(render(usual)), usual.top["group"].table
    section = page.locator("#genes-1")
    rings = section.locator(".ring.gene")
    section.get_by_role("searchbox").fill(genes["symbol"].iloc[40])
    assert rings.count() == 2  # in the volcano and in the MA plot
    page.mouse.move(*centre(rings.first))
    assert tip(page)[0] == f"{genes['symbol'].iloc[40]} ({genes.index[40]})"
    section.get_by_role("searchbox").fill("")
    assert rings.count() == 0
    section.locator("tbody tr").nth(8).hover()
    assert rings.count() == 2
    section.locator("tbody tr").nth(9).click()
    page.mouse.move(*centre(section.locator(".ring.picked").first))
    assert tip(page)[0].endswith(f"({genes.index[9]})")
    assert section.locator(".explore a").get_attribute("href").endswith(f"#comparison=1&gene={genes.index[9]}")


def test_each_name_in_a_volcano_has_a_line_and_touches_no_dot(usual, show):
    volcano = show(render(usual)).locator("#genes-1 svg[role=img]").first
    assert volcano.locator(".name").count() == volcano.locator(".leader").count() >= 4
    touched = """plot => {
        const paths = [...plot.querySelectorAll(".cloud")].map(cloud => cloud.getAttribute("d")).join("");
        const dots = [...paths.matchAll(/M(.+?) (.+?)h/g)];
        const touches = ({x, y, width, height}) =>
            dots.some(([, a, b]) => a > x - 2 && a < x + width + 2 && b > y && b < y + height);
        return [dots.length, [...plot.querySelectorAll(".name")].filter(name => touches(name.getBBox())).length];
    }"""
    n_dots, n_touching = volcano.evaluate(touched)
    assert n_dots > 50
    assert n_touching == 0


def test_a_legends_entry_singles_out_its_samples(usual, show):
    figure = show(render(usual)).locator("#scores figure").nth(1)
    figure.get_by_role("button", name="L02").click()
    shown = figure.locator("svg[role=img] .points path:not(.faded)")
    assert shown.evaluate_all("all => all.map(mark => mark.getAttribute('fill'))") == [palette.COLORS[1]] * 8
    figure.get_by_role("button", name="L02", pressed=True).click()
    assert shown.count() == 24


def test_the_dendrograms_strips_share_no_colour(usual, show):
    strips = show(render(usual)).locator("#clusters rect.strip")
    fills = strips.evaluate_all("all => all.map(box => box.getAttribute('fill'))")
    assert [len(set(part)) for part in (fills[:24], fills[24:], fills)] == [2, 3, 5]


def test_on_a_phone_text_is_legible_tips_stay_and_wide_tables_say_so(long_names, show):
    page = show(render(long_names), width=390, has_touch=True, is_mobile=True)
    assert smallest_text(page) >= 10
    overflowing = "all => all.filter(node => node.scrollWidth > node.clientWidth + 1).length"
    assert page.locator(".map td").evaluate_all(overflowing) == 0
    assert page.locator(".cue:visible").count() == page.locator(".scroll:visible").evaluate_all(overflowing) > 0
    page.get_by_role("button", name="Sections").tap()
    page.get_by_role("link", name="Score plots").tap()
    assert not page.locator("#menu").is_visible()
    page.touchscreen.tap(*centre(rightmost(page.locator("#scores figure").first)))
    assert tip(page)[0] == long_names.adata.obs_names[long_names.adata.obsm["X_pca"][:, 0].argmax()]
    page.locator("#scores h2").tap()
    assert tip(page) == []


def test_the_keys_name_a_point_and_copy_the_methods(usual, show):
    page = show(render(usual), permissions=["clipboard-read"])
    by_pc1 = usual.adata.obs_names[usual.adata.obsm["X_pca"][:, 0].argsort()]
    page.locator("#scores figure").first.get_by_label("y", exact=True).focus()
    for key, sample in (("Tab", None), ("ArrowRight", by_pc1[0]), ("ArrowRight", by_pc1[1]), ("End", by_pc1[-1])):
        page.keyboard.press(key)
        assert tip(page)[:1] == ([sample] if sample else [])
    page.get_by_role("link", name="Methods").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("navigator.clipboard.readText()").strip() == page.locator("#paste").inner_text()


@pytest.mark.parametrize("width", [1280, 390])
def test_axe_finds_no_barrier(usual, show, width):
    assert barriers(show(render(usual), width=width)) == {}
