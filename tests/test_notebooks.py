import json
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import expr_pca as ep

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@each_notebook
def test_it_is_stored_without_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


@each_notebook
def test_it_runs_and_draws(path, monkeypatch, tmp_path):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # so that the kernel draws inline
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": FOLDER}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 4
    assert not [output["text"] for output in outputs if "RuntimeWarning" in output.get("text", "")]


def test_the_published_figures_of_the_full_tissue_data():
    try:
        adata = ep.datasets.tissues(full=True, download=False)
    except ep.InputError as reason:
        pytest.skip(f"the full tissue file is needed: {reason}")
    published = json.loads((FOLDER / "tissues_published.json").read_text(encoding="utf-8"))
    ep.tl.pca(adata)
    assert adata.shape == (189, 22_215)
    assert adata.obs["tissue"].value_counts().to_dict() == published["tissues"]
    np.testing.assert_allclose(adata.uns["pca"]["variance_ratio"][:2], published["shares"], atol=0.01)
    for first, second, distance in published["distances"]:  # samples are numbered from 1
        assert np.linalg.norm(adata.X[first - 1] - adata.X[second - 1]) == pytest.approx(distance, abs=1e-4)
    for kind, ours in [("unit", ep.get.loadings(adata, 5)), ("scaled", ep.get.scaled_loadings(adata, 5))]:
        theirs = np.array(list(published[kind].values()))
        block = ours.loc[list(published[kind])].to_numpy()
        np.testing.assert_allclose(block * np.sign(np.sum(block * theirs, axis=0)), theirs, rtol=1e-5)
