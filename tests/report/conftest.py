import shutil

import numpy as np
import pytest

import expr_pca as ep
from tests.support.pictured import HOSTILE, hostile_study, study

OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*OFFLINE.split(), "--disable-sync"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page from a file, and fails the test if that page logs anything or asks for anything."""
    file, trouble, contexts = tmp_path / "report.html", [], []

    def opened(markup, width=1280, address="", **options):
        file.write_text(markup, encoding="utf-8")
        contexts.append(browser.new_context(offline=True, viewport={"width": width, "height": 800}, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on(
            "request",
            lambda request: request.url.startswith((file.as_uri(), "blob:", "data:")) or trouble.append(request.url),
        )
        page.goto(file.as_uri() + address)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert trouble == []


@pytest.fixture(scope="package")
def usual():
    return ep.qc(study(), phenotype="group", batch="lane")


@pytest.fixture(scope="package")
def hostile():
    with pytest.warns(ep.StudyWarning, match="PC1 is mostly one sample"):
        return ep.qc(hostile_study(), phenotype="<i>group</i>", batch=HOSTILE[1])


@pytest.fixture(scope="package")
def confounded():
    adata = study(12, n_batches=1)
    adata.obs["lane"] = np.where(adata.obs["group"] == "ctrl", "L1", "L2")
    return ep.qc(adata, phenotype="group", batch="lane")


@pytest.fixture(scope="package")
def no_sheet():
    return ep.qc(study(3, 50).to_df().T)


@pytest.fixture(scope="package")
def long_names():
    """30 batches, an outlier and missing values, all under names that are too long."""
    adata, rng = study(90, n_batches=30), np.random.default_rng(0)
    adata.X[5] += rng.normal(0, 1.5, adata.n_vars)
    adata.X[rng.random(adata.shape) < 0.01] = np.nan
    adata.obs_names = [f"Project_2019_cohort_RNAseq_well{i}_L001_R1.Aligned.sortedByCoord.out" for i in range(90)]
    adata.obs["lane"] = "HiSeq4000_flowcell_H7TK2BBXX_" + adata.obs["lane"]
    adata.obs["group"] += "_with_a_very_long_description_of_the_treatment" * 3
    return ep.qc(adata, phenotype="group", batch="lane", covariates="age")


@pytest.fixture(scope="package")
def unnamed_batch():
    adata = study(n_batches=4)
    adata.obs["run date"] = [f"2020-0{lane[-1]}-1{i % 2}" for i, lane in enumerate(adata.obs.pop("lane"))]
    adata.obs.loc["s2", "age"] = np.nan
    return ep.qc(adata, phenotype="group")
