"""Which columns of a provider's table are samples. The other columns have names that no list could know."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import expr_pca as ep
from tests.support.files import put, said

NAMES = ["WT_1", "WT_2", "WT_3", "KO_1", "KO_2", "KO_3"]
N = 300
RNG = np.random.default_rng(0)
LENGTH = RNG.integers(400, 6000, N)
COUNTS = pd.DataFrame(
    RNG.poisson(RNG.lognormal(4.5, 1.8, (N, 1)) * RNG.lognormal(0, 0.25, (N, 6))), [f"g{i}" for i in range(N)], NAMES
)
CPM = (1e6 * COUNTS / COUNTS.sum()).round(3)
SCALES = {"counts": COUNTS, "fpkm": (CPM.div(LENGTH, axis=0) * 100).round(3), "log": np.log2(CPM + 1).round(3)}


def others(frame):
    wt, ko = frame.iloc[:, :3].mean(axis=1), frame.iloc[:, 3:].mean(axis=1)
    rng = np.random.default_rng(1)
    columns = {
        "Laenge": LENGTH,
        "debut": rng.integers(10**4, 10**8, N),
        "linkage group": rng.integers(1, 23, N),
        "isoforms": 1 + rng.poisson(2, N),
        "Signifikanz": rng.random(N) ** 3,
        "effect": np.log2((ko + 0.5) / (wt + 0.5)),
        "WT": wt.round(3),
        "KO": ko.round(3),
        "overall": frame.sum(axis=1),
        "peak": frame.max(axis=1),
        "middle": frame.median(axis=1),
    }
    return pd.DataFrame(columns, frame.index)


def assert_read(adata, frame):
    assert list(adata.obs_names) == list(frame)
    np.testing.assert_array_equal(adata.X, frame.T)


@settings(max_examples=25)
@given(st.sampled_from(list(SCALES)), st.permutations(range(11)), st.integers(1, 11), st.integers(0, 11))
def test_annotation_is_told_by_its_values(scale, order, n_others, n_before):
    frame = SCALES[scale]
    extra = others(frame).iloc[:, order[:n_others]]
    adata = ep.read(pd.concat([extra.iloc[:, :n_before], frame, extra.iloc[:, n_before:]], axis=1))
    assert_read(adata, frame)
    assert list(adata.var) == list(extra)


@pytest.mark.parametrize("name", ["KO_4", "Pool"])
@pytest.mark.parametrize("fault", ["empty", "shallow", "scrambled", "copy", "gaps"])
def test_a_bad_sample_stays_a_sample(fault, name):
    rng, good = np.random.default_rng(2), COUNTS["KO_1"].to_numpy()
    faults = {
        "empty": 0 * good,
        "shallow": rng.poisson(good / 200),
        "scrambled": rng.permutation(good),
        "copy": good,
        "gaps": np.where(rng.random(N) < 0.7, np.nan, good),
    }
    frame = COUNTS.assign(**{name: faults[fault]})
    assert_read(ep.read(frame.assign(Laenge=LENGTH)), frame)


def test_whatever_is_named_as_a_replicate_is_a_sample():
    frame = COUNTS.assign(WT_4=LENGTH, KO_4=(COUNTS["KO_1"] + COUNTS["WT_1"]) / 2)
    assert_read(ep.read(frame), frame)


def test_samples_may_be_named_like_annotation(tmp_path):
    frame = COUNTS.set_axis(["Naive", "GC", "Memory", "Pos", "Neg", "Total"], axis=1).drop(columns="Total")
    assert_read(ep.read(put(tmp_path / "m", frame.assign(Length=LENGTH).to_csv())), frame)


def test_a_doubtful_column_is_named_and_can_be_settled():
    frame = COUNTS.assign(called=np.arange(N) % 7 // 6)
    with pytest.raises(ep.InputError, match=r"cannot tell whether 'called'.*exclude="):
        ep.read(frame)
    assert_read(ep.read(frame, exclude="called"), COUNTS)
    assert_read(ep.read(frame, pd.DataFrame({"id": list(frame)})), frame)


@pytest.mark.parametrize(
    ("raw", "scaled"),
    [("{}", "{} pro Million"), ("fpkm.{}", "count.{}"), ("{} (roh)", "{} (skaliert)"), ("{}_a1_reads", "{}_a1_TPM")],
)
def test_counts_are_taken_from_blocks(raw, scaled):
    raw, scaled = (scaled, raw) if "fpkm" in raw else (raw, scaled)
    table = pd.concat([CPM.rename(columns=scaled.format), COUNTS.rename(columns=raw.format)], axis=1)
    adata = ep.read(table)
    np.testing.assert_array_equal(adata.X, COUNTS.T)
    assert [name[:4] for name in adata.obs_names] == NAMES
    assert "Each sample has several columns" in said(adata)


def test_choosing_a_block(tmp_path):
    fpkm = SCALES["fpkm"]
    blocks = [
        fpkm.add_suffix("_FPKM"),
        (fpkm / 2).add_suffix("_conf_lo"),
        COUNTS.astype(str).radd("ok").add_suffix("_status"),
    ]
    path = put(tmp_path / "m", pd.concat(blocks, axis=1).to_csv())
    adata = ep.read(path, pd.DataFrame({"id": NAMES}))
    assert_read(adata, fpkm)
    assert adata.var.empty
    assert_read(ep.read(path, select="conf lo"), fpkm / 2)
    with pytest.raises(ep.InputError, match="Choose from 'fpkm', 'conf_lo'"):
        ep.read(path, select="tpm")
    with pytest.raises(ep.InputError, match="nothing named 'tpm'"):
        ep.read(fpkm, select="tpm")
    with pytest.raises(ep.InputError, match="more than one measure"):
        ep.read(pd.concat([fpkm.add_suffix("_before"), (2 * fpkm).add_suffix("_after")], axis=1))


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("ending", ["", "_FPKM"])
def test_pairs_of_samples_are_not_blocks(scale, ending):
    frame = SCALES[scale].set_axis([f"P{i}_{part}{ending}" for part in ("tumour", "normal") for i in "123"], axis=1)
    assert_read(ep.read(frame), frame)


def test_studies_on_different_scales_are_not_blocks():
    frame = pd.concat([SCALES["log"].iloc[:, :3], COUNTS.iloc[:, 3:]], axis=1)
    assert_read(ep.read(frame), frame)


def test_a_table_of_results_is_refused():
    with pytest.raises(ep.InputError, match="table of results"):
        ep.read(others(COUNTS).iloc[:, 4:7].set_axis(["PValue", "logFC", "LR"], axis=1).assign(FDR=0.5))
    with pytest.raises(ep.InputError, match="or of one sample"):
        ep.read(pd.DataFrame({"reads": COUNTS["WT_1"], "FPKM": SCALES["fpkm"]["WT_1"], "coverage": CPM["WT_1"]}))


def test_words_far_down_a_column(tmp_path):
    frame = COUNTS.assign(linkage=[str(i % 22 + 1) for i in range(N - 5)] + ["X"] * 5)
    for source in frame, put(tmp_path / "m", frame.to_csv()):
        adata = ep.read(source)
        assert_read(adata, COUNTS)
        assert adata.var["linkage"].iloc[[0, -1]].tolist() == ["1", "X"]


def test_rows_may_lack_trailing_annotation(tmp_path):
    lines = COUNTS.assign(product="a protein", EC=["1.2.3.4" if i % 9 == 1 else "" for i in range(N)]).to_csv()
    assert_read(ep.read(put(tmp_path / "m", lines.replace(",\n", "\n"))), COUNTS)
    with pytest.raises(ep.InputError, match="cut short"):
        ep.read(put(tmp_path / "m", lines[: lines.rindex(",a protein") - 1]))


def rows_of(frame):
    return [list(row) for row in frame.itertuples()]


def as_file(rows, path):
    if path.suffix == ".csv":
        width = max(map(len, rows))
        return put(path, "".join(",".join(map(str, row + [""] * (width - len(row)))) + "\n" for row in rows))
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([None if cell == "" else cell for cell in row])
    book.active["XFD40000"].number_format = "0.0"
    book.save(path)
    return path


@pytest.mark.parametrize("name", ["m.csv", "m.xlsx"])
class TestLayouts:
    @pytest.mark.parametrize("corners", [("Gene", ""), ("", "Gene")])
    def test_merged_header(self, corners, name, tmp_path):
        top = [[corners[0], "WT", "", "", "KO", "", ""], [corners[1], 1, 2, 3, 1, 2, 3]]
        assert_read(ep.read(as_file(top + rows_of(COUNTS), tmp_path / name)), COUNTS)

    def test_measures_above_the_samples(self, name, tmp_path):
        top = [["", "TPM", *[""] * 5, "Reads"], ["Gene", *NAMES, *NAMES]]
        assert_read(ep.read(as_file(top + rows_of(pd.concat([CPM, COUNTS], axis=1)), tmp_path / name)), COUNTS)

    def test_measures_below_the_samples(self, name, tmp_path):
        top = [["Scan REF", *np.repeat(NAMES, 3)], ["Reporter REF", *["VALUE", "ABS_CALL", "DETECTION P-VALUE"] * 6]]
        body = [[gene, *(c for v in row for c in (v, "P", 0.01))] for gene, *row in rows_of(SCALES["log"])]
        assert_read(ep.read(as_file(top + body, tmp_path / name)), SCALES["log"])

    def test_attributes_above_the_genes(self, name, tmp_path):
        top = [["File Attributes"], ["File name", "", "", *(f"{n}.RCC" for n in NAMES)], ["Sample ID", "", "", *NAMES]]
        top += [[], ["Lane ID", "", "", *range(1, 7)], ["Reporter Counts"], ["Code Class", "Name", "Accession"]]
        body = [["Endogenous", gene, f"NM_{gene}", *row] for gene, *row in rows_of(COUNTS)]
        adata = ep.read(as_file(top + body, tmp_path / name))
        assert_read(adata, COUNTS)
        assert (adata.var_names[0], adata.obs["Lane ID"].tolist()) == ("g0", [1, 2, 3, 4, 5, 6])

    @pytest.mark.parametrize(("row", "cell"), [(7, 6), (250, "check this")])
    def test_stray_cell(self, row, cell, name, tmp_path):
        rows = [["Gene", *NAMES], *rows_of(COUNTS)]
        rows[row] += ["", "", cell]
        adata = ep.read(as_file(rows, tmp_path / name))
        assert_read(adata, COUNTS)
        assert f"'J{row + 1}'" in said(adata)

    def test_r_s_header_saved_again(self, name, tmp_path):
        assert_read(ep.read(as_file([NAMES, *rows_of(COUNTS)], tmp_path / name)), COUNTS)


def test_samples_in_rows_beside_their_description(tmp_path):
    path = put(tmp_path / "m", COUNTS.T.rename_axis("Sample").assign(Group=list("aaabbb")).to_csv())
    with pytest.raises(ep.InputError, match="looks transposed"):
        ep.read(path)
    assert_read(ep.read(path, genes="columns"), COUNTS)


def test_a_sample_that_is_mostly_words_is_not_annotation(tmp_path):
    frame = COUNTS.assign(KO_4=["n.d." if i % 5 else "3" for i in range(N)])
    with pytest.raises(ep.InputError, match=r"mostly 'n\.d\.' for the sample 'KO_4'"):
        ep.read(put(tmp_path / "m", frame.to_csv()))


def test_limits_are_told_by_their_order():
    fpkm, width = SCALES["fpkm"], np.random.default_rng(3).uniform(1.1, 3, COUNTS.shape)
    blocks = [(fpkm / width).add_suffix("_von"), fpkm.add_suffix("_Wert"), (fpkm * width).add_suffix("_bis")]
    assert_read(ep.read(pd.concat(blocks, axis=1)), fpkm)


@pytest.mark.parametrize(
    ("raw", "scaled"), [("{}count", "{}FPKM"), ("Count{}", "TPM{}"), ("{}", "{}.1"), ("{}_x", "{}_y")]
)
def test_blocks_without_a_word_of_their_own(raw, scaled):
    table = pd.concat([COUNTS.rename(columns=raw.format), CPM.rename(columns=scaled.format)], axis=1)
    assert_read(ep.read(table), COUNTS)


def test_known_measures_of_numbered_samples():
    estimates, stems = COUNTS * 0.97, [f"R{i}" for i in range(6)]
    table = pd.concat([estimates, SCALES["fpkm"]], axis=1)
    table.columns = [f"{stem}_{measure}" for measure in ("count", "fpkm") for stem in stems]
    assert_read(ep.read(table), estimates.set_axis(stems, axis=1))


@pytest.mark.parametrize(
    "names",
    [
        ["0h", "30min", "1h", "2h", "4h", "8h"],
        [f"{line}_{state}" for line in ("MCF7", "T47D", "BT20") for state in ("normal", "over_expression")],
    ],
)
def test_samples_whose_names_hold_words_of_statistics(names):
    frame = COUNTS.set_axis(names, axis=1)
    assert_read(ep.read(frame), frame)


def test_the_one_sample_of_logs_that_stays_above_zero():
    frame = np.log2(CPM[["WT_1", "WT_2"]] / 40 + 0.1).assign(KO=np.log2(CPM["KO_1"] / 40 + 1))
    assert_read(ep.read(frame), frame)


def test_statistics_beside_samples_whose_names_share_no_pattern():
    frame = SCALES["log"].set_axis(["liver", "brain", "heart", "kidney", "lung", "testis"], axis=1)
    rng = np.random.default_rng(4)
    statistics = {"baseMeanA": np.log2(CPM.mean(axis=1) + 1), "LR": rng.chisquare(1, N) * 20, "p": rng.random(N)}
    assert_read(ep.read(frame.assign(**statistics)), frame)


def test_blocks_of_groups_do_not_displace_the_samples():
    fpkm, groups = SCALES["fpkm"].add_suffix("_fpkm"), [name[:2] for name in NAMES]
    means = [frame.T.groupby(groups).mean().T for frame in (fpkm, COUNTS)]
    assert_read(ep.read(fpkm.join([means[0].add_suffix("_fpkm"), means[1].add_suffix("_readcount")])), fpkm)


def test_what_all_samples_names_share_stays_in_them():
    names = [f"TCGA-AB-280{i}-03A" for i in range(6)]
    counts, cpm = (frame.set_axis(names, axis=1) for frame in (COUNTS, CPM))
    assert_read(ep.read(counts.add_suffix("_raw_count").join(cpm.add_suffix("_scaled"))), counts)


@pytest.mark.parametrize("name", ["m.csv", "m.xlsx"])
def test_a_footnote_is_no_gene(name, tmp_path):
    rows = [["Gene", *NAMES], *rows_of(COUNTS), [], ["Reads were counted by exon."]]
    assert_read(ep.read(as_file(rows, tmp_path / name)), COUNTS)


def test_a_noisy_array_named_apart_stays_a_sample():
    logs = SCALES["log"]
    frame = logs.assign(Pool=logs["KO_1"] + np.random.default_rng(5).normal(0, logs["KO_1"].std(), N))
    assert_read(ep.read(frame), frame)


def test_group_means_are_no_block_beside_the_first_replicates():
    frame = COUNTS.copy()
    frame.iloc[::2, 3:] *= 30
    assert_read(ep.read(frame.assign(WT=frame.iloc[:, :3].mean(axis=1), KO=frame.iloc[:, 3:].mean(axis=1))), frame)
