"""Reading the report and the explorer in a browser."""

import numpy as np
import pytest


def rows(table):
    return [line.split("\t") for line in table.locator("tbody tr").all_inner_texts()]


def points(figure):
    return figure.locator("svg[role=img] .points path")


def marks(figure):
    """Each point's x, y and colour."""
    return points(figure).evaluate_all("all => all.map(m => [m.getCTM().e, m.getCTM().f, m.getAttribute('fill')])")


def rightmost(figure):
    return points(figure).nth(int(np.argmax([x for x, _, _ in marks(figure)])))


def tip(page):
    return page.locator("#tip").inner_text().splitlines()


def centre(locator):
    """Where something is in the window, once it is in view."""
    locator.wait_for(state="attached")
    # In one step, since a plot draws its marks anew when the pointer moves over a table.
    box = locator.evaluate_all("([it]) => (it.scrollIntoViewIfNeeded(), it.getBoundingClientRect().toJSON())")
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def smallest_text(page):
    """The least size of any figure's text on the screen, in pixels."""
    size = "text => parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a"
    return min(page.locator("svg text:visible").evaluate_all(f"all => all.map({size})"))


def barriers(page):
    """What axe-core finds against the page: each rule that is broken, with its first instance."""
    axe = pytest.importorskip("axe_playwright_python.sync_playwright").Axe()
    return {rule["id"]: rule["nodes"][0]["html"][:200] for rule in axe.run(page).response["violations"]}
