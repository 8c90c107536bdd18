import numpy as np
import pytest
from matplotlib.figure import Figure

import expr_pca as ep
from expr_pca.checks import partition
from expr_pca.checks.check import Checks
from expr_pca.study.roles import Roles
from expr_pca.study.unpacked import Study
from tests.support.linear import stored_study
from tests.support.mixed import lmer_study, repeated


def planted(n_genes=200):
    """Variances of 2 for subjects, 1 for the group and 1 for noise."""
    adata, rng = repeated([4] * 40, n_genes, subject_sd=0), np.random.default_rng(2)
    adata.X = 2 * adata.X + np.repeat(rng.normal(0, np.sqrt(2), (40, n_genes)), 4, axis=0)
    adata.X += 2 * (adata.obs[["group"]].to_numpy() == "b")
    return adata


def test_planted_shares_are_found():
    found = ep.tl.variance_partition(planted(), "~ group + (1 | subject) + (1 | run)")
    assert list(found.columns) == ["group", "subject", "run", "residual"]
    np.testing.assert_allclose(found.mean(), [0.25, 0.5, 0, 0.25], atol=0.025)
    np.testing.assert_allclose(found.sum(axis=1), 1)


def test_a_slope_counts_with_its_mean_variance_over_the_samples():
    adata = lmer_study(uneven=False)
    parts, time = ep.tl.lm_fit(adata, "~ (time | subject)").variance_components, adata.obs["time"]
    subject = parts.iloc[:, :3] @ [1, (time**2).mean(), 2 * time.mean()]
    found = ep.tl.variance_partition(adata, "~ (time | subject)")
    np.testing.assert_allclose(found["1 + time | subject"], subject / (subject + parts["residual"]))


@pytest.mark.parametrize("formula", ["~ group + time", "~ time + (1 | subject)"])
def test_the_scale_of_the_weights_does_not_matter_and_a_constant_gene_has_no_shares(formula):
    adata = repeated(uneven=True)
    adata.X[:, 0] = 3
    found = ep.tl.variance_partition(adata, formula, weights=np.full(adata.shape, 50.0))
    np.testing.assert_allclose(found, ep.tl.variance_partition(adata, formula), atol=1e-6)
    assert list(found.index[found.isna().any(axis=1)]) == ["g0"]


def test_counts_are_partitioned_under_voom():
    found = ep.tl.variance_partition(stored_study(counts=True), "~ group + (1 | subject)")
    assert 0.15 < found["subject"].mean() < 0.5


def test_fixed_terms_that_overlap_are_refused():
    with pytest.raises(ep.InputError, match="'group', 'subject', since they overlap"):
        ep.tl.variance_partition(repeated(), "~ group + subject")


def test_qc_partitions_some_genes_net_of_chance_where_there_are_subjects_or_batches():
    adata = planted(1500)
    found = partition.for_qc(Study.of(adata, Roles(("group", "visit"), block="subject")), Checks())
    assert (found.formula, len(found.genes)) == ("~ group + visit + (1 | subject)", 1000)
    np.testing.assert_allclose(found.genes.mean(), [0.24, 0, 0.5, 0.25], atol=0.02)
    assert found.summary()["variance_partition"]["median_share"]["visit"] < 1e-3
    assert partition.for_qc(Study.of(adata, Roles(("group",))), Checks()) is None


def test_the_violins_are_in_order_of_their_medians():
    shares = ep.tl.variance_partition(planted(60), "~ group + (1 | subject)")
    ax = ep.pl.variance_partition(shares, ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["subject", "group", "residual"]
