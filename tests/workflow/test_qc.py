import json
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import expr_pca as ep
from expr_pca.core.svd.centred import Centred
from expr_pca.study import slots

STORED = Path(__file__).parents[1] / "fixtures/format_1"


def noise(n, genes=300, **columns):
    obs = pd.DataFrame(columns, index=[f"s{i}" for i in range(n)])
    return ad.AnnData(np.random.default_rng(n).normal(8, 1, (n, genes)), obs=obs)


def test_the_input_is_left_alone_and_runs_repeat():
    adata = noise(12, group=list("ab") * 6, lane=[1] * 6 + [2] * 6)
    adata.X = np.rint(np.exp2(adata.X))
    before = adata.copy()
    first, second = (ep.qc(adata, phenotype="group", batch="lane") for _ in range(2))
    np.testing.assert_array_equal(adata.X, before.X)
    pd.testing.assert_frame_equal(adata.obs, before.obs)
    assert not (adata.uns or adata.obsm or adata.varm or "counts" in adata.layers)
    assert first.summary() == second.summary() and first.values == "counts"


@pytest.mark.parametrize("n", [3, 4, 5, 7])
def test_tiny_studies_say_that_they_cannot_tell(n, tmp_path):
    result = ep.qc(noise(n, group=list("abababa")[:n], lane=list("xxyyxxy")[:n]), phenotype="group", batch="lane")
    assert result.batches["lane"].status == ("none" if n == 7 else "inconclusive")  # from 4 residual df, it can tell
    assert ("no evidence" if n == 7 else "cannot tell") in result.verdict.message
    assert all(path.exists() for path in result.write(tmp_path))


def test_missing_values_and_no_sheet(tmp_path):
    adata = noise(20)
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.1] = np.nan
    result = ep.qc(adata)
    result.write(tmp_path)
    assert "No batch column" in result.verdict.message and any("missing" in note for note in result.notes)
    assert np.isfinite(pd.read_csv(tmp_path / "pc_scores.tsv", sep="\t", index_col=0)).all(axis=None)


def test_odd_column_names_get_their_own_safe_files(tmp_path):
    columns = {"../a/b": list("ab") * 8, "pc1": list("aabb") * 4, "run (day)": ["x"] * 8 + ["y"] * 8}
    result = ep.qc(noise(16, **columns), phenotype=["../a/b", "pc1"], batch="run (day)")
    written = result.write(tmp_path)
    assert {path.name for path in written} >= {"top_genes_.._a_b.tsv", "top_genes_pc1_.tsv", "top_genes_PC1.tsv"}
    assert set(written) == set(tmp_path.iterdir())
    assert list(ep.read(tmp_path / "results.h5ad").obs) == list(columns)


def test_a_failed_write_leaves_nothing(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    result = ep.qc(noise(8))
    monkeypatch.setattr(ep.io, "write_h5ad", full_disk)
    with pytest.raises((OSError, ep.InputError), match="No space"):
        result.write(tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_notebook_shows_the_report():
    assert "&lt;!DOCTYPE html" in ep.qc(noise(8))._repr_html_()


def test_format_1_opens_whole():
    """These files were written once and are never regenerated."""
    summary = json.loads((STORED / "summary.json").read_text())
    adata = ep.read(STORED / "results.h5ad")
    assert adata.shape == (summary["n_samples"], summary["n_genes"])
    assert slots.record(adata, "qc")["findings"] == summary["findings"]
    np.testing.assert_allclose(ep.get.variance(adata)["variance_ratio"], summary["variance_ratio"])
    fit = ep.tl.ebayes(ep.tl.lm_fit(adata, "~ PC1"))
    assert fit.voom and len(ep.tl.top_table(fit)) == adata.n_vars
    again = ep.qc(adata, **summary["columns"]).summary()
    assert again.keys() >= summary.keys() - {"files"}
    assert again["batches"]["lane"]["variance_share"] == pytest.approx(summary["batches"]["lane"]["variance_share"])


@pytest.mark.parametrize(
    ("matrix", "sheet", "roles", "pcs", "share"),
    [
        ("pasilla/pasilla_gene_counts.tsv", "pasilla_sample_annotation.csv", "condition type", (0.387, 0.303), 0.228),
        ("law_GSE63310/counts.csv", "samples.csv", "group lane", (0.737, 0.145), 0.034),
    ],
)
def test_known_verdicts(real_data, matrix, sheet, roles, pcs, share):
    path, (phenotype, batch) = real_data / "batch_datasets" / matrix, roles.split()
    result = ep.qc(path, path.with_name(sheet), phenotype=phenotype, batch=batch)
    test = result.batches[batch]
    assert (test.status, round(test.variance_share, 3)) == ("batch_effect", share)
    np.testing.assert_allclose(result.variance_ratio[:2], pcs, atol=6e-4)


@pytest.mark.parametrize("scale", [False, True])
def test_the_trial_correction_starts_from_the_plain_components(scale, monkeypatch):
    adata = ep.datasets.bladder()
    plain = ep.get.scores(ep.tl.pca(adata, copy=True), 5)
    squared, gram = [], Centred.gram
    monkeypatch.setattr(Centred, "gram", lambda self, side: squared.append(self.x) or gram(self, side))
    result = ep.qc(adata, phenotype="cancer", batch="batch", scale=scale)
    np.testing.assert_allclose(result.correction.scores_before, plain, atol=1e-8)
    if not scale:
        assert sum(x is result.adata.X for x in squared) == 1
