import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import expr_pca as ep
from expr_pca.study.columns import covariate
from expr_pca.study.slots import set_record
from tests.support.files import GEO, SHEET, TSV, matrix_of, put, said

IDS = ["s1", "s2", "s3"]


@given(st.permutations(range(12)), st.permutations(["id", "position", "row"]))
def test_joined_by_id_never_by_position(order, columns):
    ids = [f"s{i + 1}" for i in range(12)]
    sheet = pd.DataFrame({"id": [ids[i].upper() for i in order], "position": order, "row": range(1, 13)})
    adata = ep.read(matrix_of(ids), sheet[columns])
    assert adata.obs["position"].tolist() == adata.X[:, 0].tolist()


@pytest.mark.parametrize(
    ("matrix", "sheet"),
    [
        (["s1.bam", "s10.bam"], ["s1", "s10"]),
        (["GSM1", "GSM2"], ["GSM1.CEL.gz", "GSM2.cel.gz"]),
        (["/data/run 1/a.bam", "C:\\x\\b.bam"], ["a", "b"]),
        (["star/a_1/Aligned.out.bam", "star/a_2/Aligned.out.bam"], ["a_1", "a_2"]),
        (["x/WT_AAligned.sortedByCoord.out.bam", "x/WT_B.markdup.sorted.bam"], ["WT_A", "WT_B"]),
        (["X10.6", "JMS8.2", "ctrl.1"], ["10-6", "JMS8-2", "ctrl 1"]),
        (["treated1", "untreated1"], ["treated1fb", "untreated1fb"]),
        (["WT_1_S3_L001", "WT_1_IFN_S4_L001"], ["WT_1", "WT_1_IFN"]),
        (["Ab", "cd"], [" aB ", "CD"]),
        (["01005", "01006"], [1005, 1006]),
        (["Reads.1", "Reads.2"], [1, 2]),
        (["CD4+", "CD4-"], ["cd4+", "cd4-"]),
    ],
)
def test_decorated_ids(matrix, sheet):
    adata = ep.read(matrix_of(matrix), pd.DataFrame({"value": np.arange(len(sheet)) / 2, "sample": sheet})[::-1])
    assert (2 * adata.obs["value"]).tolist() == adata.X[:, 0].tolist()
    assert "in another spelling" in said(adata)


@pytest.mark.parametrize(
    ("matrix", "sheet"),
    [
        (["s1", "s2"], ["s10", "s2"]),
        (["s1", "s2"], ["s10", "s20"]),
        (["s1", "s2"], ["s1_redo", "s2"]),
        (["ctrl_1", "ctrl_2"], ["treated_1", "treated_2"]),
        (["treated1", "treated2"], ["untreated1", "untreated2"]),
        (["a_L1", "a_L2"], ["a", "b"]),
        (["a-1", "a_1"], ["a.1", "b"]),
        (["WT_1", "KO_2"], [1, 2]),
        (["dose_0.01", "s2"], ["dose_0.1", "s2"]),
        (["s1_1", "s2"], ["s11", "s2"]),
    ],
)
def test_doubtful_ids_are_listed(matrix, sheet):
    with pytest.raises(ep.InputError, match=matrix[0]):
        ep.read(matrix_of(matrix), pd.DataFrame({"sample": sheet, "group": ["x", "y"]}))


@pytest.mark.parametrize("text", ['"","group"\n"1","a"\n"2","b"\n"3","a"\n', "rep,group\n1,a\n2,b\n3,a\n"])
def test_counters_are_not_ids(text, tmp_path):
    with pytest.raises(ep.InputError, match="No column"):
        ep.read(matrix_of(IDS), put(tmp_path / "s", text))


@pytest.mark.parametrize("ids", [["1", "2", "3"], ["X1", "X2", "X3"], ["1.sam", "2.sam", "3.sam"], ["S1", "S2", "S3"]])
@pytest.mark.parametrize("column", ["replicate", "run_order"])
def test_small_numbers_are_ids_only_if_named_so(ids, column):
    sheet = pd.DataFrame({"mouse": ["a", "b", "c"], column: [3, 1, 2]})
    with pytest.raises(ep.InputError, match="sample_id="):
        ep.read(matrix_of(ids), sheet)
    assert ep.read(matrix_of(ids), sheet, sample_id=column).obs["mouse"].tolist() == ["b", "c", "a"]
    assert ep.read(matrix_of(ids), sheet.rename(columns={column: "Sample no."})).obs["mouse"].iloc[0] == "b"


def test_a_closer_spelling_does_not_overrule_the_id_column():
    with pytest.raises(ep.InputError, match="'well' and 'sample'"):
        ep.read(matrix_of(["A1", "A2"]), pd.DataFrame({"sample": ["a_1", "a_2"], "well": ["A2", "A1"]}))


def test_two_columns_that_fit():
    sheet = pd.DataFrame({"tumour": ["a", "b"], "partner": ["b", "a"], "n": [1, 2]})
    with pytest.raises(ep.InputError, match="sample_id="):
        ep.read(matrix_of(["a", "b"]), sheet)
    assert ep.read(matrix_of(["a", "b"]), sheet, sample_id="partner").obs["n"].tolist() == [2, 1]


@pytest.mark.parametrize(
    "content",
    [
        SHEET,
        SHEET.replace(",", ";").replace(".", ","),
        SHEET.replace(",", " ").replace("sample ", ""),
        SHEET.replace(",", "\t").replace("\n", "\r").encode("utf-16"),
        "\ufeffMy study,,,\n,,,\n" + SHEET.replace(",a,", ", a ,") + ",,,\n",
        "[Data]\n" + SHEET.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024"),
        SHEET.replace("2024-01-31", "1/31/24").replace("2024-02-01", "2/1/24"),
        SHEET.replace("2024-01-31", "31 Jan 2024").replace("2024-02-01", "1-Feb-2024"),
        SHEET.replace("2024-01-31", "31.01.2024").replace("2024-02-01", "01.02.2024"),
    ],
)
def test_spellings_of_one_sheet(content, tmp_path):
    obs = ep.read(matrix_of(IDS), put(tmp_path / "s", content)).obs
    days = ["2024-02-01", "2024-02-01", "2024-01-31"]
    assert obs.to_dict("list") == {"group": ["a", "a", "b"], "day": days, "rin": [8, 9.25, 7.5]}


def test_windows_encoding(tmp_path):
    sheet = put(tmp_path / "s", "sample,groupe\ns1,contrôle\ns2,traité\ns3,traité\n".encode("cp1252"))
    assert ep.read(matrix_of(IDS), sheet).obs["groupe"].tolist() == ["contrôle", "traité", "traité"]


def test_types(tmp_path):
    text = (
        "subject,id,age (y),drug,mouse,run,empty\n01005,007,50,None,1.1,01/02/2024\n01006,008,NA,x,1.10,03/02/2024,\n"
    )
    adata = ep.read(matrix_of(["007", "008"]), put(tmp_path / "s", text))
    assert list(adata.obs_names) == ["007", "008"]
    assert adata.obs["subject"].tolist() == ["01005", "01006"]
    np.testing.assert_array_equal(adata.obs["age (y)"], [50, np.nan])
    assert adata.obs["drug"].tolist() == ["None", "x"]
    assert adata.obs["mouse"].tolist() == ["1.1", "1.10"]
    assert adata.obs["run"].tolist() == ["01/02/2024", "03/02/2024"]
    assert "day or the month first" in said(adata)


@pytest.mark.parametrize("delimiter", ["\t", ";"])
def test_points_that_may_mark_thousands(delimiter, tmp_path):
    def file(*rows):
        return put(tmp_path / rows[0].split()[0], "\n".join(rows).replace(" ", delimiter))

    sheet = file("id ng", "s1 850", "s2 1.025", "s3 1.200")
    genes = file("name length", "A 500", "B 1.025", "C 1.200")
    matrix = file("gene s1 s2 s3", "A 1 2 3", "B 4 5 6")
    adata = ep.read(matrix, sheet, annotation=genes)
    assert adata.obs["ng"].tolist() == ["850", "1.025", "1.200"]
    assert "Column 'ng' is kept as text" in said(adata) and "Column 'length' is kept as text" in said(adata)
    adata = ep.read(matrix, sheet, annotation=genes, decimal=",")
    assert (adata.obs["ng"].tolist(), adata.var["length"].tolist()) == ([850, 1025, 1200], [500, 1025])
    assert ep.read(matrix, sheet, decimal=".").obs["ng"].tolist() == [850, 1.025, 1.2]


@pytest.mark.parametrize(
    ("ng", "other", "expected"),
    [
        (["850", "1,025", "1,200"], ["7.5", "8", "9"], [850, 1025, 1200]),
        (["850", "1.025", "1.200"], ["7,5", "8", "9"], [850, 1025, 1200]),
        (["850", "1.025", "1.200"], ["7.5", "8", "9"], [850, 1.025, 1.2]),
        (["850", "1.025", "1.200"], ["7.5", "8,5", "9"], ["850", "1.025", "1.200"]),
        (["850", "1.025", "1.200"], ["13.02.2024"] * 3, ["850", "1.025", "1.200"]),
    ],
)
def test_another_column_settles_a_doubtful_mark(ng, other, expected, tmp_path):
    rows = [("id", "ng", "other"), *zip(IDS, ng, other, strict=True)]
    sheet = put(tmp_path / "s", "\n".join(map("\t".join, rows)))
    assert ep.read(matrix_of(IDS), sheet).obs["ng"].tolist() == expected


def test_frame_keeps_its_types_and_is_unchanged():
    sheet = pd.DataFrame(
        {
            "group": pd.Categorical(["wt", "ko", "wt"], ["wt", "ko"]),
            "lane": ["1", "2", "1"],
            "day": pd.to_datetime(["2024-01-31", None, "2024-02-01"]),
            "note": pd.array(["a ", None, "b"], dtype="string"),
        },
        index=IDS,
    )
    before = sheet.copy()
    obs = ep.read(matrix_of(IDS), sheet).obs
    assert list(obs["group"].cat.categories) == ["wt", "ko"]
    assert obs["lane"].tolist() == ["1", "2", "1"]
    assert obs["day"].dropna().tolist() == ["2024-01-31", "2024-02-01"]
    assert obs["note"].dropna().tolist() == ["a", "b"]
    obs.iloc[0, 0] = "ko"
    pd.testing.assert_frame_equal(sheet, before)


def test_row_for_each_fastq_file(tmp_path):
    text = "sample,fastq_1,lane,group\ns1,s1_L1.fq.gz,1,a\ns1,s1_L2.fq.gz,2,a\ns2,s2_L1.fq.gz,1,b\ns9,s9.fq.gz,1,b\n"
    sheet = put(tmp_path / "s", text)
    adata = ep.read(matrix_of(["s2", "s1"]), sheet, columns="group")
    assert adata.obs.to_dict("list") == {"group": ["b", "a"]}
    assert "left out: 'fastq_1', 'lane'" in said(adata)
    assert "1 sample that the matrix lacks: 's9'" in said(adata)
    with pytest.raises(ep.InputError, match="sample 's1' that differ in column 'lane'"):
        ep.read(matrix_of(["s2", "s1"]), sheet, columns=["group", "lane"])


def test_exclude(tmp_path):
    frame, sheet = matrix_of(["s1.bam", "s2.bam", "s3.bam", "blank"]), put(tmp_path / "s", SHEET)
    with pytest.raises(ep.InputError, match=r"no row for 1 sample.*'blank'.*exclude="):
        ep.read(frame, sheet)
    adata = ep.read(frame, sheet, exclude=["blank", "s2"])
    assert (adata.X[:, 0].tolist(), adata.obs["group"].tolist()) == ([0, 2], ["a", "b"])
    with pytest.raises(ep.InputError, match="Cannot exclude 's22'"):
        ep.read(frame, exclude="s22")
    with pytest.raises(ep.InputError, match="no values left"):
        ep.read(frame, exclude=frame.columns)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SHEET[:-12], "line 4.*cut short"),
        ("sample,group\n", "no rows"),
        (SHEET.replace(",8", ",8,5"), "line 3"),
        ("s1,a\ns2,b\ns3,b\n", "needs a header"),
    ],
)
def test_bad_sheets(content, message, tmp_path):
    with pytest.raises(ep.InputError, match=message):
        ep.read(matrix_of(IDS), put(tmp_path / "s", content))


def test_series_matrix_as_sheet_matches_titles(tmp_path):
    obs = ep.read(matrix_of(["two", "one"]), put(tmp_path / "s", GEO)).obs
    assert obs["sex"].tolist() == ["F", "M"]


def test_gene_annotation(tmp_path):
    frame = matrix_of(IDS, 3).set_axis(["ENSG1.4", "ENSG2.1", "ENSG3.9"])
    table = put(tmp_path / "a", "symbol,ensembl\nB,ENSG2\nA,ENSG1\nA2,ENSG1\n")
    adata = ep.read(frame, annotation=table)
    assert adata.var["symbol"].fillna("").tolist() == ["A", "B", ""]
    assert "annotates 2 of 3 genes" in said(adata)
    with pytest.raises(ep.InputError, match="gene ids"):
        ep.read(put(tmp_path / "m", TSV.replace("\nA", "\nx").replace("\nB", "\ny")), annotation=table)


def test_sample_named_like_annotation():
    frame = matrix_of(["Neg", "Pos", "s1", "Length"])
    adata = ep.read(frame, pd.DataFrame({"id": ["Pos", "s1", "Neg"], "position": [1, 2, 0]}))
    assert adata.obs["position"].tolist() == adata.X[:, 0].tolist() == [0, 1, 2]
    assert list(adata.var) == ["Length"]


def test_last_column_without_a_name(tmp_path):
    obs = ep.read(matrix_of(IDS), put(tmp_path / "s", "id,group,\ns1,a,x\ns2,b,y\ns3,b,z\n")).obs
    assert obs.to_numpy().tolist() == [["a", "x"], ["b", "y"], ["b", "z"]]


def test_r_s_dot_is_neither_plus_nor_minus():
    sheet = pd.DataFrame({"sample": ["CD4+_1", "CD4-_1", "CD4+_2", "CD4-_2"], "sorted": list("pnpn")})
    with pytest.raises(ep.InputError, match=r"CD4\._1"):
        ep.read(matrix_of(["CD4._1", "CD4._2"]), sheet)


def obs_of(tmp_path, text, ids=IDS, **options):
    return ep.read(matrix_of(ids), put(tmp_path / "s", text), **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("label", ["10 µM", "37°C", "Müller", "5 ± 1", "día 1", "IFN–high"])
def test_a_lone_special_character(label, encoding, tmp_path):
    text = f"sample,treatment\ns1,{label}\ns2,none\ns3,{label}\n"
    assert obs_of(tmp_path, text.encode(encoding)).obs["treatment"].tolist() == [label, "none", label]


def test_chinese_sheet(tmp_path):
    text = "样本,分组\ns1,对照\ns2,处理\ns3,处理\n"
    assert obs_of(tmp_path, text.encode("gb18030")).obs["分组"].tolist() == ["对照", "处理", "处理"]


def test_bytes_far_down_a_file_are_never_replaced(tmp_path):
    rows = "".join(f"g{i},some protein,1,2\n" for i in range(9000))
    text = f"gene,product,a,b\n{rows}last,µ-crystallin,3,4\n"
    assert ep.read(put(tmp_path / "m", text.encode("cp1252"))).var["product"].iloc[-1] == "µ-crystallin"
    with pytest.raises(ep.InputError, match=r"not utf-8 throughout.*last"):
        ep.read(put(tmp_path / "m", "géne,prodüct".encode() + text.encode("cp1252")[12:]))


def test_labels_stay_as_typed(tmp_path):
    text = "id,well,clone,genotype,rin,dose\ns1,1E2,1e2,null,null,1e-3\ns2,10E1,10e1,wt,7,1e3\ns3,2E3,2e3,NA,8,1E+04\n"
    obs = obs_of(tmp_path, text).obs.fillna({"genotype": "?", "rin": 0})
    assert obs.to_dict("list") == {
        "well": ["1E2", "10E1", "2E3"],
        "clone": ["1e2", "10e1", "2e3"],
        "genotype": ["null", "wt", "?"],
        "rin": [0, 7, 8],
        "dose": [0.001, 1000, 10_000],
    }


@pytest.mark.parametrize("twin", ["drug\u200b", "\u200edrug", "dr\u00adug", "ｄｒｕｇ", "drug\u3000"])
def test_levels_that_look_alike_are_one(twin, tmp_path):
    adata = obs_of(tmp_path, f"id,group\ns1,{twin}\nｓ２,drug\ns3,ctrl\n")
    assert adata.obs["group"].tolist() == ["drug", "drug", "ctrl"]
    adata.obs["group"] = ["drug", twin, "ctrl"]
    assert covariate(adata, "group").levels == ("ctrl", "drug")


@pytest.mark.parametrize(
    ("cells", "message"),
    [("ctrl ctrl. drug", "a final dot: 'ctrl', 'ctrl.'"), ("1 #DIV/0! 1", "#DIV/0!"), ("1.5 lost 3", "also 'lost'")],
)
def test_slips_in_a_column_are_named(cells, message):
    with pytest.raises(ep.InputError, match=message):
        covariate(ep.read(matrix_of(IDS), pd.DataFrame({"x": cells.split()}, IDS)), "x")


def test_declared_types():
    adata = ep.read(matrix_of(IDS), pd.DataFrame({"lane": [1, 2, 3], "age": [3, 9, 5], "sex": list("mfm")}, IDS))
    set_record(adata, "column_types", {"lane": "numeric", "age": "factor", "sex": "numeric"})
    assert [covariate(adata, name).is_factor for name in ("lane", "age")] == [False, True]
    assert covariate(adata, "lane", factor=True).is_factor
    with pytest.raises(ep.InputError, match="declared numeric, but holds 'm'"):
        covariate(adata, "sex")


def test_two_columns_of_one_name(tmp_path):
    adata = obs_of(tmp_path, "id,batch,batch,sex,sex\ns1,x,a,m,m\ns2,x,b,f,f\ns3,y,b,f,f\n")
    assert covariate(adata, "sex").levels == ("f", "m")
    with pytest.raises(ep.InputError, match="'batch_1' and 'batch_2'"):
        covariate(adata, "batch")


@pytest.mark.parametrize("top", ["design,s3,s1,s2\n", ",s3,s1,s2\n", "number,1,2,3\nsample,s3,s1,s2\n"])
def test_sheet_with_samples_in_columns(top, tmp_path):
    obs = obs_of(tmp_path, top + "genotype,null,wt,wt\nrin,7.5,8,9\n").obs
    assert obs[["genotype", "rin"]].to_dict("list") == {"genotype": ["wt", "wt", "null"], "rin": [8, 9, 7.5]}


def test_several_sheets(tmp_path):
    first = put(tmp_path / "a", "sample,group,rin\ns2,b,7\ns1,a,8\n")
    second = put(tmp_path / "b", "group\tlibrary\nb\tS3.bam\n")
    more = pd.DataFrame({"age": [30, 20, 10]}, IDS[::-1])
    obs = ep.read(matrix_of(IDS), [first, second, more]).obs.fillna({"rin": 0})
    assert obs.to_dict("list") == {"group": ["a", "b", "b"], "rin": [8, 7, 0], "age": [10, 20, 30]}
    assert ep.read(matrix_of(IDS).T, [first, second]).obs["group"].tolist() == ["a", "b", "b"]
    with pytest.raises(ep.InputError, match="'s1' that differ in column 'group'"):
        ep.read(matrix_of(IDS), [first, more.assign(group="b")], columns="group")
    with pytest.raises(ep.InputError, match=r"No column of .*other"):
        ep.read(matrix_of(IDS), [more, put(tmp_path / "other", "id,sex\nx,m\ny,f\n")])
