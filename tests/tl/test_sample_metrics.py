import dask.array
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import expr_pca as ep
from expr_pca.checks.metrics import check
from expr_pca.study.identity import identify
from expr_pca.study.roles import Roles
from expr_pca.study.tissues import MARKERS
from expr_pca.study.unpacked import Study
from tests.support.genes import as_counts, named_study

LIVER = MARKERS["liver"]


def findings(adata):
    ep.pp.normalize(adata, group="group")
    return check.run(Study.of(adata, Roles.of("group", None, None, None))).findings


def without_liver():
    adata = named_study(12, extra=LIVER)
    adata.X[:, adata.var_names.isin([gene for genes in MARKERS.values() for gene in genes])] = -4
    return adata


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda x: dask.array.from_array(x, chunks=(3, 2000))])
def test_measures_are_the_plain_sums(form):
    adata = as_counts(named_study(6))
    x = adata.X.copy()
    adata.X = form(x)
    table = ep.tl.sample_metrics(adata)
    np.testing.assert_array_equal(table["depth"], x.sum(axis=1))
    np.testing.assert_array_equal(table["genes_detected"], (x > 0).sum(axis=1))
    np.testing.assert_allclose(table["top50_share"], np.sort(x)[:, -50:].sum(axis=1) / x.sum(axis=1))
    mitochondrial = x[:, adata.var_names.str.startswith("MT-")].sum(axis=1) / x.sum(axis=1)
    np.testing.assert_allclose(table["mitochondrial_fraction"], mitochondrial)


def test_normalising_and_the_kind_of_id_change_nothing():
    adata = as_counts(without_liver())
    before = ep.tl.sample_metrics(adata)[["depth", "genes_detected", "top50_share", "mitochondrial_fraction"]]
    adata.var_names = named_study(12, ids="ensembl", extra=LIVER).var_names
    ep.pp.normalize(adata)
    pd.testing.assert_frame_equal(ep.tl.sample_metrics(adata)[before.columns], before)


def test_another_organism_uses_its_own_annotation():
    rng = np.random.default_rng(0)
    var = pd.DataFrame({"Length": 2 ** rng.normal(11, 1, 900), "Chr": "I;I"}, [f"Y{i}" for i in range(900)])
    var.iloc[:9, 1] = "Mito;Mito"
    slopes = np.array([-0.3, 0, 0.1, 0.2])
    x = rng.normal(8, 2, 900) + np.outer(slopes, np.log2(var["Length"]) - 11) + rng.normal(0, 0.1, (4, 900))
    x[0, :50] = np.nan
    table = ep.tl.sample_metrics(AnnData(x, var=var))
    np.testing.assert_allclose(table["length_slope"], slopes, atol=0.03)
    assert "mitochondrial_fraction" in table and "depth" not in table
    assert "not recognised as human or mouse" in table.attrs["skipped"]["Gene names"]


def test_log_ratios_have_no_shares():
    adata = named_study(6)
    adata.X -= adata.X.mean(axis=0)
    assert not ep.tl.sample_metrics(adata).columns.str.contains("fraction|share").any()


def test_a_clean_study_has_no_finding():
    assert not findings(as_counts(without_liver()))


def test_foreign_tissue_is_found_though_its_genes_are_filtered_out():
    adata = without_liver()
    adata.X[3, adata.var_names.isin(LIVER)] = 8
    counts = as_counts(adata)
    (finding,) = findings(counts)
    assert "ALB" not in counts.var_names
    assert (finding.kind, finding.evidence["tissue"], finding.alternative.without) == (
        "foreign_tissue",
        "liver",
        ("s3",),
    )
    assert ep.tl.sample_metrics(counts)["foreign_tissue"].tolist() == [""] * 3 + ["liver"] + [""] * 8


def test_another_tissue_is_not_foreign():
    adata = without_liver()
    adata.X[6:] += np.random.default_rng(1).normal(0, 1.5, adata.n_vars)
    adata.X[6:, adata.var_names.isin(LIVER)] = 13
    assert "foreign_tissue" not in ep.tl.sample_metrics(as_counts(adata))


@pytest.mark.parametrize("metric", ["mitochondrial_fraction", "length_slope"])
def test_a_measure_that_leans_on_the_comparison(metric):
    adata = without_liver()
    lengths = np.log2(identify(adata.var).numbers("length"))
    adata.X[6:] += 0.2 * (lengths - 11) if metric == "length_slope" else adata.var_names.str.startswith("MT-")
    (finding,) = findings(as_counts(adata))
    assert (finding.severity, finding.evidence["metric"]) == ("note", metric)
    assert finding.alternative.adding[0].name == metric


def test_samples_with_a_high_fraction():
    adata = without_liver()
    adata.X[np.ix_([2, 9], adata.var_names.str.startswith("MT-"))] += 5
    (finding,) = findings(as_counts(adata))
    assert set(finding.samples) == {"s2", "s9"} and "high mitochondrial fraction" in finding.message
