import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose

import expr_pca as ep
from expr_pca.checks import merged as merged_checks
from expr_pca.checks.check import Checks
from expr_pca.study import slots
from expr_pca.study.catalogue import catalogue
from expr_pca.study.unpacked import Study

N_GENES = 400
_truth = np.random.default_rng(0)
LEVEL, EFFECT = _truth.uniform(6, 11, N_GENES), _truth.normal(size=N_GENES) * (_truth.random(N_GENES) < 0.3)
IDS = [f"g{i}" for i in range(N_GENES)]


def study(kind="log", seed=1, n=8, genes=IDS, **columns):
    rng, group = np.random.default_rng(seed), np.arange(n) % 2
    x = LEVEL + rng.normal(0, 0.5, N_GENES) + np.outer(group, EFFECT) + rng.normal(0, 0.3, (n, N_GENES))
    values = {"log": x, "counts": rng.poisson(2**x), "tpm": 2**x / np.sum(2**x, axis=1, keepdims=True) * 1e6}[kind]
    obs = pd.DataFrame({"group": np.array(["ctrl", "KO"])[group], **columns}, [f"s{seed}.{i}" for i in range(n)])
    return AnnData(values, obs=obs, var=pd.DataFrame(index=genes))


def doubts(studies, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ep.merge(studies, **options)
    return [str(warning.message) for warning in caught if warning.category is ep.StudyWarning]


def test_each_study_is_normalised_on_its_own_and_left_unchanged():
    studies = {"rna": study("counts"), "tpm": study("tpm", 2), "array": study("log", 3)[:, 50:].copy()}
    merged = ep.merge(studies)
    assert list(merged.var_names) == IDS[50:] and list(merged.obs["study"].cat.categories) == list(studies)
    for name, adata in studies.items():
        assert slots.record(adata, "normalize") is None and adata.var.columns.empty
        assert_allclose(merged[merged.obs["study"] == name].X, ep.pp.normalize(adata, copy=True)[:, IDS[50:]].X)
    assert merged.uns["merge"].loc["rna", ["rows", "not_shared", "kept"]].tolist() == [400, 50, 350]
    assert any("'rna'" in note and "keeps 350 of its 400 rows" in note for note in slots.notes(merged))


def test_ensembl_ids_symbols_and_probes_are_matched():
    known = pd.DataFrame({name: catalogue("human").take(name, np.arange(3000)) for name in ("symbol", "ensembl")})
    known = known.dropna().drop_duplicates("symbol").drop_duplicates("ensembl").iloc[:N_GENES]
    symbols, ensembl = known["symbol"].tolist(), [f"ENSG{int(number):011}.4" for number in known["ensembl"]]
    array = study("log", 3)
    array = AnnData(array.X[:, [*range(N_GENES), 0, 1, 2]], obs=array.obs)
    array.var_names = [f"{i}_at" for i in range(N_GENES + 3)]
    array.var["Gene Symbol"] = [*symbols, symbols[0], None, f"{symbols[1]} /// {symbols[2]}"]
    array.X[:, N_GENES:] += 1
    merged = ep.merge({"a": study("counts", genes=ensembl), "b": study("tpm", 2, genes=symbols), "c": array})
    assert list(merged.var_names) == symbols and list(merged.var["id_a"]) == ensembl
    assert list(merged.var["id_c"][:2]) == ["400_at", "1_at"]
    assert merged.uns["merge"].loc["c", ["unnamed", "collapsed", "kept"]].tolist() == [2, 1, 400]


def test_any_organism_is_matched_by_a_column_and_row_numbers_are_not_ids():
    first, second = study(genes=list(map(str, range(N_GENES)))), study(seed=2)[:, ::-1].copy()
    first.var["symbol"], second.var["symbol"] = IDS, IDS[::-1]
    second.var_names = first.var_names
    merged = ep.merge({"a": first, "b": second})
    assert np.corrcoef(merged.X[0], merged.X[8])[0, 1] > 0.8
    del first.var["symbol"], second.var["symbol"]
    assert "hardly correlate" in doubts({"a": first, "b": second})[0]
    with pytest.raises(ep.InputError, match=r"0 genes in common.*annotation"):
        ep.merge({"a": first, "b": study(seed=2)})


def test_gaps_of_the_union_stay_gaps():
    merged = ep.merge({"a": study("counts"), "b": study("log", 2)[:, 50:], "c": study("tpm", 3)}, union=True)
    gaps = np.isnan(merged.X)
    assert gaps[8:16, :50].all() and gaps.sum() == 8 * 50
    ep.tl.pca(merged)
    ep.pp.combat(merged, "study", keep="group")
    assert (np.isnan(merged.layers["corrected"]) == gaps).all() and (np.isnan(merged.X) == gaps).all()
    fit = ep.tl.ebayes(ep.tl.lm_fit(merged, "~ group + study"))
    assert fit.df_residual.iloc[[0, -1]].tolist() == [13, 20]
    assert np.corrcoef(ep.tl.top_table(fit, "group")["logFC"][IDS], EFFECT)[0, 1] > 0.9


def test_counts_keep_their_precision_weights_through_a_file(tmp_path):
    shallow = study("counts", 2)
    shallow.X = np.random.default_rng(0).binomial(shallow.X, 0.1)
    ep.io.write_h5ad(ep.merge({"deep": study("counts"), "shallow": shallow}), tmp_path / "m.h5ad")
    merged = ep.pp.normalize(ep.read(tmp_path / "m.h5ad"), copy=True)
    fit = ep.tl.lm_fit(merged, "~ group + study")
    weights, faint = np.asarray(fit.data.weights), fit.amean < fit.amean.quantile(0.2)
    assert weights[:8, faint].mean() > 1.5 * weights[8:, faint].mean()
    assert weights[8:, ~faint].mean() > 1.5 * weights[8:, faint].mean()


def test_lazy_studies_give_a_lazy_result():
    studies = {"a": study("counts"), "b": study("log", 2)[:, 50:].copy()}
    expected = ep.merge(studies, union=True)
    studies["b"].X = da.from_array(studies["b"].X, chunks=(3, 200))
    merged = ep.merge(studies, union=True)
    assert_allclose(merged.X.compute(), expected.X)
    assert_allclose(*(ep.tl.lm_fit(adata, "~ group + study").sigma for adata in (merged, expected)))


def test_sheets_are_joined_by_column_and_colliding_ids_kept_apart():
    first = study(lane=[1, 2] * 4, age=range(30, 38), study="GSE1", **{"Cell type": "T"})
    second = study(seed=2, lane=[1, 1, 2, 2] * 2, cell_type="B", paired=True)
    second.obs_names = first.obs_names
    obs = ep.merge({"a": first, "b": second}).obs
    assert list(obs.columns) == ["study", "group", "lane", "age", "Cell type", "paired", "study_in_sheet"]
    assert obs.index[[0, 8]].tolist() == ["a_s1.0", "b_s1.0"] and obs["Cell type"].tolist() == ["T"] * 8 + ["B"] * 8
    assert set(obs["lane"]) == {"a_1", "a_2", "b_1", "b_2"} and obs["age"].sum() == 268


@pytest.mark.parametrize(
    ("first", "second", "near"),
    [
        (("Tumor", "normal"), ("tumour", "normal"), True),
        (("control", "KO"), ("ctrl", "KO"), True),
        (("male", "male"), ("female", "female"), False),
        (("day1", "day2"), ("day10", "day2"), False),
        (("ER+", "none"), ("PR+", "none"), False),
    ],
)
def test_levels_that_nearly_match_get_a_message(first, second, near):
    studies = {"a": study(state=first * 4), "b": study(seed=2, state=second * 4)}
    assert [first[0] in doubt and second[0] in doubt for doubt in doubts(studies)] == [True] * near
    assert set(ep.merge(studies, rename={second[0]: first[0]}).obs["state"]) == set(first)


def test_subjects_of_one_name_are_asked_about():
    studies = {name: study(seed=seed, patient=np.arange(8) // 2) for seed, name in enumerate("ab", 1)}
    assert "apart='patient'" in doubts(studies)[0]
    assert ep.merge(studies, apart="patient").obs["patient"].nunique() == 8


@pytest.mark.parametrize("shift", [0, 1])
def test_a_specimen_in_two_studies_is_flagged_and_replicates_in_one_are_not(shift):
    first, second = study(n=10), study(seed=2, n=10)
    second.X += first.X.mean(axis=0) - second.X.mean(axis=0)
    first.X[2] = first.X[0] + np.random.default_rng(0).normal(0, 0.03, N_GENES)
    assert doubts({"a": first, "b": second}) == []
    second.X[5] = first.X[3]
    second.X += shift * np.random.default_rng(1).normal(size=N_GENES)
    (doubt,) = doubts({"a": first, "b": second})
    assert "1 specimen may be in two studies" in doubt and "'s1.3' and 's2.5'" in doubt


def test_lanes_are_told_of_here_and_in_qc():
    first = study("counts")
    first.X[1::2] = np.random.default_rng(0).binomial(first.X[::2], 0.5)
    first.X[::2] -= first.X[1::2]
    first.obs["group"] = np.repeat(["ctrl", "KO"], 4)
    with pytest.warns(ep.StudyWarning, match="8 samples form 4 sets of technical replicates"):
        merged = ep.merge({"a": first, "b": study(seed=2)})
    (finding,) = merged_checks.for_qc(Study.of(merged[1:].copy()), Checks()).findings
    assert finding.evidence["libraries"] == [["s1.2", "s1.3"], ["s1.4", "s1.5"], ["s1.6", "s1.7"]]


def test_lanes_are_summed_on_request():
    first = study("counts", library=["p", "q"] * 2 + ["r", "s"] * 2)
    assert list(ep.merge({"a": first, "b": study(seed=2)}, sum_replicates="library").obs_names[:4]) == list("pqrs")


def test_a_corrected_study_makes_the_whole_corrected():
    first = study(plate=[1] * 4 + [2] * 4)
    ep.pp.remove_batch_effect(first, "plate", keep="group")
    first.X = first.layers["corrected"]
    with pytest.raises(ep.InputError, match="corrected"):
        ep.tl.lm_fit(ep.merge({"a": first, "b": study(seed=2)}), "~ group + study")


@pytest.mark.parametrize(
    ("second", "options", "said"),
    [
        (lambda: ep.merge({"a": study(), "b": study(seed=2)}), {}, "Study 'b': It is itself a merge"),
        (lambda: study(seed=2), {"rename": {"typo": "x"}}, "no column or level"),
        (lambda: study(seed=2), {"apart": "typo"}, "No study's sheet"),
        (lambda: study(seed=2), {"sum_replicates": "typo"}, "No study of counts"),
        (lambda: study(seed=2).to_df().apply(lambda gene: (gene - gene.mean()) / gene.std()).T, {}, "z-scores"),
    ],
)
def test_refusals(second, options, said):
    with pytest.raises(ep.InputError, match=said):
        ep.merge({"a": study(), "b": second()}, **options)
