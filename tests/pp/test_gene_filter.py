from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import expr_pca as ep
from expr_pca.study import slots

FIXTURES = Path(__file__).parents[1] / "fixtures/normalize"
KEPT_BY_EDGER = pd.read_csv(FIXTURES / "kept.csv", index_col=0).astype(bool)


def study():
    table = pd.read_csv(FIXTURES / "counts.csv", index_col=0).T
    sheet = pd.read_csv(FIXTURES / "sheet.csv", index_col=0)
    return AnnData(table.to_numpy(copy=True), obs=sheet, var=pd.DataFrame(index=table.columns))


def group_size(adata, **options):
    return slots.record(ep.pp.normalize(adata, copy=True, **options), "normalize")["group_size"]


@pytest.mark.parametrize("design", KEPT_BY_EDGER.columns)
def test_a_design_keeps_the_genes_that_edger_keeps(design):
    adata = ep.pp.normalize(study(), design=design, copy=True)
    assert list(adata.var_names) == list(KEPT_BY_EDGER.index[KEPT_BY_EDGER[design]])


@pytest.mark.parametrize(
    "options",
    [{"design": "~ geno * trt"}, {"group": ["geno", "trt"]}, {"group": ["geno", "trt"], "design": "~ geno + trt"}],
)
def test_a_gene_of_one_combination_survives(options):
    adata = study()
    adata.X[:, 0] = 500 * ((adata.obs["geno"] == "ko") & (adata.obs["trt"] == "lps"))
    ep.pp.normalize(adata, **options)
    assert "g1" in adata.var_names


def test_nuisance_terms_lower_the_size_as_in_edger_but_not_to_one_sample():
    assert group_size(study(), group="geno", design="~ geno + trt") == group_size(study(), design="~ geno + trt") == 4
    assert group_size(study(), design="~ geno + lane") == 1
    assert group_size(study(), group="geno", design="~ geno + lane") == 2
    assert group_size(study(), group="lane", design="~ geno + lane") == 1


@pytest.mark.parametrize("design", ["~ PC1", "~ pc(2) + geno", "~ geno * PC1", "~ ns(PC1, 2)"])
def test_components_stand_for_unknown_groups(design):
    assert group_size(study(), design=design) == group_size(study()) == 3


def test_samples_without_a_group_are_left_out():
    adata = study()
    adata.obs.loc["s1", "trt"] = np.nan
    assert group_size(adata, group=["geno", "trt"]) == 2
