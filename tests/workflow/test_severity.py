"""A finding is a warning only if it changes the answer, and it says by how much."""

import numpy as np
import pytest

from expr_pca.checks import consequence
from tests.support.choice import finding, leaning, qc, shifted, two_groups


def with_outlier(size, effect, sd):
    adata = two_groups(size, effect)
    adata.X[0] += np.random.default_rng(5).normal(0, sd, adata.n_vars)
    return adata


def test_an_outlier_that_changes_nothing_is_a_note():
    result = qc(with_outlier(20, 2, 1))
    assert finding(result, "outlier").severity == result.severity == result.samples.findings[0].severity == "note"
    assert "'s0'" in result.answers[0].text and "can be trusted" in result.answers[2].text


def test_an_outlier_that_hides_genes_is_a_warning_with_the_figures_of_a_run_without_it():
    adata = with_outlier(6, 1.2, 3)
    result = qc(adata)
    found, before = finding(result, "outlier"), set(result.top["group"].significant)
    after = set(qc(adata, exclude="s0").top["group"].significant)
    figures = found.evidence["consequence"]
    assert found.severity == "warning" and "Without 's0'" in found.message
    assert (figures["genes"], figures["remain"], figures["enter"]) == tuple(
        map(len, (before, before & after, after - before))
    )


@pytest.mark.parametrize(("first", "severity"), [(6, "note"), (10, "warning")])
def test_a_named_batch_is_a_warning_if_ignoring_it_would_mislead(first, severity):
    labels = leaning(12, first)
    result = qc(shifted(two_groups(run=labels), labels), batch="run")
    assert finding(result, "batch_effect").severity == result.summary()["batches"]["run"]["severity"] == severity


def test_a_smooth_factor_that_leans_is_a_warning_and_stays_out_of_the_model():
    adata, rng = two_groups(20), np.random.default_rng(1)
    scores = np.r_[np.linspace(-1.5, 1.5, 20), np.linspace(-0.2, 2.8, 20)]
    adata.X += np.outer(scores, rng.normal(0, 0.6, adata.n_vars) * (rng.random(adata.n_vars) < 0.25))
    result = qc(adata)
    assert (result.model.formula, finding(result, "hidden_factor").severity) == ("~ group", "warning")


def test_a_confounded_study_is_told_so_beside_pc1():
    result = qc(two_groups(run=leaning(12, 12)), batch="run")
    assert result.verdict.message.startswith("This study cannot answer its question")
    assert result.top_pc1.table.attrs["caveat_kinds"][0] == "confounded"


@pytest.mark.parametrize("seed", range(10))
def test_lost_precision_alone_overturns_no_gene(seed):
    from scipy import stats

    rng = np.random.default_rng(seed)
    z, inflation = rng.normal(0, 3, 500), rng.uniform(1.2, 4)
    before = consequence.Tested(2 * stats.norm.sf(abs(z)), z)
    after = consequence.Tested(2 * stats.norm.sf(abs(z) / np.sqrt(inflation)), z, inflation)
    found = consequence.Consequence.between("group", before, after)
    assert found.n_remain < found.n_before and found.weight(of_samples=True) == 0
