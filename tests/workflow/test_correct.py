import numpy as np
import pandas as pd
import pytest

import expr_pca as ep
from expr_pca.messages import in_terminal
from tests.support.corrections import simulate


def with_stage(name="stage", cells=((4, 4),) * 3, levels=("early", "late", "late")):
    """A study whose batches follow another column."""
    adata = simulate(cells)
    adata.obs[name] = adata.obs["batch"].map(dict(zip("xyz", levels, strict=True)))
    return adata


def others(audit):
    return {f.evidence["column"]: f.severity for f in audit.findings if f.kind == "correction_other_column"}


def test_a_column_that_goes_with_the_batch_stops_the_run_until_that_is_meant():
    with in_terminal.set(True), pytest.raises(ep.InputError, match=r"(?s)also remove 'stage'.*--allow-loss stage"):
        ep.correct(with_stage(), batch="batch", keep="group")
    result = ep.correct(with_stage(), batch="batch", keep="group", allow_loss="stage")
    assert others(result.audit) == {"stage": "warning"}
    assert result.audit.other_columns.loc["stage", "after"] < 0.001 < result.audit.other_columns.loc["stage", "before"]
    with pytest.raises(ep.InputError, match="no column 'stag'"):
        ep.correct(with_stage(), batch="batch", keep="group", allow_loss="stag")


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("FlowCell", "abc"),
        ("when", ("2021-03-01", "2021-03-09", "2021-04-01")),
        ("mapped_reads", (1e7, 2.5e7, 3e7)),
        ("donor", "abc"),
    ],
)
def test_records_of_processing_and_individuals_are_only_named(name, levels):
    result = ep.correct(with_stage(name, levels=levels), batch="batch", keep="group")
    assert others(result.audit) == {name: "note"}


@pytest.mark.parametrize("matters", [True, False])
def test_a_column_that_overlaps_the_batch_counts_if_genes_follow_it(matters):
    adata = simulate([(10, 10), (10, 10)])
    male = (np.arange(40) % 10 < 2) ^ (adata.obs["batch"] == "y").to_numpy()
    adata.obs["sex"] = np.where(male, "M", "F")
    adata.X[:, :15] += 2 * matters * male[:, None]
    if not matters:
        assert others(ep.correct(adata, batch="batch", keep="group").audit) == {}
        return
    with pytest.raises(ep.InputError, match=r"(?s)loses 36% .*keep='sex'"):
        ep.correct(adata, batch="batch", keep="group")
    corrected = ep.correct(adata, batch="batch", keep=["group", "sex"]).adata.layers["corrected"]
    assert (corrected[male, :15].mean() - corrected[~male, :15].mean()) == pytest.approx(2, abs=0.15)


def test_covariates_are_protected_and_removal_has_its_own_option():
    adata = simulate([(10, 10), (10, 10)])
    rin = adata.obs["rin"] = np.random.default_rng(1).normal(size=40)
    adata.X += rin[:, None]

    def slope(**options):
        corrected = ep.correct(adata, batch="batch", keep="group", **options).adata.layers["corrected"]
        return np.polyfit(rin, corrected.mean(axis=1), 1)[0]

    adata = ep.pp.normalize(adata, values="log", copy=True)
    with pytest.warns(ep.StudyWarning, match="protects 'rin'.*remove="):
        assert slope(covariates="rin", values="log") == pytest.approx(1, abs=0.05)
    assert slope(remove="rin", values="log") == pytest.approx(0, abs=0.05)
    with pytest.raises(ep.InputError, match="remove= is an option of method='linear'"):
        slope(remove="rin", method="combat")


def test_the_curve_of_a_protected_number_is_not_lost_unseen():
    adata = simulate([(4, 4)] * 3)
    adata.obs["day"] = [1, 2] * 4 + [4] * 8 + [8] * 8
    with pytest.raises(ep.InputError, match="Only a straight line along 'day'"):
        ep.correct(adata, batch="batch", keep=["group", "day"])


def test_a_measured_batch_is_removed_as_a_slope():
    adata = simulate(batch_effect=0)
    adata.obs = adata.obs[["group"]].assign(quality=np.random.default_rng(1).uniform(5, 9, 24))
    adata.X[:, :100] += adata.obs["quality"].to_numpy()[:, None] / 2
    result = ep.correct(adata, batch="quality", keep="group")
    assert result.audit.formula == "~ group + quality" and result.audit.findings[0].severity == "ok"
    with pytest.raises(ep.InputError, match="'quality' is a quantity"):
        ep.correct(adata, batch="quality", keep="group", method="combat")


def test_qc_says_in_one_sentence_why_it_tried_no_correction():
    result = ep.qc(with_stage(), phenotype="group", batch="batch", covariates="stage")
    assert result.skipped["Correction"] == "It would remove 'stage' along with the batch, so it was not tried."


def test_a_centred_matrix_has_nothing_to_remove():
    adata = simulate()
    adata.X = (adata.to_df() - adata.to_df().groupby(adata.obs["batch"]).transform("mean")).to_numpy()
    with pytest.raises(ep.InputError, match="already been centred"):
        ep.correct(adata, batch="batch", keep="group")


def test_genes_of_one_cell_of_two_kept_columns_pass_the_filter():
    adata = simulate([(6, 6), (6, 6)], counts=True)
    adata.obs["stage"] = np.tile(["early", "late"], 12)
    adata.X[:, 0] *= ((adata.obs["group"] == "b") & (adata.obs["stage"] == "late")).to_numpy()
    assert "g0" in ep.correct(adata, batch="batch", keep=["group", "stage"]).adata.var_names


def test_a_correction_that_makes_the_batch_worse_says_so():
    audit = ep.correct(simulate([(3, 3)] * 3, batch_effect=0), batch="batch", keep="group").audit
    assert audit.findings[0].message.startswith("The correction made the batch effect worse")


def test_the_best_method_is_ranked_first_and_gives_log_values():
    adata = simulate([(8, 8), (8, 8)], counts=True)
    result = ep.correct(adata, batch="batch", keep="group", method="best", replicates="group")
    ranking = result.ranking
    assert set(ranking.index) == {"linear", "combat", "combat-seq", "ruv"}
    assert ranking["loss"].iloc[0] <= ranking["loss"].min() + 0.02
    assert result.audit.origin["method"] == ranking.index[0]
    assert ranking.loc["linear", "biology_kept"] == pytest.approx(1, abs=0.01)
    assert np.abs(result.adata.layers["corrected"] - result.adata.X).mean() < 1


def test_controls_that_follow_the_biology_are_ranked_last():
    adata = simulate([(8, 8), (8, 8)])
    effects = adata.to_df().groupby(adata.obs["group"]).mean().diff().iloc[1].abs()
    controls = effects.nlargest(30).index
    ranking = ep.correct(adata, batch="batch", keep="group", method="best", controls=controls).ranking
    assert ranking.index[-1] == "ruv" and ranking.loc["ruv", "batch_left"] > 0.5


def test_the_stage_of_chd8_is_not_erased(real_studies):
    study = real_studies / "chd8"
    genes = pd.read_csv(study / "matrix.tsv.gz", sep="\t", index_col=0).iloc[::10]
    with pytest.raises(ep.InputError, match="also remove 'DPC', which"):
        ep.correct(genes, study / "samples.csv", batch="SeqRun", keep="Group")
