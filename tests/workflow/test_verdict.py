"""The headline agrees with the findings, in studies whose truth is known."""

import anndata as ad
import numpy as np
import pytest

import expr_pca as ep
from benchmarks.validation.batch import cells
from tests.support.batch import kinds, simulated, with_effects


def qc(adata, batch="batch", **roles):
    return ep.qc(adata, phenotype="group", batch=batch, **roles)


def test_a_plain_effect_can_be_survived_and_a_clean_study_has_none():
    assert "can be trusted" in qc(simulated([8, 8], [8, 8], batch=1, seed=1)).answers[2].text
    clean = qc(simulated([8, 8], [8, 8]))
    assert [answer.question for answer in clean.answers] == ["Samples", "Model", "Result"]
    assert clean.verdict.message == (
        "All 32 samples pass. The model is ~ group + batch, as named. There is no evidence of a batch effect from "
        "'batch'. The result can be trusted."
    )


@pytest.mark.parametrize(("size", "moved"), [(8, 1), (40, 4)])
def test_columns_that_hide_each_other(size, moved):
    obs = cells([size, size], [size, size])
    obs["day"] = obs["batch"].where(np.arange(len(obs)) >= moved, "b1")
    result = qc(with_effects(obs, batch=1), ["batch", "day"])
    assert "There is a batch effect from 'batch' and 'day' (" in result.verdict.message
    assert result.batches["batch"].severity == result.answers[1].severity and result.correction is not None


def test_a_phenotype_that_is_a_covariate_cannot_be_survived():
    obs = cells([6, 6], [6, 6])
    result = qc(with_effects(obs.assign(sex=obs["group"] + "x"), batch=1), covariates="sex")
    assert "trusted" not in result.verdict.message and "cannot be told from that of 'sex'" in result.verdict.message


def test_partial_confounding_counts_the_comparisons():
    assert "in 2 of the 3 comparisons" in qc(simulated([3, 0], [3, 0], [0, 3])).verdict.message


@pytest.mark.parametrize("batch", [None, "lane"])
def test_a_batch_that_was_not_named_is_told(batch):
    obs = cells([8, 8], [8, 8]).assign(lane=list("xy") * 16)
    result = qc(with_effects(obs, batch=1), batch)
    assert "'batch' as a batch, since expression tracks it" in result.verdict.message
    obs = cells([8, 0], [0, 8]).assign(lane=list("xy") * 8).rename(columns={"batch": "LibraryPrep"})
    assert "If 'LibraryPrep' marks batches, the study is confounded" in qc(with_effects(obs), batch).verdict.message


@pytest.mark.parametrize("batch", [None, "batch"])
def test_a_corrected_matrix(batch):
    adata = simulated([8, 4], [4, 8], batch=1)
    ep.pp.combat(adata, "batch", keep="group")
    result = qc(adata, batch, layer="corrected")
    assert "This matrix was already corrected, by ComBat" in result.verdict.message and not result.top
    assert kinds(result).count("inconclusive" if batch else "corrected") == 1


@pytest.mark.parametrize("correct", [ep.pp.remove_batch_effect, ep.pp.combat])
def test_a_matrix_that_another_program_corrected(correct):
    adata = simulated([8, 4], [4, 8], batch=1)
    correct(adata, "batch", keep="group")
    result = qc(ad.AnnData(adata.layers["corrected"], obs=adata.obs))
    assert result.batches["batch"].status == "inconclusive" and "may have been corrected" in result.verdict.message


def test_the_advised_design_keeps_numbered_batches_as_labels():
    adata = simulated([3, 3, 3], [3, 3, 3], batch=1)
    adata.obs["b"] = adata.obs.pop("batch").map({"b0": 17, "b1": 4, "b2": 60}).astype(int)
    assert qc(adata, "b").batches["b"].formula == "~ group + factor(b)"


def test_a_batch_that_was_not_named_makes_no_outliers():
    result = qc(simulated([7, 1], [1, 7], batch=3), None)
    assert "suspect" in kinds(result) and result.samples.flagged == ()


def test_a_study_too_small_to_clear_its_columns_does_not_reassure():
    assert "cannot rule out" in qc(simulated([2, 1], [1, 2]), None).verdict.message
    noise = ad.AnnData(np.random.default_rng(0).normal(8, 1, (32, 400)), obs=cells([8, 8], [8, 8]))
    assert "no batch shows" in qc(noise, None).verdict.message
