"""What normalize makes of values that are not what they seem, or whose samples are not on one scale."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import expr_pca as ep
from expr_pca.checks.normalisation import methods
from expr_pca.core.blocks import dense
from expr_pca.core.normalize.levels import row_quantiles
from expr_pca.study import slots
from expr_pca.study.units import Unit, unit

SECOND = np.arange(12) >= 6


def reads(depth=1.0, seed=0):
    rng = np.random.default_rng(seed)
    mean = np.exp2(rng.normal(5, 4, 2000).clip(max=15)) * rng.lognormal(0, 0.15, (12, 2000))
    return rng.poisson(mean * np.where(SECOND, depth, 1)[:, None]).astype(float)


def arrays(shift=0.0, n_genes=1000, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(8, 2, n_genes) + rng.normal(0, 0.3, (12, n_genes)) + shift * SECOND[:, None]


def per_million(x):
    return x / x.sum(axis=1, keepdims=True) * 1e6


def normalized(x, **options):
    return ep.pp.normalize(AnnData(x), copy=True, **options)


def median_change(adata):
    x = dense(adata.X)
    return np.nanmedian(x[SECOND].mean(axis=0) - x[~SECOND].mean(axis=0))


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix, lambda x: da.from_array(x, chunks=(5, 700))])
@pytest.mark.parametrize("form", [np.asarray, lambda cpm: cpm / 3, lambda cpm: np.log2(cpm + 1)])
def test_genes_that_take_over_do_not_push_the_rest_down(form, storage):
    counts = reads()
    counts[SECOND, :5] = counts.sum(axis=1).mean() // 4
    x = storage(form(per_million(counts)))
    assert median_change(normalized(x, rescale=False)) < -0.5
    assert abs(median_change(normalized(x))) < 0.05


def test_shares_of_one_are_made_per_million():
    cpm = per_million(reads())
    np.testing.assert_allclose(normalized(cpm / 1e6, values="linear").X, normalized(cpm).X)


@pytest.mark.parametrize(("log", "pseudocount"), [(np.log2, 1), (np.log, 1), (np.log10, 1), (np.log2, 0.5)])
def test_logged_counts_give_the_result_of_counts(log, pseudocount):
    counts = reads(depth=0.5)
    logged = log(counts + pseudocount).round(8)
    adata = normalized(logged)
    np.testing.assert_allclose(adata.X, normalized(counts).X)
    assert "recovered" in " ".join(methods(adata))
    np.testing.assert_array_equal(normalized(logged, values="log").X, logged)


@settings(max_examples=10)
@given(st.floats(0.6, 3), st.integers(0, 99), st.sampled_from([np.asarray, np.exp2]))
def test_a_shift_of_whole_samples_is_taken_off(shift, seed, form):
    adata = normalized(form(arrays(shift, seed=seed)))
    assert abs(median_change(adata)) < 0.05
    assert "not on one scale" in slots.notes(adata)[0]


def test_a_shift_is_kept_on_request_and_on_a_second_call():
    x = arrays(1.0)
    for options in ({"values": "log"}, {"values": "log2"}, {"rescale": False}):
        adata = normalized(x, **options)
        ep.pp.normalize(adata)
        np.testing.assert_array_equal(adata.X, x)
    assert abs(median_change(normalized(x, values="log", rescale=True))) < 0.05


def test_genes_that_are_off_stay_level():
    for floor, x in ((0, np.log2(reads(0.4) * 1.013 ** np.arange(1, 13)[:, None] + 1)), (6, arrays(1.0).clip(min=6))):
        adata = normalized(x)
        assert "offsets" in slots.record(adata, "normalize")
        assert (adata.X[x == floor] == floor).all()


def test_gaps_stay_gaps():
    x = arrays(1.0)
    x[::3, ::7] = np.nan
    adata = normalized(x)
    np.testing.assert_array_equal(np.isnan(adata.X), np.isnan(x))
    assert abs(median_change(adata)) < 0.05


def test_normalised_values_keep_their_numbers():
    dense_effect = arrays()
    dense_effect[SECOND, :350] += 2
    ratios = (arrays() - arrays().mean(axis=0)) * np.arange(1, 13)[:, None]
    one_poor_array = arrays() - (np.arange(12) == 3)[:, None]
    for x in (arrays(), one_poor_array, dense_effect, ratios, ep.datasets.tissues().X, ep.datasets.bladder().X):
        np.testing.assert_array_equal(normalized(x).X, x)


def test_a_small_panel_may_move_together():
    x = arrays(1.0, n_genes=60)
    adata = normalized(x)
    np.testing.assert_array_equal(adata.X, x)
    assert "rescale=True" in slots.notes(adata)[0]


@pytest.mark.parametrize(
    ("larger", "smaller"),
    [
        (np.exp2(arrays()), arrays()),
        (reads(), np.log2(reads() + 1)),
        (per_million(reads()), np.log2(per_million(reads()) + 1)),
        (arrays(), arrays() * np.log10(2)),
        (arrays(), arrays() * np.log(2)),
        (reads(), per_million(reads()) / 70),
        (arrays(), (arrays() - arrays().mean(axis=0)) / arrays().std(axis=0)),
    ],
)
def test_two_scales_are_refused_by_name(larger, smaller):
    with pytest.raises(ep.InputError, match=r"two different scales\. 3 samples .*'9', '10', '11'\. 9 samples .*'0'"):
        normalized(np.vstack([larger[:9], smaller[9:]]))


def test_failed_libraries_are_not_another_scale():
    counts = reads()
    counts[:2] = np.random.default_rng(0).binomial(counts[:2].astype(int), 0.0005)
    assert slots.record(normalized(counts), "normalize")["values"] == "counts"


def test_a_panel_of_weak_fpkms_is_unlogged():
    fpkm = per_million(reads()) / 7
    panel = fpkm[:, fpkm.max(axis=0) < 40][:, :150]
    with pytest.raises(ep.InputError, match="unlogged"):
        ep.tl.pca(AnnData(panel))
    assert slots.record(normalized(panel), "normalize")["kind"] == "abundance"


def test_coverage_sums_become_reads():
    counts = reads()
    np.testing.assert_array_equal(normalized(counts * 76).X, normalized(counts).X)
    assert normalized(counts * 76, values="counts").n_vars > normalized(counts).n_vars


def test_filtered_counts_with_genes_that_are_off_are_not_coverage():
    counts = reads()
    counts = counts[:, counts.mean(axis=0) > 30]
    counts[:8, :60] = np.random.default_rng(0).poisson(0.3, (8, 60))
    assert "bases_per_read" not in slots.record(normalized(counts), "normalize")


def test_rounded_intensities_are_not_counts():
    quiet = np.exp2(np.random.default_rng(0).exponential(1.5, 1000) + 6 + (arrays() - arrays().mean(axis=0)) / 6)
    probes = AnnData(np.exp2(arrays()).round(), var=pd.DataFrame(index=[f"{i}_s_at" for i in range(1000)]))
    for adata in (AnnData(quiet.round()), probes):
        ep.pp.normalize(adata)
        assert slots.record(adata, "normalize")["kind"] == "intensity"


@pytest.mark.parametrize(
    ("x", "values", "expected"),
    [
        (reads(), "auto", Unit.LOG2),
        (arrays(), "auto", Unit.UNKNOWN),
        (arrays(), "log", Unit.UNKNOWN),
        (arrays(), "log2", Unit.LOG2),
        (np.log10(per_million(reads()) + 1), "auto", Unit.LOG10),
        (np.log(per_million(reads()) + 1), "auto", Unit.LN),
        (((arrays() - arrays().mean(axis=0)) / arrays().std(axis=0, ddof=1)).round(3), "auto", Unit.Z_SCORE),
        (1 / (1 + np.exp(8 - arrays())), "auto", Unit.PROPORTION),
    ],
)
def test_the_unit_is_named_only_if_known(x, values, expected):
    assert unit(normalized(x, values=values)) is expected


@given(st.integers(0, 99))
def test_row_quantiles_are_numpys(seed):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random((4, 30)) < 0.3, np.nan, rng.normal(size=(4, 30)))
    np.testing.assert_allclose(row_quantiles(x, [0, 0.3, 1]), np.nanquantile(x, [0, 0.3, 1], axis=1).T)


def test_ct_values_are_not_log_expression():
    level = np.linspace(16, 35, 90)
    noise = np.random.default_rng(0).normal(size=(12, 90))
    with pytest.raises(ep.InputError, match="Ct values"):
        normalized(level + noise * np.linspace(0.3, 1, 90))
    proteins = level + noise * np.linspace(1, 0.3, 90)
    np.testing.assert_array_equal(normalized(proteins).X, proteins)


def test_zeros_for_gaps_are_not_log_values():
    x = arrays() + 15
    x[::3, ::7] = 0
    with pytest.raises(ep.InputError, match="missing value"):
        normalized(x)


def test_the_filtered_genes_are_remembered():
    adata = normalized(reads())
    assert sorted([*adata.var_names, *slots.record(adata, "filtered")["ids"]], key=int) == list(map(str, range(2000)))


@pytest.mark.parametrize("dispersion", [0.01, 0.05])
def test_variance_stabilised_counts_are_not_logged_again(dispersion):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(4, 3, 3000) * rng.lognormal(0, 0.2, (8, 3000)))
    x = 2 * np.arcsinh(np.sqrt(dispersion * counts)) / np.log(2) - np.log2(4 * dispersion)
    np.testing.assert_array_equal(normalized(x).X, x)


def test_a_larger_pseudocount_is_read_from_the_zeros():
    counts = reads()
    counts[:, :100] = 0
    np.testing.assert_array_equal(normalized(np.log2(counts + 4)).X, normalized(counts).X)


def test_logs_of_shallow_libraries_are_not_on_another_scale():
    rng = np.random.default_rng(0)
    estimates = rng.lognormal(-1, 3, 3000) * rng.lognormal(0, 0.2, (6, 3000)) * np.array([[1], [0.08]] * 3)
    x = np.log2(np.where(estimates < 0.5, 0, estimates) + 1)
    assert "offsets" in slots.record(normalized(x), "normalize")


def test_ratios_that_differ_in_range_are_on_one_scale():
    x = np.random.default_rng(0).normal(0, 0.5, (6, 2000)) * np.array([[1]] * 3 + [[1.6]] * 3) + 1
    assert slots.record(normalized(x), "normalize")["values"] == "log"
