import anndata as ad
import numpy as np
import pytest

import expr_pca as ep
from benchmarks.validation.batch import cells
from tests.support.batch import bladder, kinds, simulated, with_effects


def test_finds_the_batch_among_innocent_columns():
    adata, rng = simulated([8, 8], [8, 8], batch=0.6), np.random.default_rng(1)
    adata.obs = adata.obs.assign(**{f"c{i}": rng.choice(["x", "y"], 32) for i in range(6)}, same="x")
    adata.obs["rin"] = np.where(np.arange(32) < 5, np.nan, rng.normal(8, 1, 32))
    result = ep.tl.rank_suspects(adata, phenotype="group")
    table = result.table
    assert table.index[table["status"] == "suspect"].tolist() == ["batch"] == [table.index[0]]
    assert table["adj_p_value"].iloc[0] == 8 * table["p_value"].iloc[0]
    assert table.loc["rin", "n"] == 27 and list(result.skipped) == ["same"]
    assert kinds(result) == ["suspect"] and result.findings[0].severity == "warning"


@pytest.mark.parametrize(("incomplete", "tolerance"), [(False, 1e-6), (True, 0.15)])
def test_the_share_is_the_batch_tests(incomplete, tolerance):
    adata = bladder(incomplete)
    share = ep.tl.rank_suspects(adata, phenotype="cancer").table.loc["batch", "variance_share"]
    assert share == pytest.approx(ep.tl.batch_test(adata, "batch", phenotype="cancer").variance_share, rel=tolerance)


def test_time_stamps_are_tried_by_period():
    obs = cells([6, 6, 6], [6, 6, 6])
    month = obs["batch"].map({"b0": "2020-11", "b1": "2020-12", "b2": "2021-01"})
    adata = with_effects(obs, batch=0.6)
    adata.obs["scanned"] = [f"{m}-0{1 + i % 2} 10:{i:02}" for i, m in enumerate(month)]
    del adata.obs["batch"]
    result = ep.tl.rank_suspects(adata, phenotype="group")
    assert result.table["levels"].to_dict() == {"scanned (day)": 6, "scanned (month)": 3, "scanned (year)": 2}
    assert result.values["scanned (month)"].tolist() == month.tolist()
    assert len(result.findings[0].evidence["columns"]) == 1 and not result.skipped


def test_library_size():
    rng = np.random.default_rng(0)
    depth = rng.uniform(-1, 1, (16, 1))
    adata = ad.AnnData(rng.poisson(np.exp(5 + depth * rng.normal(1, 0.3, 600) + rng.normal(0, 0.1, (16, 600)))))
    ep.pp.normalize(adata)
    assert ep.tl.rank_suspects(adata).table["status"].to_dict() == {"library size": "suspect"}


@pytest.mark.parametrize(("name", "severity"), [("plate", "warning"), ("diagnosis", "note")])
def test_a_column_that_coincides_with_the_phenotype(name, severity):
    adata = simulated([6, 0], [0, 6])
    adata.obs = adata.obs.rename(columns={"batch": name})
    result = ep.tl.rank_suspects(adata, phenotype="group")
    assert result.table["status"].tolist() == ["confounded"]
    assert [(f.kind, f.severity) for f in result.findings] == [("suspect_confounded", severity)]


def test_nothing_found_and_nothing_to_try():
    adata = simulated([8, 8], [8, 8])
    assert [(f.kind, f.severity) for f in ep.tl.rank_suspects(adata, phenotype="group").findings] == [
        ("no_suspect", "ok")
    ]
    result = ep.tl.rank_suspects(adata, phenotype="group", covariates="batch")
    assert result.table.empty and result.findings == ()
