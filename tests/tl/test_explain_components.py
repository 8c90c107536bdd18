import numpy as np
import pytest

import expr_pca as ep
from expr_pca.core.sets.standing import matched_scores
from expr_pca.messages import InputError
from expr_pca.study.identity import identify
from tests.support.genes import INTERFERON, in_set, named_study

RNG = np.random.default_rng


def links(table, pc):
    return table.loc[table["pc"] == pc, ["kind", "name"]].to_numpy().tolist()


@pytest.fixture(scope="module", params=["human", "mouse"])
def planted(request):
    """The groups, then a length bias, then an interferon response."""
    adata, rng = named_study(24, species=request.param, ids="ensembl"), RNG(1)
    scores = np.linalg.qr(np.column_stack([np.ones(24), adata.obs["group"] == "b", rng.normal(size=(24, 2))]))[0] * 5
    adata.X += np.outer(scores[:, 1], rng.normal(0, 0.6, adata.n_vars))
    adata.X += np.outer(scores[:, 2], 0.3 * (np.log2(identify(adata.var).numbers("length")) - 11))
    adata.X += np.outer(scores[:, 3], 1.0 * in_set(adata, INTERFERON))
    return adata


def test_each_component_is_named(planted):
    table = ep.tl.explain_components(planted, phenotype="group")
    assert links(table, "PC1") == [["column", "group"]]
    assert links(table, "PC2")[0] == ["metric", "length_slope"]
    assert "HALLMARK_OXIDATIVE_PHOSPHORYLATION" not in table["name"].tolist()  # its genes are short
    assert links(table, "PC3")[0] == ["gene set", INTERFERON]
    sentences = table.attrs["sentences"]
    assert "the hidden factor HF1) follows the slope on gene length" in sentences["PC2"]
    assert "interferon alpha response" in sentences["PC3"]
    assert "nothing known explains it" in sentences["PC4"]
    assert not planted.uns and not planted.obsm


def test_a_hidden_factor_that_is_no_component_gets_its_own_line():
    adata = named_study(24)
    lean = RNG(2).normal(size=24) + 2.0 * (adata.obs["group"] == "b").to_numpy()
    adata.X += np.outer(lean, 2.0 * in_set(adata, INTERFERON))
    assert ["gene set", INTERFERON] in links(ep.tl.explain_components(adata, phenotype="group"), "HF1")


def test_random_sets_are_not_named_even_if_expression_drives_the_component():
    adata, rng = named_study(12), RNG(3)
    means = adata.X.mean(axis=0)
    adata.X += np.outer(rng.normal(size=12), means - 7)
    highest = adata.var_names[np.argsort(means)[-1000:]]
    table = ep.tl.explain_components(adata, {f"s{i}": rng.choice(highest, 60, replace=False) for i in range(50)})
    assert "gene set" not in table["kind"].tolist()


def test_matched_scores_are_standard_in_every_band():
    expression = RNG(4).normal(size=2000)
    scores = matched_scores(np.column_stack([expression, RNG(5).standard_cauchy(2000)]), expression)
    top = scores[np.argsort(expression)[-500:]]
    np.testing.assert_allclose([top.mean(axis=0), top.std(axis=0)], [[0, 0], [1, 1]], atol=0.01)


def test_other_organisms_keep_their_columns():
    adata = named_study(12)
    adata.X[6:] += RNG(6).normal(size=adata.n_vars)
    adata.var_names = [f"g{i}" for i in range(adata.n_vars)]
    assert links(ep.tl.explain_components(adata), "PC1") == [["column", "group"]]
    assert not ep.tl.explain_components(adata, all_tested=True)["named"].all()
    with pytest.raises(InputError, match="for human and mouse"):
        ep.tl.explain_components(adata, "hallmark")


@pytest.mark.parametrize("shape", [(2, 4000), (3, 5), (12, 1)])
def test_the_smallest_studies(shape):
    adata = named_study(12)[: shape[0], : shape[1]].copy()
    del adata.obs["group"]
    assert "PC1" in ep.tl.explain_components(adata).attrs["sentences"]


def test_qc_says_it(planted, tmp_path):
    result = ep.qc(planted, phenotype="group")
    result.write(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "follows the slope on gene length" in " ".join(str(result).split())
    assert all(text in page for text in ("Top genes of PC3", "interferon alpha response", "Technical measures"))
    assert {"sample_metrics.tsv", "components_explained.tsv"} < {path.name for path in tmp_path.iterdir()}
