import bz2
import gzip
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import expr_pca as ep
from expr_pca.io import files, values
from expr_pca.study.slots import record
from tests.support.files import TSV, VALUES, fuzz, put, said

CSV = TSV.replace("\t", ",")
HEADER, BODY = TSV.split("\n", 1)
SAME = {
    "plain": TSV,
    "commas": CSV,
    "write.csv2": TSV.replace("\t", ";").replace(".", ",").replace("gene", '""'),
    "decimal commas and tabs": TSV.replace(".", ","),
    "write.table": TSV.replace("\t", " ").replace("gene ", "").replace("s1", '"s1"').replace("A", '"A"'),
    "aligned": TSV.replace("\t", "    ").replace("B ", "B   "),
    "quoted": "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CSV.splitlines()),
    "padded": CSV.replace(",", ", "),
    "bom": "\ufeff" + CSV,
    "utf-16": TSV.encode("utf-16"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last line end": TSV.strip(),
    "title": "Counts, as of May\n\n" + TSV,
    "padded title": "Counts,,,\n,,,\n" + CSV,
    "excel's hint": "sep=;\n" + TSV.replace("\t", ";"),
    "comments": "# made by, a, b, c\n# x\n" + CSV + "# end\n",
    "commented header": "#" + TSV,
    "groups above": "\tcontrol\t\ttreated\n" + TSV,
    "blank rows": TSV.replace("\nB", "\n\n\t\t\t\n  \nB") + "\n\n",
    "trailing separators": CSV.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", "\t\n"),
    "empty column": CSV.replace("gene,", "gene,,")
    .replace("A,", "A,,")
    .replace("B,", "B,,")
    .replace("C,", "C,,")
    .replace("D,", "D,,"),
    "thousands": CSV.replace("3000.25", '"3,000.25"'),
    "european thousands": TSV.replace(".", ",").replace("3000", "3.000"),
    "minus sign": TSV.replace("-", "−"),
    "total": TSV + "Total\t22.5\t15.5\t3027.375\n",
    "summaries": HEADER + "\nN_unmapped\t1\t1\t1\n" + BODY + "__no_feature\t1\t1\t1\nno_feature\t1\t1\t1\n",
    "row numbers": "\t" + HEADER + "\n" + "".join(f"{i}\t{line}\n" for i, line in enumerate(BODY.splitlines(), 1)),
    "gzip": gzip.compress(TSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(TSV.encode()),
    "zstd": pa.compress(TSV.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("name", SAME)
def test_spellings_of_one_table(name, tmp_path):
    adata = ep.read(put(tmp_path / "misnamed.xls.gz", SAME[name]))
    assert (list(adata.obs_names), list(adata.var_names)) == (["s1", "s2", "s3"], list("ABCD"))
    np.testing.assert_array_equal(adata.X, VALUES)
    assert adata.obs.shape[1] == adata.var.shape[1] == 0


def test_zip_of_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.zip", "w") as archive:
        archive.writestr("m.tsv", TSV)
    np.testing.assert_array_equal(ep.read(tmp_path / "m.zip").X, VALUES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER + "\nA\t\t\t\nB\t\t\t\n", "has no values"),
        (HEADER, "no rows below its header"),
        (TSV[:-6], r"line 5 \('D'\) has 3 fields.*cut short"),
        (TSV.replace("\t6\n", "\t6\t7\n"), r"line 3 \('B'\) has 5 fields"),
        (TSV.replace("\t8", "\t#DIV/0!"), r"line 4 \('C'\), column 's2': '#DIV/0!' is not a number"),
        (TSV.replace("\t2\t", "\tabout 2\t"), r"line 2 \('A'\), column 's2'"),
        (TSV.replace("\t11", "\t1_1"), "'1_1' is not a number"),
        (TSV.replace("\t8", "\t8,125"), "'8,125' is not a number"),
        (TSV.replace("B", '"B').replace("C", 'C"'), "line 3 opens a quote"),
        (TSV.replace("s2", "s1"), "several samples named 's1'"),
        (TSV.replace("s2", ""), "no name for sample number 2"),
        (BODY, "line 1 should name the samples"),
        ("gene\ta\tb\nA\t1,234\t12\nB\t5\t2,500\n", "'1,234'.*decimal="),
        ("gene;a;b\nA;1.234;12\nB;5;25\n", "'1.234'.*decimal="),
        ("sample,group\ns1,a\ns2,b\n", "give it as samples="),
        (gzip.compress(TSV.encode())[:-12], "cut short or damaged"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "neither text nor"),
        ("<!DOCTYPE html>\n<html>", "a web page"),
    ],
)
def test_bad_files_are_named_with_the_place(content, message, tmp_path):
    with pytest.raises(ep.InputError, match=f"bad.txt.*{message}"):
        ep.read(put(tmp_path / "bad.txt", content))


@pytest.mark.parametrize(("decimal", "value"), [(".", 1234), (",", 1.234)])
def test_decimal_settles_a_doubt(decimal, value, tmp_path):
    assert ep.read(put(tmp_path / "m", "gene\ta\tb\nA\t1,234\t12\nB\t5\t2,500\n"), decimal=decimal).X[0, 0] == value


def test_missing_and_infinite_values(tmp_path):
    adata = ep.read(put(tmp_path / "m", "gene,a,b,c\nA,NA,null,1\nB,NaN,,2\nC,-Inf,3,4\nD,5,6,7\n"))
    assert np.isnan(adata.X).sum() == 5
    assert "1 infinite value" in said(adata)


def test_annotation_is_no_sample(tmp_path):
    text = "gene_id,gene_name,Length,ENTREZID,Start,a,b,notes\nE1,NA,10,7157,5,1.5,2,x\nE2,TP53,20,,6,3,4,y\n"
    adata = ep.read(put(tmp_path / "m", text))
    assert list(adata.obs_names) == ["a", "b"]
    assert list(adata.var) == ["gene_name", "Length", "ENTREZID", "Start", "notes"]
    assert adata.var["Length"].tolist() == [10, 20]
    assert "'ENTREZID'" in said(adata)


def test_feature_counts(tmp_path):
    text = (
        '# Program:featureCounts v2; Command:"x" "-a"\nGeneid\tChr\tStart\tEnd\tStrand\tLength\tbam/a.bam\tbam/b.bam\n'
    )
    text += "g1\t1;1\t5;9\t7;20\t+;+\t15\t1.5\t2\ng2\t2\t5\t9\t-\t5\t3\t4\n"
    adata = ep.read(put(tmp_path / "m", text), pd.DataFrame({"id": ["b", "a"], "group": ["y", "x"]}))
    assert adata.obs["group"].tolist() == ["x", "y"]
    assert adata.X.tolist() == [[1.5, 3], [2, 4]]
    assert record(adata, "read")["values"] == "counts"


@pytest.mark.parametrize("corner", ["", "gene", "GeneID", "EntrezGeneNumber"])
def test_numbers_as_gene_ids(corner, tmp_path):
    adata = ep.read(put(tmp_path / "m", f"{corner},a1,a2\n7157,1,2\n0672,3,4\n"))
    assert (list(adata.var_names), adata.n_obs) == (["7157", "0672"], 2)


def test_table_without_ids_keeps_its_first_sample(tmp_path):
    adata = ep.read(put(tmp_path / "m", "a1,a2,a3\n17,1,2\n6,3,4\n"))
    assert adata.shape == (3, 2)
    assert "no column of ids" in said(adata)


def test_no_gene_is_lost_or_summed(tmp_path):
    ids = ["NA", "1-Mar", "1-Mar", "1-Mar-2", "44621", "TP53", "", "#5"]
    adata = ep.read(put(tmp_path / "m", "gene,a,b\n" + "".join(f"{name},{i},1\n" for i, name in enumerate(ids))))
    assert list(adata.var_names) == ["NA", "1-Mar", "1-Mar-3", "1-Mar-2", "44621", "TP53", "unnamed", "#5"]
    assert adata.X[0].tolist() == list(range(8))
    assert adata.var["original_id"].tolist() == ids
    assert "Dates stand in for 4 gene ids" in said(adata)


def test_covariates_typed_into_the_table(tmp_path):
    adata = ep.read(put(tmp_path / "m", HEADER + "\ngroup\ta\ta\tb\nbatch\t1\t2\t1\n" + BODY))
    assert adata.obs.to_dict("list") == {"group": ["a", "a", "b"], "batch": [1, 2, 1]}
    np.testing.assert_array_equal(adata.X, VALUES)
    wide = put(tmp_path / "w", "sample,group,RIN,A,B\ns1,a,7.5,1,2\ns2,b,8,3,4\n")
    adata = ep.read(wide, genes="columns", columns="RIN")
    assert (list(adata.obs), list(adata.var_names)) == (["group", "RIN"], ["A", "B"])


def test_blocks_join_up_and_count_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(values, "BLOCK_SIZE", 200)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), [f"g{i}" for i in range(400)], list("abc"))
    text = frame.assign(notes=["two\nlines" if i % 7 == 0 else "5' end" for i in range(400)]).to_csv()
    np.testing.assert_array_equal(ep.read(put(tmp_path / "m", text)).X, frame.T)
    line = text[: text.index("g333,")].count("\n") + 1
    with pytest.raises(ep.InputError, match=f"line {line} "):
        ep.read(put(tmp_path / "m", text.replace("g333,", "g333,x")))


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(ep.InputError, match=r"GB in memory.*\.zarr"):
        ep.read(put(tmp_path / "m.gct", "#1.2\n900000000\t900000\nName\tDescription\ta\n"))
    monkeypatch.setattr(files, "UNPACKED_BYTES", 10**5)
    with pytest.raises(ep.InputError, match="unpacks to over"):
        ep.read(put(tmp_path / "m.gz", gzip.compress((HEADER + "\n" + "A\t0\t0\t0\n" * 10**5).encode())))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_workbook_with_notes_matrix_and_sheet(tmp_path):
    counts = [["Results"], [], [None, "gene", 101, 102, 103], [None, "A", 1, 2.5, "3"], [None, 7157, 4, None, 6]]
    sheet = [["id", "group"], [103, "b"], [101, "a"], [102, None]]
    path = tmp_path / "study.xlsx"
    book = workbook(path, notes=[["Made in May"], ["by the core"]], counts=counts, samples=sheet)
    book["samples"].merge_cells("B3:B4")
    book.save(path)
    adata = ep.read(path, path)
    np.testing.assert_array_equal(adata.X.T, [[1, 2.5, 3], [4, np.nan, 6]])
    assert list(adata.var_names) == ["A", "7157"]
    assert adata.obs["group"].to_dict() == {"101": "a", "102": "a", "103": "b"}


def test_workbook_with_two_matrices(tmp_path):
    rows = [["gene", "a", "b"], ["A", 1, 2], ["B", 3, 4]]
    workbook(tmp_path / "m.xlsx", counts=rows, tpm=[*rows, ["C", 5, 6]])
    with pytest.raises(ep.InputError, match="'counts', 'tpm' with select="):
        ep.read(tmp_path / "m.xlsx")
    assert ep.read(tmp_path / "m.xlsx", select="tpm").n_vars == 3


@pytest.mark.parametrize("gaps", [range(0), range(1, 300), range(190, 230), range(300, 600)])
@pytest.mark.parametrize("gap", [None, "NA"])
def test_a_stretch_of_gaps_does_not_hide_a_worksheet(gaps, gap, tmp_path):
    whole = [["gene", "a", "b", "c"], *([f"g{i}", i, 2.5, 3] for i in range(600))]
    gappy = [[row[0], gap, gap, gap] if i in gaps else row for i, row in enumerate(whole)]
    workbook(tmp_path / "m.xlsx", raw=gappy, imputed=whole, notes=[["Made in May"], ["by the core"]])
    with pytest.raises(ep.InputError, match="from 'raw', 'imputed' with select="):
        ep.read(tmp_path / "m.xlsx")


def test_workbook_with_a_far_stray_cell(tmp_path):
    book = workbook(tmp_path / "m.xlsx", counts=[["gene", "a"], ["A", 1]])
    book["counts"]["XFD1000000"] = 1
    book.save(tmp_path / "m.xlsx")
    with pytest.raises(ep.InputError, match="GB in memory"):
        ep.read(tmp_path / "m.xlsx")


def test_damaged_files_give_only_input_errors(tmp_path):
    assert min(fuzz(tmp_path, n_runs=8).values()) > 20


def test_group_names_above_the_header(tmp_path):
    adata = ep.read(put(tmp_path / "m", "group\tWT\tWT\tKO\n" + TSV))
    assert adata.obs["group"].to_dict() == {"s1": "WT", "s2": "WT", "s3": "KO"}
    np.testing.assert_array_equal(adata.X, VALUES)


def test_statistics_and_gene_features_are_no_samples(tmp_path):
    text = "id,lfcSE,stat,Gene % GC content,Copies,a,b\nx,1,1,40,1,5,6\ny,1,1,50,1,7,8\n"
    assert list(ep.read(put(tmp_path / "m", text)).obs_names) == ["a", "b"]
