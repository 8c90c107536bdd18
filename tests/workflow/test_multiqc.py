import json
import subprocess
import sys

import pytest

import expr_pca as ep

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    adata = ep.datasets.bladder()
    adata.obs_names = [HOSTILE, *adata.obs_names[1:]]
    adata.obs[HOSTILE] = adata.obs.pop("batch")
    result, folder = ep.qc(adata, phenotype="cancer", batch=HOSTILE), tmp_path_factory.mktemp("qc")
    result.write(folder)
    return result, folder


def test_the_files_hold_the_scores_and_no_markup_of_the_users(written):
    result, folder = written
    texts = {path.name: path.read_text() for path in folder.glob("*_mqc.json")}
    assert len(texts) == 3 and not any(HOSTILE in text for text in texts.values())
    points = json.loads(texts["expr_pca_scores_mqc.json"])["data"]
    assert [point["x"] for point in points.values()] == ep.get.scores(result.adata)["PC1"].tolist()


@pytest.mark.peers
def test_multiqc_shows_them(written, tmp_path):
    result, folder = written
    command = [sys.executable, "-m", "multiqc", folder, "-o", tmp_path, "--strict", "--no-version-check", "--no-ai"]
    subprocess.run(command, check=True, capture_output=True)
    page = (tmp_path / "multiqc_report.html").read_text()
    assert f"Verdict: {result.severity}" in page and "expr_pca_scores_plot" in page and HOSTILE not in page
    rows = (tmp_path / "multiqc_data/multiqc_expr_pca_samples_table.txt").read_text().splitlines()
    assert len(rows) == 1 + result.adata.n_obs
