from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import expr_pca as ep
from expr_pca.formula.contrasts import hypothesis
from expr_pca.messages import InputError
from expr_pca.models.gene_sets import pathways
from expr_pca.study.gene_sets import hallmark
from tests.support.genes import INTERFERON, in_set, named_study

FIXTURES = Path(__file__).parents[1] / "fixtures"
GMT = FIXTURES / "sets" / "sets.gmt"
LIMMA = pd.read_csv(FIXTURES / "sets" / "limma.csv", index_col=["case", "set"])
BLOCK = {"block": "subject", "correlation": 0.4}
FITTING = {
    "quality": {"sample_weights": "quality"},
    "voom": {"weights": "voom"},
    "block": BLOCK,
    "weights_block": BLOCK,
}


@pytest.fixture(scope="module")
def counts():
    adata = ep.read(FIXTURES / "linear" / "counts.csv", FIXTURES / "sets" / "samples.csv")
    ep.pp.normalize(adata, group="group")
    return adata


@pytest.mark.parametrize("case", LIMMA.index.unique("case"))
def test_agrees_with_limma(case, counts):
    test, kind = case.split(".")
    options = {"weights": None} | FITTING.get(kind, {})
    if kind.startswith("weights"):
        options["weights"] = 1 + np.sin(counts.X) ** 2
    fit = ep.tl.ebayes(ep.tl.lm_fit(counts, "~ group + age", **options), trend=kind == "trend", robust=kind == "robust")
    tested = {"contrast": ("group", "c", "b")} if kind == "contrast" else {"coef": "groupb"}
    if test == "estimated":
        tested["inter_gene_cor"] = None
    ours, theirs = (ep.tl.fry if test == "fry" else ep.tl.camera)(fit, GMT, **tested), LIMMA.loc[case]
    pd.testing.assert_frame_equal(ours[theirs.columns], theirs, rtol=1e-4 if kind == "voom" else 1e-6)


def responding(species="human", ids="symbol"):
    adata = named_study(12, species=species, ids=ids)
    adata.X[6:, in_set(adata, INTERFERON)] += 0.6
    return adata


@pytest.mark.parametrize("test", [ep.tl.camera, ep.tl.fry])
@pytest.mark.parametrize(("species", "ids"), [("human", "symbol"), ("human", "ensembl"), ("mouse", "entrez")])
def test_hallmark_needs_no_file(test, species, ids):
    table = test(ep.tl.lm_fit(responding(species, ids), "~ group"), "hallmark")
    assert (table.index[0], table["Direction"].iloc[0]) == (INTERFERON, "Up")


def test_a_set_may_name_its_genes_in_any_way():
    adata = responding(ids="ensembl")
    fit, members = ep.tl.lm_fit(adata, "~ group"), in_set(adata, INTERFERON)
    symbols, entrez = (named_study(12, ids=ids).var_names[members] for ids in ("symbol", "entrez"))
    spellings = [adata.var_names[members] + ".2", symbols, symbols.str.lower(), entrez.astype(int)]
    found = [ep.tl.camera(fit, {"set": names})["PValue"].item() for names in spellings]
    assert found == [ep.tl.camera(fit, "hallmark")["PValue"].iloc[0]] * 4


@pytest.mark.parametrize("form", [sparse.csr_array, lambda x: dask.array.from_array(x, chunks=(5, 900))])
def test_any_kind_of_matrix(form):
    adata = responding()
    expected = ep.tl.fry(ep.tl.lm_fit(adata, "~ group"))
    adata.X = form(adata.X)
    pd.testing.assert_frame_equal(ep.tl.fry(ep.tl.lm_fit(adata, "~ group")), expected)


@pytest.mark.parametrize("kind", ["gaps", "mixed"])
def test_fry_holds_its_error_rate(kind):
    rng = np.random.default_rng(1)
    obs = pd.DataFrame({"group": np.repeat(["a", "b"], 12), "subject": np.arange(24) // 3}, list(map(str, range(24))))
    shared = rng.normal(size=(8, 300))[obs["subject"]] if kind == "mixed" else rng.normal(size=(24, 300))
    x = rng.normal(size=(24, 1500)) + np.repeat(shared, 5, axis=1)
    if kind == "gaps":
        x[rng.random(x.shape) < 0.15] = np.nan
    fit = ep.tl.lm_fit(AnnData(x, obs=obs), "~ group + (1 | subject)" if kind == "mixed" else "~ group")
    table = ep.tl.fry(fit, {f"s{i}": range(5 * i, 5 * i + 5) for i in range(300)})
    assert 0.015 < (table["PValue"] < 0.05).mean() < 0.09


def test_pathways_need_both_tests():
    adata = responding()
    together = np.random.default_rng(0).normal(size=12) + np.repeat([0, 0.5], 6)
    adata.X[:, in_set(adata, "HALLMARK_MYOGENESIS")] += together[:, None]
    fit = ep.tl.ebayes(ep.tl.lm_fit(adata, "~ group"))
    table = pathways(fit, hypothesis(fit.model), [hallmark()])
    assert table.index[0] == INTERFERON and table["Changed"].iloc[0]
    assert table.loc["HALLMARK_MYOGENESIS", "FDR"] < 0.05 and not table.loc["HALLMARK_MYOGENESIS", "Changed"]
    assert set(table["Genes"].iloc[0].split(", ")) < set(hallmark().sets[INTERFERON])


def test_sets_that_do_not_fit_get_a_message(counts, caplog, tmp_path):
    fit = ep.tl.lm_fit(counts, "~ age")
    with pytest.raises(InputError, match="for human and mouse"):
        ep.tl.camera(fit, "hallmark")
    with pytest.raises(InputError, match="has 0 of the 2 genes"):
        ep.tl.fry(fit, {"a": ["TP53", "MDM2"]})
    table = ep.tl.camera(fit, {"a": counts.var_names[:30], "b": [counts.var_names[0], "x", "y"]})
    assert table.index.tolist() == ["a"] and table.attrs["left_out"] == ["b"] and "Left out 1 set" in caplog.text
    (path := tmp_path / "sets.csv").write_text("a,b,c\n")
    for sets, reason in [(path, "line 1 is not a gene set"), ("kegg", "no GMT file"), ({"a": "TP53"}, "list of genes")]:
        with pytest.raises(InputError, match=reason):
            ep.tl.camera(fit, sets)
    with pytest.raises(InputError, match="one comparison"):
        ep.tl.camera(ep.tl.lm_fit(counts, "~ group"), GMT)


def test_a_component_is_not_tested():
    adata = responding()
    ep.tl.pca(adata)
    with pytest.raises(InputError, match="explain_components"):
        ep.tl.camera(ep.tl.lm_fit(adata, "~ PC1"))
