import bz2
import gzip
import hashlib
import lzma
from compression import zstd
from pathlib import Path

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import expr_pca as ep
from expr_pca.io.checks import SUMMARY_ROWS
from expr_pca.io.formats import workbook
from expr_pca.study.corrected import origin, set_origin
from tests.support.files import TSV, matrix_of, put

HOSTILE = ["<script>", "$x^2$", "a/b", "=1+1", "'=2", "@cmd", "-x", 'say "a", b', "tab\there"]
NAMES = (
    st.text("aZ19 _-+=@'\",;/é日", min_size=1, max_size=6)
    .map(str.strip)
    .filter(lambda name: name not in SUMMARY_ROWS | {""})
)


@given(
    st.lists(NAMES, min_size=2, max_size=5, unique=True),
    st.lists(NAMES, min_size=2, max_size=8, unique=True),
    st.sampled_from([".tsv", ".csv", ".csv.gz", ".tsv.xz", ".h5ad"]),
    st.data(),
)
def test_matrix_round_trip(tmp_path_factory, samples, genes, suffix, data):
    cells = st.floats(allow_infinity=False, allow_subnormal=False) | st.integers(0, 10**6).map(float)
    x = data.draw(arrays(np.float64, (len(samples), len(genes)), elements=cells))
    x[:, 0] = 0.5
    path = tmp_path_factory.mktemp("round") / f"m{suffix}"
    ep.io.write_matrix(AnnData(pd.DataFrame(x, samples, genes)), path)
    adata = ep.read(path)
    assert (list(adata.obs_names), list(adata.var_names)) == (samples, genes)
    np.testing.assert_array_equal(adata.X, x)


@pytest.mark.parametrize("suffix", [".tsv", ".csv", ".xlsx", ".h5ad", ".zarr"])
def test_names_stay_text_and_come_back(suffix, tmp_path, caplog):
    frame, path = matrix_of(HOSTILE, len(HOSTILE)).set_axis(HOSTILE), tmp_path / f"m{suffix}"
    ep.io.write_matrix(AnnData(frame.T), path)
    if suffix == ".xlsx":
        assert {cell.data_type for cell in openpyxl.load_workbook(path).active["A"]} == {"s"}
    elif suffix in (".tsv", ".csv"):
        plain = pd.read_csv(path, sep="\t" if suffix == ".tsv" else ",", index_col=0)
        assert not any(name[0] in "=+-@" for name in [*plain, *plain.index])
        assert "4 names" in caplog.text and "'=1+1'" in caplog.text
    adata = ep.read(path)
    assert list(adata.obs_names) == list(adata.var_names) == HOSTILE


@pytest.mark.parametrize("suffix", [".tsv", ".csv.gz", ".xlsx"])
def test_table(suffix, tmp_path):
    columns = {"logFC": [-1.5, np.nan], "P.Value": [1.25e-93, 1], "t": [np.inf, 2], "n": [1, 2], "strand": ["-", None]}
    table = pd.DataFrame(columns, index=pd.Index(["g1", "g2"], name="gene"))
    paths = [tmp_path / folder / f"t{suffix}" for folder in "ab"]
    assert [ep.io.write_table(table, path) for path in paths] == [[], []]
    read = (
        pd.read_excel(paths[0], engine="openpyxl")
        if suffix == ".xlsx"
        else pd.read_csv(paths[0], sep=None, engine="python")
    )
    pd.testing.assert_frame_equal(read.set_index("gene").fillna({"strand": ""}), table.fillna({"strand": ""}))
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_every_type_of_column_as_text(tmp_path):
    columns = {
        "real": [5.0, 10.05, -0.0],
        "odd": [np.nan, -np.inf, np.inf],
        "single": np.float32([0.1, 2, np.nan]),
        "swapped": np.array([1.5, 2, 3], ">f8"),
        "text": ["null", 'a,"b"', "1.0"],
        "whole": pd.array([2**60 + 1, None, -3], "Int64"),
        "flag": pd.array([True, None, False], "boolean"),
        "gappy": pd.array([None, 0.5, 1e-300], "Float64"),
    }
    ep.io.write_table(pd.DataFrame(columns), tmp_path / "t.csv", index=False)
    assert (tmp_path / "t.csv").read_text().splitlines() == [
        ",".join(columns),
        "5,,0.1,1.5,null,1152921504606846977,true,",
        '10.05,-inf,2,2,"a,""b""",,,0.5',
        "-0,inf,,3,1.0,-3,false,1e-300",
    ]


def test_table_without_rows_or_index(tmp_path):
    ep.io.write_table(pd.DataFrame({"a": [], "b": []}), tmp_path / "t.tsv", index=False)
    assert (tmp_path / "t.tsv").read_text() == "a\tb\n"


def test_h5ad_holds_any_sheet(tmp_path):
    columns = {
        "mg/kg": [1, 2, 3],
        "mixed": [1, "a", None],
        "group": ["KO", "ctrl", "KO"],
        "_index": [True, False, True],
    }
    columns |= {"kept": pd.Categorical(["b", None, "a"], ["b", "a"]), "day": pd.to_datetime(["2024-01-31"] * 3)}
    adata = AnnData(matrix_of(list("abc")).T, obs=pd.DataFrame(columns, index=list("abc")))
    adata.layers["a/b"] = adata.X + 1
    before = adata.obs.copy()
    ep.io.write_h5ad(adata, tmp_path / "a.h5ad")
    pd.testing.assert_frame_equal(adata.obs, before)
    assert anndata.read_h5ad(tmp_path / "a.h5ad").shape == (3, 5)
    back = ep.read(tmp_path / "a.h5ad", layer="a/b")
    assert list(back.obs) == list(columns)
    assert [name for name in columns if back.obs[name].dtype == "category"] == ["kept"]
    assert back.obs.iloc[0].tolist() == [1, "1", "KO", True, "b", "2024-01-31"]
    assert list(back.obs["kept"].cat.categories) == ["b", "a"]


@pytest.mark.parametrize("suffix", [".tsv", ".xlsx", ".h5ad"])
def test_corrected_values_are_known_again(suffix, tmp_path):
    adata, path = ep.read(matrix_of(list("abc"))), tmp_path / f"m{suffix}"
    adata.layers["corrected"] = adata.X + 1
    made = {"method": "combat", "batch": ["lane"], "keep": ["group"], "values": "log"}
    set_origin(adata, "corrected", made)
    ep.io.write_matrix(adata, path, layer="corrected")
    assert origin(ep.read(path)) == origin(ep.read(adata, layer="corrected")) == made
    ep.io.write_matrix(adata, path)
    assert origin(ep.read(path)) is None


def test_damaged_sidecar(tmp_path):
    put(tmp_path / "m.tsv.correction.json", "{")
    with pytest.raises(ep.InputError, match=r"correction\.json"):
        ep.read(put(tmp_path / "m.tsv", TSV))


def test_never_over_an_input(tmp_path):
    adata = ep.read(put(tmp_path / "m.tsv", TSV))
    (tmp_path / "link.tsv").symlink_to(tmp_path / "m.tsv")
    for path in "m.tsv", "link.tsv", "new/../m.tsv":
        with pytest.raises(ep.InputError, match="overwrite the input"):
            ep.io.write_matrix(adata, tmp_path / path)
    with (
        pytest.raises(ep.InputError, match="overwrite"),
        ep.io.staged(tmp_path, inputs=[tmp_path / "m.tsv"]) as scratch,
    ):
        put(scratch / "a.tsv", "new"), put(scratch / "m.tsv", "new")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link.tsv", "m.tsv"]
    assert ep.io.checksums(adata)[0]["sha256"] == hashlib.sha256(TSV.encode()).hexdigest()


@pytest.mark.parametrize(
    ("name", "message"), [("t.pdf", r"\.tsv"), ("file/t.tsv", "not a folder"), ("d.tsv", "is a folder")]
)
def test_unwritable_outputs(name, message, tmp_path):
    put(tmp_path / "file", ""), (tmp_path / "d.tsv").mkdir()
    with pytest.raises(ep.InputError, match=message):
        ep.io.write_table(matrix_of(["a"]), tmp_path / name)


def test_whole_or_not_at_all(tmp_path, monkeypatch):
    with pytest.raises(KeyError), ep.io.staged(tmp_path / "new" / "qc") as scratch:
        put(scratch / "a", "new")
        raise KeyError
    assert not list(tmp_path.iterdir())

    put(tmp_path / "a", "old"), put(tmp_path / "other", "old")
    replace = Path.replace

    def full_disk(source, target):
        if source.name == "b":
            raise OSError(28, "No space left on device")
        return replace(source, target)

    def write():
        with ep.io.staged(tmp_path) as scratch:
            put(scratch / "a", "new"), put(scratch / "b", "new")

    with monkeypatch.context() as patch, pytest.raises(ep.InputError, match="No space"):
        patch.setattr(Path, "replace", full_disk)
        write()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old", "other": "old"}
    write()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "new", "b": "new", "other": "old"}


def test_a_saved_study_names_its_inputs_but_not_their_folders(tmp_path):
    genes = put(tmp_path / "private" / "genes.csv", "id,symbol\nA,x\nB,y\n")
    adata = ep.read(put(tmp_path / "private" / "m.tsv", TSV), annotation=genes)
    assert [entry["path"] for entry in ep.io.checksums(adata)] == ["m.tsv", "genes.csv"]
    ep.io.write_h5ad(adata, tmp_path / "out.h5ad")
    assert b"private" not in (tmp_path / "out.h5ad").read_bytes()
    assert genes in ep.io.input_paths(adata)


def test_nullable_numbers_keep_their_own_digits(tmp_path):
    table = pd.DataFrame({"a": pd.array([0.1, None], "Float32"), "b": pd.array([None, 2**60], "Int64")})
    ep.io.write_table(table, tmp_path / "t.csv", index=False)
    assert (tmp_path / "t.csv").read_text() == f"a,b\n0.1,\n,{2**60}\n"


@pytest.mark.parametrize("cells", [[1.5, np.nan, 2.5], ["x", None, "y"]])
def test_a_lone_empty_cell_is_not_a_blank_line(cells, tmp_path):
    ep.io.write_table(pd.DataFrame({"": cells}), tmp_path / "t.csv", index=False)
    assert (tmp_path / "t.csv").read_text().split("\n") == ['""', str(cells[0]), '""', str(cells[2]), ""]


def test_workbook_of_several_sheets(tmp_path):
    texts = ["=1+1", "a<b & c", " padded ", "bell\x07", "_x0041_", "two\nlines", ""]
    genes = pd.DataFrame({"note": texts, "p": [0.1 + 0.2, np.nan, np.inf, 1e-300, 2, 3, 4]}, list("abcdefg"))
    flags = pd.DataFrame({"ok": pd.array([True, None, False], "boolean"), "n": [1, 2, 3]})
    long = "treated: 24 h / control [0 h], all"
    sheets = {long: genes, long.upper(): flags, "History": flags[:0], "''": pd.DataFrame()}
    names = ep.io.write_workbook(sheets, tmp_path / "a.xlsx")
    assert names == ["treated_ 24 h _ control _0 h_,", "TREATED_ 24 H _ CONTROL _0 (2)", "History (2)", "Sheet"]
    ep.io.write_workbook(sheets, tmp_path / "b.xlsx")
    assert (tmp_path / "a.xlsx").read_bytes() == (tmp_path / "b.xlsx").read_bytes()
    first, second, *_ = book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert (book.sheetnames, first.freeze_panes, first.auto_filter.ref) == (names, "B2", "A1:C8")
    assert [cell.value for cell in first["C"]] == ["p", 0.1 + 0.2, None, "inf", 1e-300, 2, 3, 4]
    assert first["B2"].data_type == "s"
    assert list(second.values) == [("ok", "n"), (True, 1), (None, 2), (False, 3)]
    assert [row[1] for row in workbook.sheets(tmp_path / "a.xlsx")[names[0]].cells[1:]] == texts


@pytest.mark.parametrize("keep_original", [False, True])
@pytest.mark.parametrize(("suffix", "module"), [(".xz", lzma), (".bz2", bz2), (".gz", gzip)])
def test_the_mark_survives_unpacking_and_packing(suffix, module, keep_original, tmp_path):
    adata, packed = ep.read(matrix_of(list("abc"))), tmp_path / f"m.tsv{suffix}"
    set_origin(adata, "X", {"method": "combat"})
    ep.io.write_matrix(adata, packed)
    text = module.decompress(packed.read_bytes())
    if keep_original:
        assert origin(ep.read(put(tmp_path / "m.tsv", TSV))) is None
    else:
        packed.unlink()
    for copy in put(tmp_path / "m.tsv", text), put(tmp_path / "m.tsv.zst", zstd.compress(text)):
        assert origin(ep.read(copy)) == {"method": "combat"}


@pytest.mark.parametrize("suffix", [".tsv", ".tsv.gz", ".xlsx", ".h5ad", ".zarr"])
@pytest.mark.parametrize("limit", [100, 3000, 40_000])
def test_a_full_disk_gives_one_line_and_leaves_nothing(limit, suffix, tmp_path, capfd):
    resource = pytest.importorskip("resource")
    adata, before = AnnData(np.random.default_rng(0).normal(size=(40, 500))), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(ep.InputError, match=r"^Cannot write \S+: (File too large|.* may be full)\.$"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, before[1]))
        try:
            ep.io.write_matrix(adata, tmp_path / "new" / f"m{suffix}")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not list(tmp_path.iterdir())
    assert not capfd.readouterr().err


def test_an_interruption_leaves_nothing(tmp_path):
    with pytest.raises(SystemExit), ep.io.staged(tmp_path / "qc") as scratch:
        put(scratch / "a", "new")
        raise SystemExit
    assert not list(tmp_path.iterdir())
