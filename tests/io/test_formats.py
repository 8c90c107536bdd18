import gzip

import numpy as np
import pandas as pd
import pytest

import expr_pca as ep
from expr_pca.core.blocks import dense
from tests.support.files import CLS, FIXTURES, GCT, GEO, HTSEQ, STAR, TSV, matrix_of, put, said

R_VALUES = np.arange(1, 21).reshape(4, 5)


def test_series_matrix(tmp_path):
    adata = ep.read(put(tmp_path / "m", gzip.compress(GEO.encode())))
    np.testing.assert_array_equal(adata.X, [[1.5, 3], [np.nan, 4]])
    expected = {"age": [58, 0], "sex": ["M", "F"], "plate": [1, 2], "title": ["one", "two"]}
    assert adata.obs.fillna({"age": 0}).to_dict("list") == expected


def test_series_matrix_without_values(tmp_path):
    path = put(tmp_path / "m", "".join(line for line in GEO.splitlines(keepends=True) if not line.startswith('"p')))
    with pytest.raises(ep.InputError, match="supplementary files"):
        ep.read(path)
    assert ep.read(matrix_of(["GSM2_x.txt", "GSM1_y.txt"]), path).obs["sex"].tolist() == ["F", "M"]


def test_gct(tmp_path):
    adata = ep.read(put(tmp_path / "m", GCT))
    assert adata.X.tolist() == [[1, 3], [2, 4]]
    assert (adata.obs["group"].tolist(), adata.var["symbol"].dropna().tolist()) == (["a", "b"], ["A"])
    old = ep.read(put(tmp_path / "m", "#1.2\t\t\n2\t1\t\nName\tDescription\t7\ng1\t55\t1\ng2\t66\t\n"))
    np.testing.assert_array_equal(old.X, [[1, np.nan]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GEO[: GEO.index('"p2"')], "cut short"),
        (GEO[:90], "cut short"),
        (GCT[: GCT.index("g2")], "1 row of values.*promises 2"),
        (GCT.replace("2\t2\t1", "2\t3\t1"), "line 3 names 2 samples"),
        (CLS, "samples="),
        (STAR, "Give the folder"),
    ],
)
def test_refusals(content, message, tmp_path):
    with pytest.raises(ep.InputError, match=message):
        ep.read(put(tmp_path / "m", content))


@pytest.mark.parametrize("labels", ["0 1 0", "tumour normal tumour", "t n t"])
def test_cls(labels, tmp_path):
    adata = ep.read(put(tmp_path / "m", TSV), put(tmp_path / "c", CLS.replace("0 1 0", labels)), exclude="s1")
    assert adata.obs["class"].tolist() == ["normal", "tumour"]


def test_numeric_and_doubtful_cls(tmp_path):
    matrix = put(tmp_path / "m", TSV)
    assert ep.read(matrix, put(tmp_path / "c", "#numeric\n#dose\n1 2.5 4\n")).obs["dose"].tolist() == [1, 2.5, 4]
    with pytest.raises(ep.InputError, match="programs disagree"):
        ep.read(matrix, put(tmp_path / "c", CLS.replace("0 1 0", "1 0 1")))
    with pytest.raises(ep.InputError, match="labels 3 samples, but the matrix has 2"):
        ep.read(matrix_of(["a", "b"]), put(tmp_path / "c", CLS))


def test_htseq_folder(tmp_path):
    put(tmp_path / "s2.htseq.txt", HTSEQ)
    put(tmp_path / "s10.htseq.txt.gz", gzip.compress(b"__no_feature\t9\nC\t6\nB\t5\nA\t4\n"))
    put(tmp_path / "README", "Counted in May.\n")
    adata = ep.read(tmp_path, put(tmp_path / "samples.txt", "sample\tbatch\ns10\t1\ns2\t2\n"))
    assert adata.to_df().T.to_dict("list") == {"s2": [1, 2, 3], "s10": [4, 5, 6]}
    assert adata.obs["batch"].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("content", "message"), [("", "s3.txt is empty"), (HTSEQ[:8], "s3.txt has 2 rows"), ("A", "s3.txt")]
)
def test_no_sample_of_a_folder_is_lost(content, message, tmp_path):
    for name, text in {"s1": HTSEQ, "s2": HTSEQ, "s3": content}.items():
        put(tmp_path / f"{name}.txt", text)
    with pytest.raises(ep.InputError, match=message):
        ep.read(tmp_path)


def test_star_strand(tmp_path):
    put(tmp_path / "a_ReadsPerGene.out.tab", STAR)
    put(tmp_path / "a_Log.final.out", "Started job on |\tMay 1\nNumber of input reads |\t100\nUnique |\t90\n")
    adata = ep.read(tmp_path)
    assert adata.to_df().to_dict("index") == {"a": {"A": 99, "B": 52}}
    assert "reverse counts (column 4)" in said(adata)
    put(tmp_path / "b_ReadsPerGene.out.tab", STAR.replace("\t2\t99", "\t90\t10"))
    with pytest.raises(ep.InputError, match=r"differ in strandedness.*strand="):
        ep.read(tmp_path)
    assert ep.read(tmp_path, strand="unstranded").X.tolist() == [[100, 50]] * 2


def test_rsem_prefers_genes(tmp_path):
    columns = "length\teffective_length\texpected_count\tTPM\tFPKM\n"
    for name in "ab":
        put(tmp_path / f"{name}.genes.results", f"gene_id\ttranscript_id(s)\t{columns}G\tt1,t2\t9\t8\t7.5\t6\t5\n")
        put(tmp_path / f"{name}.isoforms.results", f"transcript_id\tgene_id\t{columns}t1\tG\t9\t8\t3\t6\t5\n")
    assert ep.read(tmp_path).to_df().to_dict() == {"G": {"a": 7.5, "b": 7.5}}


@pytest.mark.parametrize("form", ["file", "no header", "biomart", "kallisto"])
def test_length_scaled_counts_are_tximports(form, tmp_path):
    folder, tx2gene = FIXTURES / "salmon", FIXTURES / "tx2gene.csv"
    table = pd.read_csv(tx2gene)
    if form == "no header":
        tx2gene = put(tmp_path / "t2g", table.to_csv(sep="\t", header=False, index=False))
    elif form == "biomart":
        tx2gene = pd.DataFrame({"Gene name": "x", "Gene stable ID": table["gene"], "Transcript": table["tx"].str[:-2]})
    elif form == "kallisto":
        for path in folder.glob("*/quant.sf"):
            quant = pd.read_csv(path, sep="\t").set_axis(
                ["target_id", "length", "eff_length", "tpm", "est_counts"], axis=1
            )
            put(tmp_path / path.parent.name / "out" / "abundance.tsv", quant.to_csv(sep="\t", index=False))
        folder = tmp_path
    adata = ep.read(folder, tx2gene=tx2gene)
    expected = pd.read_csv(FIXTURES / "tximport.csv", index_col=0).T
    assert (list(adata.obs_names), list(adata.var_names)) == (list(expected.index), list(expected))
    np.testing.assert_allclose(adata.X, expected, rtol=1e-12)
    assert "1 transcript with no gene" in said(adata)


def test_wrong_transcript_table():
    with pytest.raises(ep.InputError, match=r"ENST001\.1"):
        ep.read(FIXTURES / "salmon", tx2gene=pd.DataFrame({"tx": ["NM_1"], "gene": ["A"]}))


@pytest.mark.parametrize("name", ["matrix", "sparse", "frame", "list", "eset", "dge", "elist", "se", "ranged", "exons"])
def test_r_objects(name):
    is_bare = name in ("matrix", "sparse", "frame")
    adata = ep.read(FIXTURES / f"{name}.rds", FIXTURES / "sheet.rds" if is_bare else None)
    np.testing.assert_array_equal(dense(adata.X), R_VALUES)
    assert (list(adata.obs_names), list(adata.var_names)) == (["s1", "s2", "s3", "s4"], ["g1", "g2", "g3", "g4", "g5"])
    assert list(adata.obs) == ["group", "age", "day", "site"]
    assert (list(adata.obs["group"].cat.categories), adata.obs["group"].iloc[0]) == (["wt", "ko"], "wt")
    assert adata.obs.iloc[0, 1:].tolist() == [30, "2020-01-30", "Zürich"]
    assert adata.obs.isna().sum().tolist() == [0, 1, 0, 1]
    assert is_bare or name == "list" or adata.var["symbol"].tolist() == list("ABCDE")


def test_r_choices():
    with pytest.raises(ep.InputError, match="'x', 'gaps' with select="):
        ep.read(FIXTURES / "two.rda")
    assert np.argwhere(np.isnan(ep.read(FIXTURES / "two.rda", select="gaps").X)).tolist() == [[2, 1]]
    np.testing.assert_array_equal(ep.read(FIXTURES / "se.rds", layer="tpm").X, R_VALUES / 2)
    with pytest.raises(ep.InputError, match=r"no matrix.*model \(lm\)"):
        ep.read(FIXTURES / "model.rds")


def test_gdc_star_files(tmp_path):
    header = "# gene-model: v36\ngene_id\tgene_name\tunstranded\tstranded_first\tstranded_second\ttpm_unstranded\n"
    text = header + "N_unmapped\t\t9\t9\t9\t\nE1\tA\t10\t5\t5\t1.5\nE2\tB\t20\t9\t11\t2.5\n"
    paths = [put(tmp_path / name / f"{name}.rna_seq.augmented_star_gene_counts.tsv", text) for name in "ab"]
    assert ep.read(tmp_path).to_df().to_dict("index") == {name: {"E1": 10, "E2": 20} for name in "ab"}
    with pytest.raises(ep.InputError, match="one sample's STAR output"):
        ep.read(paths[0])


def test_assays_that_are_data_frames():
    np.testing.assert_array_equal(ep.read(FIXTURES / "se_frames.rds").X, R_VALUES)


def test_named_vectors_are_never_joined_in_order():
    assert ep.read(FIXTURES / "vectors.rda").obs.to_dict("list") == {"number": [1, 2, 3, 4]}


def test_a_format_s_counts_stay_counts_however_shallow(tmp_path):
    rng = np.random.default_rng(0)
    for name in "abc":
        rows = (f"g{i}\t{count:.2f}\n" for i, count in enumerate([90.5, *rng.uniform(0.1, 14, 500)]))
        put(tmp_path / f"{name}.genes.results", "gene_id\texpected_count\n" + "".join(rows))
    assert "taken for counts" in said(ep.pp.normalize(ep.read(tmp_path), copy=True))


def test_quotes_and_long_lines_of_geo_and_gct(tmp_path):
    series = GEO.replace("A study, of 2", '5" disks, "' + "GSM1 " * 30_000).replace('"one"', '"the 3" one"')
    assert ep.read(put(tmp_path / "m", series)).obs["title"].tolist() == ['the 3" one', "two"]
    names = "\t".join(f"s{i}" for i in range(12_500))
    rows = "".join(f"{gene}\t{text}" + "\t1.5" * 12_500 + "\n" for gene, text in [("a", '"open'), ("b", 'shut"')])
    adata = ep.read(put(tmp_path / "m", f"#1.2\n2\t12500\nName\tDescription\t{names}\n{rows}"))
    assert (adata.shape, adata.var["Description"].tolist()) == ((12_500, 2), ['"open', 'shut"'])


FEATURE_COUNTS = "# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\t{}x.bam\n"
STRINGTIE = "Gene ID\tGene Name\tReference\tStrand\tStart\tEnd\tCoverage\tFPKM\tTPM\n"


@pytest.mark.parametrize(
    ("ending", "text"),
    [
        (
            ".txt",
            FEATURE_COUNTS.format("gene_name\tlevel_id\t") + "A\t1\t1\t9\t+\t9\ta\tx\t1\nB\t1\t1\t9\t+\t9\tb\ty\t2\n",
        ),
        (".txt", "A\ta\tcoding\t1\nB\t\tcoding\t2\n__no_feature\t\t\t9\n"),
        ("_gene_abund.tab", STRINGTIE + "".join(f"{gene}\tx\t1\t+\t1\t9\t5\t7\t1\n" for gene in "ABB")),
    ],
)
def test_folders_with_further_columns(ending, text, tmp_path):
    for name in "ab":
        put(tmp_path / f"{name}{ending}", text)
    assert ep.read(tmp_path).to_df().to_dict("index") == {name: {"A": 1, "B": 2} for name in "ab"}


def test_bootstraps_are_not_samples(tmp_path):
    text = "target_id\tlength\teff_length\test_counts\ttpm\nt1\t9\t8\t7\t6\n"
    for name in "a/abundance", "a/bs_abundance_0", "b/abundance", "b/bs_abundance_0":
        put(tmp_path / f"{name}.tsv", text)
    assert list(ep.read(tmp_path).obs_names) == ["a", "b"]


def test_a_pipeline_s_whole_folder(tmp_path):
    for name in "ab":
        put(tmp_path / name / "quant.sf", (FIXTURES / "salmon/s1/quant.sf").read_text())
        put(tmp_path / name / "aux_info" / "ambig_info.tsv", "UniqueCount\tAmbigCount\n1\t2\n")
        biotypes = "protein_coding\t" + "1;" * 70_000 + "\t1\t9\t+\t9\t5\nrRNA\t1\t1\t9\t+\t9\t2\n"
        put(tmp_path / "featurecounts" / f"{name}.featureCounts.txt", FEATURE_COUNTS.format("") + biotypes)
        put(tmp_path / "featurecounts" / f"{name}.biotype_counts_mqc.tsv", "protein_coding\t5\nrRNA\t2\n")
        put(tmp_path / "rseqc" / f"{name}.pos.DupRate.xls", "Occurrence\tUniqReadNumber\n1\t50\n2\t9\n")
        put(tmp_path / "stringtie" / f"{name}.gene.abundance.txt", STRINGTIE + "A\tx\t1\t+\t1\t9\t5\t7\t1\n")
    put(tmp_path / "salmon.merged.gene_counts.tsv", "gene_id\tgene_name\ta\tb\nG\tg\t1\t2\n")
    assert ep.read(tmp_path).shape == (2, 20)
    assert list(ep.read(tmp_path / "stringtie").obs_names) == ["a", "b"]


def test_genes_are_the_second_column():
    table = pd.read_csv(FIXTURES / "tx2gene.csv").set_axis(["tx", "symbol"], axis=1).assign(gene_biotype="coding")
    adata = ep.read(FIXTURES / "salmon", tx2gene=table)
    assert set(adata.var_names) == set(table["symbol"]) and adata.var.empty
    assert "column 'symbol'" in said(adata)


def test_r_files_say_what_r_says():
    adata = ep.read(FIXTURES / "renamed.rds")
    assert (list(adata.obs_names), adata.var_names[0]) == (["s4", "s2", "s3", "s1"], "G1")
    np.testing.assert_array_equal(adata.X, R_VALUES)
    assert adata.obs.to_dict("list") == {"run": ["a", "a", "b", "b"], "time": ["2020-01-30 23:30:00"] * 4}
    assert list(ep.read(FIXTURES / "numbered.rds").var_names) == ["1", "2", "3", "4", "5"]
    with pytest.raises(ep.InputError, match="a DelayedArray"):
        ep.read(FIXTURES / "delayed.rds")


def test_an_elist_keeps_its_weights():
    np.testing.assert_array_equal(ep.read(FIXTURES / "weighted.rds", exclude="s1").layers["weights"], 1 / R_VALUES[1:])


def test_featurecounts_with_an_attribute_that_is_a_number(tmp_path):
    for name, count in ("a", 5), ("b", 7):
        rows = "".join(f"g{i}\t1\t1\t9\t+\t9\t3\t{count}\n" for i in range(4))
        (tmp_path / f"{name}.txt").write_text(f"Geneid\tChr\tStart\tEnd\tStrand\tLength\tlevel\t{name}.bam\n{rows}")
    assert ep.read(tmp_path).X.tolist() == [[5] * 4, [7] * 4]
