"""The size of report.html and explore.html, and how long Chromium takes to open them and to answer.

Run with `python -m benchmarks.pages`. A time runs from the event to the next painted frame.
"""

import os
import shutil
import statistics
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import expr_pca as ep
from benchmarks.datasets import USUAL, Study
from expr_pca.report import render, render_explorer

PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
#: What a reader does, for k from 1 to 5.
ROW = "document.querySelectorAll('{} tbody tr')[k].click()"
MENU = """const menu = document.querySelector('{} select');
    menu.selectedIndex = {}; menu.dispatchEvent(new Event('change'))"""
PLOT = """const plot = document.querySelector('#first-plot svg'), box = plot.getBoundingClientRect();
    plot.dispatchEvent(new MouseEvent('click', {clientX: box.x + box.width / 2 + 9 * k, clientY: box.y + 260}))"""
ACTIONS = {
    render: {"click a row": ROW.format("#genes-2")},
    render_explorer: {
        "click a row": ROW.format("#table"),
        "click in the volcano": PLOT,
        "sort": "document.querySelectorAll('#table th button')[k - 1].click()",
        "select": MENU.format("#selections", "1 + k % 2"),
        "change the comparison": MENU.format("#comparisons", "k"),
    },
}


def analysis():
    """Seven groups, so eight tables with the F test's and PC1's, and four batches that get a trial correction."""
    adata, rng = Study(USUAL[0]).adata(), np.random.default_rng(0)
    groups = np.arange(adata.n_obs) % 7
    adata.obs = adata.obs[["batch"]].assign(tissue=[f"t{group}" for group in groups])
    adata.X += (rng.normal(0, 1, (7, adata.n_vars)) * rng.random(adata.n_vars) ** 4)[groups]
    adata.var_names = [f"{200000 + i}_s_at" for i in range(adata.n_vars)]
    adata.var["symbol"] = [f"GENE{i}" for i in range(adata.n_vars)]
    return ep.qc(adata, phenotype="tissue", batch="batch")


def measure(browser, file, actions):
    page = browser.new_page(offline=True)
    page.goto(file.as_uri())
    print(f"{file.name}: {file.stat().st_size / 1e6:.1f} MB, open in {page.evaluate(PAINTED):.0f} ms")
    print(" ", " ".join(page.locator("header .remark, header .facts").first.inner_text().split()))
    for name, action in actions.items():
        timed = f"async k => {{ const start = performance.now(); {action}; return await {PAINTED} - start }}"
        times = [page.evaluate(timed, k) for k in range(1, 6)]
        print(f"  {name}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")
    page.close()


def main():
    result = analysis()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for name, make in (("report.html", render), ("explore.html", render_explorer)):
            (file := Path(folder) / name).write_text(make(result), encoding="utf-8")
            measure(browser, file, ACTIONS[make])
    print(f"Load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
