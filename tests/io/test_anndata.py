import importlib.util
import pickle

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from anndata import AnnData

import expr_pca as ep
from expr_pca.core.blocks import dense, is_lazy
from expr_pca.io.formats import anndata_files
from expr_pca.study.columns import usable
from expr_pca.study.slots import notes
from tests.support.files import TSV, matrix_of, put, said

SHEET = pd.DataFrame({"id": ["c", "b", "a"], "group": ["z", "y", "x"]})
KINDS = [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.csc_matrix]


def study(kind=np.asarray, n=30, g=40):
    x = np.random.default_rng(0).poisson(2, (n, g)).astype(np.float32)
    obs, var = pd.DataFrame(index=[f"s{i}" for i in range(n)]), pd.DataFrame(index=[f"g{i}" for i in range(g)])
    return AnnData(kind(x), obs=obs, var=var, layers={"twice": kind(2 * x)})


@pytest.mark.parametrize("container", [pd.DataFrame, AnnData])
@pytest.mark.parametrize("genes", ["rows", "columns"])
def test_the_sheet_or_the_option_decides_the_orientation(container, genes):
    frame = matrix_of(list("abc"))
    source = container(frame if genes == "rows" else frame.T)
    for adata in ep.read(source, SHEET), ep.read(source, SHEET, genes=genes):
        assert adata.obs["group"].tolist() == ["x", "y", "z"]
        np.testing.assert_array_equal(adata.X, frame.T)
    with pytest.raises(ep.InputError, match="No column"):
        ep.read(source, SHEET, genes="columns" if genes == "rows" else "rows")


def test_asks_when_it_looks_transposed():
    tall = AnnData(matrix_of(list("abc"), 1000))
    with pytest.raises(ep.InputError, match="genes="):
        ep.read(tall)
    assert ep.read(ep.read(tall, genes="columns")).n_obs == 1000
    small = AnnData(matrix_of(list("abc")), var=SHEET.set_index("id")[::-1])
    with pytest.raises(ep.InputError, match=r"'group'.*genes="):
        ep.read(small, columns="group")
    assert list(ep.read(small, genes="rows").obs) == ["group"]


def test_input_is_unchanged_and_its_slots_are_kept():
    source = study()
    source.X[0, 0] = -np.inf
    source.obsm["table"], source.varm["array"] = source.to_df().iloc[:, :2], np.ones((40, 2))
    source.obsp["near"], source.uns["own"] = np.eye(30), {"key": [1]}
    adata = ep.read(source, exclude="s3")
    adata.uns["own"]["key"].append(2)
    assert np.isnan(adata.X[0, 0]) and source.X[0, 0] == -np.inf
    assert dict(source.uns) == {"own": {"key": [1]}}
    assert (adata.layers["twice"].shape, adata.obsm["table"].shape, adata.obsp["near"].shape) == (
        (29, 40),
        (29, 2),
        (29, 29),
    )
    flipped = ep.read(source, genes="rows")
    assert (flipped.layers["twice"].shape, flipped.obsm["array"].shape) == ((40, 30), (40, 2))


def test_matrix_is_not_copied():
    source, frame = study(), matrix_of(list("abc"))
    assert np.shares_memory(ep.read(source).X, source.X)
    assert np.shares_memory(ep.read(frame).X, frame.to_numpy())


def test_view():
    source = study()
    np.testing.assert_array_equal(ep.read(source[:5, 2:]).X, source.X[:5, 2:])
    assert not source.uns


def test_frames_as_people_have_them():
    frame = matrix_of(list("abc"))
    expected = ep.read(frame).to_df()
    with_column = frame.rename_axis("gene").reset_index()
    two_levels = frame.set_axis(pd.MultiIndex.from_arrays([["x"] * 5, frame.index], names=["symbol", "id"]))
    for source in with_column, with_column[::-1], two_levels, frame.astype("Int64"), frame.astype(str):
        pd.testing.assert_frame_equal(ep.read(source).to_df().loc[:, expected.columns], expected)
    entrez = ep.read(frame.set_axis([7157, 672, 1956, 4609, 5290]).assign(symbol=list("ABCDE")))
    assert (entrez.var_names[0], list(entrez.var)) == ("7157", ["symbol"])
    with pytest.raises(ep.InputError, match="row 'g1', column 'c': 'low'"):
        ep.read(frame.assign(c=[1, "low", 3, 4, 5]))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (np.ones((3, 3)), {}, "not a ndarray"),
        ("nowhere.tsv", {}, "'nowhere.tsv' does not exist"),
        (pd.DataFrame(), {}, "empty"),
        (matrix_of(["a"]), {"genes": "cols"}, "'rows', 'columns'"),
        (matrix_of(["a"]), {"samples": {"x"}}, "not a set"),
        (matrix_of(["a"]), {"layer": "counts"}, "is for AnnData"),
        (study(), {"layer": "thrice"}, "Choose from 'twice'"),
    ],
)
def test_bad_arguments(source, options, message):
    with pytest.raises(ep.InputError, match=message):
        ep.read(source, **options)


def test_guesses_are_said_once(caplog):
    adata = ep.read(ep.read(matrix_of(["A", "B", "C"]), SHEET), SHEET)
    assert caplog.messages == notes(adata)
    assert len(notes(adata)) == 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["x.h5ad", "x.zarr"])
def test_stored_matrices_eagerly_and_lazily(kind, name, tmp_path, monkeypatch):
    source, path = study(kind), tmp_path / name
    ep.io.write_h5ad(source, path)
    np.testing.assert_array_equal(dense(ep.read(path, layer="twice").X), 2 * dense(source.X))
    monkeypatch.setattr(anndata_files, "LAZY_BYTES", 100)
    monkeypatch.setattr(anndata_files, "CHUNK_CELLS", 400)
    assert not is_lazy(ep.read(path, lazy=False).X)
    adata = ep.read(path, exclude="s1")
    assert is_lazy(adata.X) and is_lazy(adata.layers["twice"]) and "stays on disk" in said(adata)
    expected = np.delete(dense(source.X), 1, axis=0)
    np.testing.assert_array_equal(dense(pickle.loads(pickle.dumps(adata.X))), expected)
    flipped = ep.read(path, genes="rows")
    for other, lazy, values in ("y.h5ad", adata, expected), ("y.zarr", flipped, dense(source.X).T):
        ep.io.write_h5ad(lazy, tmp_path / other)
        written = ep.read(tmp_path / other, lazy=False)
        assert written.X.dtype == np.float32
        np.testing.assert_array_equal(dense(written.X), values)


@pytest.mark.parametrize(
    ("unit", "chunks"),
    [
        ((1, 20_000), (419, 20_000)),
        ((100, 500), (400, 20_000)),
        ((6250, 625), (6250, 1250)),
        ((50_000, 1), (50_000, 167)),
    ],
)
def test_chunks_follow_the_storage(unit, chunks):
    assert anndata_files.chunk_shape((50_000, 20_000), unit) == chunks


def test_says_what_to_install(tmp_path, monkeypatch):
    ep.io.write_h5ad(study(), tmp_path / "x.h5ad")
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name, *more: None if name == "dask" else find(name, *more))
    with pytest.raises(ep.InputError, match=r"expr-pca\[dask\]"):
        ep.read(tmp_path / "x.h5ad", lazy=True)


def test_truncated_h5ad(tmp_path):
    path = tmp_path / "x.h5ad"
    ep.io.write_h5ad(study(), path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ep.InputError, match=r"x\.h5ad cannot be read"):
        ep.read(path)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("name", ["x.h5ad", "x.zarr"])
def test_raw_and_graphs_are_kept(name, lazy, tmp_path):
    whole = study(scipy.sparse.csr_matrix if name == "x.zarr" else np.asarray)
    source = whole[:, :10].copy()
    source.raw, source.obsp["near"] = whole, scipy.sparse.csr_matrix(np.eye(30))
    ep.io.write_h5ad(source, tmp_path / name)
    ep.io.write_h5ad(ep.read(tmp_path / name, exclude="s0", lazy=lazy), tmp_path / "y.h5ad")
    again = anndata.read_h5ad(tmp_path / "y.h5ad")
    assert (again.shape, again.raw.shape, again.obsp["near"].shape) == ((29, 10), (29, 40), (29, 29))
    counts = ep.read(tmp_path / "y.h5ad", layer="raw", lazy=lazy)
    assert list(counts.var_names) == list(whole.var_names)
    np.testing.assert_array_equal(dense(counts.X), dense(whole.X)[1:])


def test_no_option_is_ignored(tmp_path):
    path = put(tmp_path / "m", TSV)
    for options in {"lazy": True}, {"sample_id": "id"}, {"select": "x"}, {"strand": "forward"}:
        with pytest.raises(ep.InputError, match=f"{next(iter(options))}="):
            ep.read(path, **options)


def test_an_unused_column_of_lists(tmp_path):
    source = study()
    source.obs["files"] = [[f"{i}a", f"{i}b"] for i in range(30)]
    source.obs["arrays"] = [np.arange(2)] * 30
    adata = ep.read(source, pd.DataFrame({"group": ["a", "b"] * 15, "files": source.obs["files"]}))
    assert [column.name for column in usable(adata)[0]] == ["group"]
    ep.io.write_h5ad(adata, tmp_path / "x.h5ad")
    assert ep.read(tmp_path / "x.h5ad").obs.loc["s1", ["files", "arrays"]].tolist() == ["1a, 1b", "0, 1"]
