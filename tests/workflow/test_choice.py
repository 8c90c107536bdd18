"""`qc` allows for what would bias its tables, and for nothing that may be biology."""

import numpy as np
import pandas as pd
import pytest

import expr_pca as ep
from tests.support.choice import TRUE, finding, hits, in_lanes, leaning, qc, shifted, two_groups

PLAIN = "adj.P.Val.plain"
SUBJECTS = np.repeat([f"u{i}" for i in range(8)], 3)


def test_a_clean_study_keeps_the_plain_model():
    result = qc(two_groups())
    assert result.severity == "ok" and PLAIN not in result.top["group"].table
    assert result.summary()["model"] == {
        "formula": "~ group",
        "plain_formula": "~ group",
        "chosen": True,
        "added": [],
        "advised": [],
    }


def test_a_hidden_batch_that_leans_is_added_and_is_no_swap(tmp_path):
    batch = leaning(12, 10)
    adata = shifted(two_groups(), batch)
    result = qc(adata)
    assert result.model.formula == "~ group + hidden_batch" and result.samples.flagged == ()
    assert hits(result)[0] == TRUE and hits(result)[1] < 8 < 100 < hits(result, PLAIN)[1]
    assert finding(result, "hidden_factor").severity == "warning" and "can be trusted" in result.answers[2].text
    plain = qc(adata, design="~ group").top["group"].table["adj.P.Val"]
    pd.testing.assert_series_equal(result.top["group"].table[PLAIN], plain, check_like=True, check_names=False)
    result.write(tmp_path)
    clusters = pd.read_csv(tmp_path / "model_columns.tsv", sep="\t")["hidden_batch"]
    assert len(set(zip(clusters, batch, strict=True))) == 2
    assert "was estimated from the data" in (tmp_path / "report.html").read_text()


def test_a_balanced_hidden_batch_is_a_note_whose_advice_runs():
    adata = shifted(two_groups(), leaning(12, 6))
    result = qc(adata)
    assert (result.model.formula, result.severity) == ("~ group", "note")
    assert finding(result, "hidden_factor").how == "design='~ group + HF1'"
    assert hits(qc(adata, design="~ group + HF1"))[0] == TRUE


def test_clusters_with_no_effect_left_get_both_readings():
    result = qc(shifted(two_groups(effect=0), leaning(12, 10)))
    found = finding(result, "hidden_factor")
    assert set(found.samples) == {"s10", "s11", "s12", "s13"} and "Either" in found.message
    assert sum(hits(result)) < 3 and "in doubt" in result.answers[2].text


def test_one_exchanged_pair_stays_a_swap():
    result = qc(shifted(two_groups(effect=0), leaning(12, 11)))
    assert result.model.added == () and set(result.samples.flagged) == {"s11", "s12"}


@pytest.mark.parametrize(
    "strength", [np.r_[np.zeros(12), np.linspace(0.5, 1.5, 12)], np.r_[np.zeros(16), np.ones(8)]], ids=str
)
def test_a_dense_effect_that_varies_in_strength_is_kept(strength):
    adata = two_groups(effect=0)
    adata.X += np.outer(strength, np.random.default_rng(3).normal(0, 1, adata.n_vars))
    result = qc(adata)
    assert result.model.added == () and sum(hits(result)) > 250


@pytest.mark.parametrize(
    ("name", "is_added"),
    [("plate", True), ("study", True), ("sex", False), ("tumour_site", False), ("study_day", False)],
)
def test_a_column_is_added_only_if_it_records_processing(name, is_added):
    labels = leaning(12, 10)
    result = qc(shifted(two_groups(**{name: labels}), labels))
    assert result.model.formula == (f"~ group + {name}" if is_added else "~ group")
    assert result.roles.batch == () and finding(result, "suspect").severity == "warning"
    assert ("in doubt" in result.answers[2].text) != is_added


def test_an_unnamed_column_that_nearly_confounds_is_a_warning():
    found = finding(qc(two_groups(16, lane=leaning(16, 15))), "nearly_confounded")
    assert found.severity == "warning" and found.evidence["variance_inflation"] == pytest.approx(64 / 15)


def test_a_batch_in_the_ids_is_found_and_can_be_named():
    times = np.tile(["T2", "T3"], 12)
    adata = shifted(two_groups(), times)
    adata.obs_names = [f"{time}_{7000 + i}" for i, time in enumerate(times)]
    assert qc(adata).model.formula == "~ group + id_1"
    assert qc(adata, batch="id_1").batches["id_1"].status == "batch_effect"


@pytest.mark.parametrize("place", ["V1", "id_2", "hidden_subject", "mouse_in_group"])
def test_subjects_that_recur_are_blocked_on(place):
    adata = shifted(two_groups(effect=0), SUBJECTS, sd=0.8)
    if place == "V1":
        adata.obs["V1"] = SUBJECTS
    elif place == "id_2":
        adata.obs_names = [f"LCS-03{i // 3}{'ABC'[i % 3]}" for i in range(24)]
    elif place == "mouse_in_group":
        adata.obs["mouse"] = np.arange(24) // 3 % 4 + 1
    result = qc(adata)
    assert result.model.formula == f"~ group + (1 | {place})"
    assert sum(hits(result)) < 3 < 20 < sum(hits(result, PLAIN))


def test_times_are_not_taken_for_subjects():
    hours = np.tile([f"h{i}" for i in range(12)], 2)
    assert qc(shifted(two_groups(time=hours), hours)).model.formula == "~ group"


@pytest.mark.parametrize("arms", [["basal", "luminal", "stromal"], ["0h", "6h", "24h"]], ids=str)
def test_the_replicates_of_a_second_factor_in_the_ids_are_no_subjects(arms):
    arm = np.tile(np.repeat(arms, 2), 2)
    adata = two_groups(6)
    cells = adata.obs["group"] + "_" + arm
    adata = shifted(shifted(adata, arm), cells, sd=0.6, seed=3)
    adata.obs_names = [f"{cell}_{i % 2 + 1}" for i, cell in enumerate(cells)]
    result = qc(adata)
    assert result.model.formula == "~ group" and "related_samples" not in [one.kind for one in result.findings]


def test_the_replicates_of_an_unnamed_condition_are_no_subjects():
    media = np.tile(np.repeat(["G", "N", "P"], 4), 2)
    adata = shifted(shifted(two_groups(medium=media), media, sd=1.5), np.arange(24) // 4, sd=0.2, seed=3)
    assert qc(adata).model.formula == "~ group"


def test_pairs_are_no_warning_where_nothing_is_compared():
    adata = shifted(two_groups(effect=0), np.arange(24) // 2)
    assert finding(qc(adata, phenotype=None), "related_samples").severity == "note"


def test_replicate_numbers_in_the_ids_are_not_spoken_of():
    adata = two_groups(9)[[0, 1, 2, 3, 4, 5, 9, 10, 11]].copy()
    adata.obs["group"] = np.repeat(["WT", "HET", "KO"], 3)
    adata.obs_names = [f"{group}_{i % 3 + 1}" for i, group in enumerate(adata.obs["group"])]
    result = qc(adata)
    assert result.model.formula == "~ group" and "id_2" not in result.verdict.message


@pytest.mark.parametrize(("name", "is_warned"), [("patient", True), ("cell_line", False), ("mouse_strain", False)])
def test_one_subject_for_a_group_is_a_warning(name, is_warned):
    result = qc(two_groups(4, **{name: np.repeat(["p", "q"], 4)}))
    assert ("single_subject" in [one.kind for one in result.findings]) == is_warned
    assert ("in doubt" in result.answers[2].text) == is_warned


def test_a_group_of_one_sample_is_not_simply_trusted():
    assert "only one sample of 'b'" in qc(two_groups(5)[:6].copy()).answers[2].text


def test_a_batch_that_a_finer_one_stands_in_for_is_allowed_for():
    plates = np.tile(["p1", "p2", "p3", "p4"], 6)
    runs = np.where(np.isin(plates, ["p1", "p2"]), "r1", "r2")
    result = qc(shifted(shifted(two_groups(plate=plates, run=runs), plates), runs, seed=4), batch="run")
    found = finding(result, "batch_effect")
    assert result.model.formula == "~ group + plate" and found.severity == "note" and "~" not in found.next_step


def test_a_design_is_fitted_as_given_and_spoken_against():
    result = qc(shifted(two_groups(effect=0, patient=SUBJECTS), SUBJECTS), design="~ group")
    found = finding(result, "recurring_subjects")
    assert result.top["group"].fit.random == () and result.summary()["model"]["advised"][0]["column"] == "patient"
    assert (found.severity, found.how) == ("warning", "design='~ group + (1 | patient)'")


def test_a_named_batch_that_the_design_omits():
    labels = leaning(12, 10)
    result = qc(shifted(two_groups(run=labels), labels), design="~ group", batch="run")
    assert finding(result, "batch_effect").how == "design='~ group + run'" and "in doubt" in result.answers[2].text


def test_lanes_are_summed_unless_a_design_is_given():
    adata = in_lanes(two_groups(3, effect=0), 3)
    result = qc(adata)
    assert result.adata.n_obs == 6 and sum(hits(result)) < 3 < 20 < sum(hits(result, PLAIN))
    given = qc(adata, design="~ group")
    assert given.adata.n_obs == 18 and finding(given, "technical_replicates").severity == "warning"
    assert qc(adata, design="~ group", sum_replicates="id_1").adata.n_obs == 6


@pytest.mark.parametrize("options", [{}, {"sum_replicates": "id_1"}])
def test_without_biological_replicates_there_are_no_p_values(options, tmp_path):
    result = qc(in_lanes(two_groups(1), 4), **options)
    table = result.top["group"].table
    assert table[["t", "P.Value", "adj.P.Val"]].isna().all(axis=None) and table["logFC"].abs().is_monotonic_decreasing
    assert result.verdict.message.startswith("This study has no biological replicates")
    assert all(path.exists() for path in result.write(tmp_path))


def test_surrogate_variables_on_request():
    adata = shifted(two_groups(), leaning(12, 6))
    assert "SV1" in qc(adata, design="~ group + SV1").top["group"].fit.design
    with pytest.raises(ep.InputError, match="'HF5'"):
        qc(adata, design="~ group + HF5")
