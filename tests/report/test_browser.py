"""The page in Chromium."""

import shutil

import numpy as np
import pytest

from expr_pca.pl import palette
from expr_pca.report import formats, render
from tests.support.pictured import HOSTILE

OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*OFFLINE.split(), "--disable-sync"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page from a file, and fails the test if that page logs anything or asks for anything."""
    file, trouble, contexts = tmp_path / "report.html", [], []

    def opened(markup, **options):
        file.write_text(markup, encoding="utf-8")
        contexts.append(browser.new_context(offline=True, viewport={"width": 1280, "height": 800}, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("request", lambda request: request.url == file.as_uri() or trouble.append(request.url))
        page.goto(file.as_uri())
        return page

    yield opened
    for context in contexts:
        context.close()
    assert trouble == []


def rows(table):
    return [line.split("\t") for line in table.locator("tbody tr").all_inner_texts()]


def marks(figure):
    """Each point's x, y and colour."""
    read = "all => all.map(m => [m.getCTM().e, m.getCTM().f, m.getAttribute('fill')])"
    return figure.locator("svg[role=img] .points path").evaluate_all(read)


def point_at_rightmost(page, figure):
    mark = figure.locator("svg[role=img] .points path").nth(int(np.argmax([x for x, _, _ in marks(figure)])))
    mark.hover(force=True)
    return page.locator("#tip").inner_text().splitlines()


@pytest.mark.parametrize("name", ["usual", "confounded", "no_sheet", "long_names", "unnamed_batch"])
def test_every_figure_is_drawn_and_the_page_fits_screen_phone_and_paper(name, request, show):
    page = show(render(request.getfixturevalue(name)))
    assert page.locator("figure").count() == page.locator("figure svg[role=img]").count() >= 4
    assert not any(word in page.locator("main").inner_html() for word in ("NaN", "undefined", ">nan", "Infinity"))
    for media, width in (("screen", 1280), ("screen", 390), ("print", 690)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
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
    points = show(render(long_names)).locator("#scores figure").nth(1).locator("svg[role=img] .points path")
    assert len(set(points.evaluate_all("all => all.map(m => m.getAttribute('fill') + m.getAttribute('d'))"))) == 30


def test_gene_tables_sort_and_search_among_all_genes(usual, show):
    section, genes = show(render(usual)).locator("#genes-1"), usual.top["group"].table
    section.get_by_role("button", name="log₂ FC").click()
    assert [row[0] for row in rows(section)] == list(genes["logFC"].nsmallest(12).index)
    section.get_by_role("button", name="log₂ FC").click()
    assert rows(section)[0][0] == genes["logFC"].idxmax()
    section.get_by_role("searchbox").fill(" sym29")
    assert rows(section)[0][:2] == ["g29", "SYM29"]  # the exact match comes first
    assert section.get_by_role("status").inner_text() == "11 of 11"
    section.get_by_role("searchbox").fill("")
    section.get_by_role("button", name="Gene").click()
    section.get_by_role("button", name="Show more").click()
    assert [row[0] for row in rows(section)] == [f"g{i}" for i in range(62)]


def test_the_script_writes_numbers_as_the_plain_page_does(usual, show):
    plain, scripted = show(render(usual), java_script_enabled=False), show(render(usual))
    assert usual.verdict.message in plain.locator("#verdict").inner_text()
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
    frame.get_by_role("link", name="Evidence").first.click()
    assert 0 <= frame.locator("#batch").evaluate("section => Math.abs(section.getBoundingClientRect().top)") < 2
    assert frame.locator("#batch svg[role=img]").count() == 1
