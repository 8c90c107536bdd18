import gzip
import hashlib

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import expr_pca as ep
from expr_pca.messages import InputError
from expr_pca.study.catalogue import DATA, catalogue
from expr_pca.study.genes import find_gene, gene_labels
from expr_pca.study.identity import identify

HUMAN = ["TP53", "ACTB", "XIST", "MT-CO1"]
ENSEMBL = ["ENSG00000141510", "ENSG00000075624", "ENSG00000229807", "ENSG00000198804"]


def study(ids, **columns):
    x = np.random.default_rng(0).normal(8, 1, (6, len(ids)))
    obs = pd.DataFrame({"group": list("aaabbb")}, index=[f"s{i}" for i in range(6)])
    return AnnData(x, obs=obs, var=pd.DataFrame(columns, index=[str(name) for name in ids]))


def annotated(ids, source=None, **columns):
    return ep.pp.annotate(study(ids, **columns), source, copy=True).var


def coding(species, column):
    return catalogue(species).table[column].slice(0, 15_000).drop_null().to_pylist()[::50]


@pytest.mark.parametrize(
    "ids",
    [
        ENSEMBL,
        [f"{name}.12" for name in ENSEMBL],
        [f"{name}|x" for name in ENSEMBL],
        HUMAN,
        [f"{name}|1" for name in HUMAN],
    ],
)
def test_human_genes_need_no_file(ids):
    var = annotated(ids)
    assert var["symbol"].tolist() == HUMAN
    assert var["chromosome"].tolist() == ["17", "7", "X", "MT"]
    assert var["biotype"].iloc[2] == "lncRNA"
    assert var["length"].iloc[3] == 1542


@pytest.mark.parametrize("species", ["human", "mouse"])
def test_entrez_ids(species):
    ids = coding(species, "entrez")
    known = {"human": (7157, "TP53"), "mouse": (22059, "Trp53")}[species]
    assert annotated(list(dict.fromkeys([known[0], *ids])))["symbol"].iloc[0] == known[1]


def test_mouse_genes_have_orthologues_and_older_names():
    identity = identify(study(["Trp53", "Actb", "mt-Co1", "Hbb-bs", "Hist1h4c"]).var)
    assert identity.species == "mouse"
    assert identity.human.tolist()[:4] == ["TP53", "ACTB", "MT-CO1", "HBB"]
    assert identity.column("symbol").iloc[4] == "H4c3"


@pytest.mark.parametrize(
    "ids",
    [
        range(1, 400),
        np.sort(np.random.default_rng(1).choice(9000, 3000, replace=False)),  # row numbers, filtered
        ["YAL001C", "YAL002W", "YAL003W"],
        ["1007_s_at", "1053_at", "117_at"],
        ["ENSRNOG00000010756", "ENSRNOG00000034254"],
        [*coding("mouse", "symbol"), "RT1-A1", "RGD1305464", "AABR07000156.1"],
    ],
)
def test_other_ids_are_left_alone(ids):
    assert annotated(list(ids)).columns.empty


def test_own_columns_win(tmp_path):
    adata = study(ENSEMBL, gene_name=["p53", None, "XIST", "COX1"], Length=[1, 2, 3, 4])
    ep.pp.annotate(adata)
    assert adata.var["symbol"].tolist() == ["p53", "ACTB", "XIST", "COX1"]
    assert "length" not in adata.var
    ep.io.write_h5ad(adata, tmp_path / "a.h5ad")
    assert ep.read(tmp_path / "a.h5ad").var["chromosome"].tolist() == ["17", "7", "X", "MT"]


def test_tables_show_symbols_unasked():
    adata = study(ENSEMBL)
    ep.tl.pca(adata)
    for table in (ep.tl.top_table(ep.tl.ebayes(ep.tl.lm_fit(adata, "~ group"))), ep.get.ranked_genes(adata)):
        assert table.loc[ENSEMBL, "symbol"].tolist() == HUMAN
    assert adata.var.columns.empty


def test_a_gene_is_found_by_any_name():
    var = study([f"{name}.3" for name in ENSEMBL] + ["ENSG00099999999"]).var
    assert [find_gene(var, name) for name in ("ACTB", "actb", ENSEMBL[1], f"{ENSEMBL[1]}.9", 60)] == [1] * 5
    assert gene_labels(var).tolist() == [*HUMAN, "ENSG00099999999"]
    with pytest.raises(InputError, match="Similar names: 'ACTB'"):
        find_gene(var, "ACTBB")
    probes = study(["p1", "p2", "p3"], Symbol=["A1", "A1", "B2 /// C3"]).var
    assert find_gene(probes, "c3") == 2
    with pytest.raises(InputError, match="'p1', 'p2'"):
        find_gene(probes, "A1")


GTF = """#!genome-build x
1\te\texon\t1\t100\t.\t+\t.\tgene_id "g1"; transcript_id "t1"; gene_name "Alpha"; gene_biotype "protein_coding";
1\te\texon\t201\t300\t.\t+\t.\tgene_id "g1"; transcript_id "t1"; gene_name "Alpha"; gene_biotype "protein_coding";
1\te\texon\t51\t150\t.\t+\t.\tgene_id "g1"; transcript_id "t2"; gene_name "Alpha"; gene_biotype "protein_coding";
1\te\tCDS\t51\t90\t.\t+\t0\tgene_id "g1"; transcript_id "t2"; gene_name "Alpha"; gene_biotype "protein_coding";
Mt\te\texon\t1\t40\t.\t-\t.\tgene_id "g2"; transcript_id "t3"; gene_name "Beta"; gene_biotype "tRNA";
"""
GFF3 = """##gff-version 3
1\te\tchromosome\t1\t9999\t.\t.\t.\tID=chromosome:1
1\te\tgene\t1\t300\t.\t+\t.\tID=gene:g1;Name=Alpha;biotype=protein_coding
1\te\tmRNA\t1\t300\t.\t+\t.\tID=transcript:t1;Parent=gene:g1;Name=Alpha-201
1\te\tmRNA\t51\t150\t.\t+\t.\tID=transcript:t2;Parent=gene:g1
1\te\texon\t1\t50\t.\t+\t.\tParent=transcript:t1
1\te\texon\t51\t100\t.\t+\t.\tParent=transcript:t1,transcript:t2
1\te\texon\t101\t150\t.\t+\t.\tParent=transcript:t2
1\te\texon\t201\t300\t.\t+\t.\tParent=transcript:t1
###
Mt\te\tncRNA_gene\t1\t40\t.\t-\t.\tID=gene:g2;Name=Beta;biotype=tRNA
Mt\te\ttRNA\t1\t40\t.\t-\t.\tID=transcript:t3;Parent=gene:g2
Mt\te\texon\t1\t40\t.\t-\t.\tParent=transcript:t3
##FASTA
>1
ACGT
"""


@pytest.mark.parametrize("text", [GTF, GFF3, GTF.replace("\n", "\r\n")])
def test_gtf_and_gff3(text, tmp_path):
    path = tmp_path / "genes.gz"
    path.write_bytes(gzip.compress(text.encode()))
    genes = annotated(["g2", "g1"], path)
    assert genes[["symbol", "chromosome", "biotype", "length"]].to_numpy().tolist() == [
        ["Beta", "Mt", "tRNA", 40],
        ["Alpha", "1", "protein_coding", 250],
    ]
    transcripts = annotated(["t1", "t2", "t3"], path)
    assert transcripts["gene_id"].tolist() == ["g1", "g1", "g2"]
    assert transcripts["length"].tolist() == [200, 100, 40]


def test_a_gtf_cut_short_is_refused(tmp_path):
    (path := tmp_path / "genes.gtf").write_text(GTF + "1\te\texon\t5")
    with pytest.raises(InputError, match="cut short"):
        annotated(["g1"], path)


TABLE = 'ID\tGene Title\tGene Symbol\tGO:Process\np1\t5" end\tDDR1///MIR4640\tx\np2\tb\tRFC2 /// RFC2\tx\np3\t---\n'
BRACKETED = f"!platform_table_begin\n{TABLE}!platform_table_end\n"
OTHER = "^PLATFORM = GPL2\n!platform_table_begin\nID\tSymbol\nq1\tA\n!platform_table_end\n"


@pytest.mark.parametrize(
    "text",
    [
        f"#ID = Probe set\n#Gene Symbol = A symbol\n{TABLE}",
        f"^Annotation\n!Annotation_platform = GPL1\n#ID = x\n{BRACKETED}",
        f"^DATABASE = GeoMiame\n{OTHER}^PLATFORM = GPL1\n{BRACKETED}^SAMPLE = GSM1\n",
    ],
)
def test_geo_platforms(text, tmp_path):
    (path := tmp_path / "platform.txt").write_text(text)
    adata = study(["p3", "p2", "p1"])
    ep.pp.annotate(adata, path)
    assert gene_labels(adata.var).tolist() == ["p3", "RFC2", "DDR1 /// MIR4640"]
    assert adata.var.columns.tolist() == ["Gene Title", "symbol"]


def test_gene_assignments(tmp_path):
    cell = "NM_1 // OR4F5 // olfactory // 1p36 // 79501 /// NM_2 // OR4F5 // olfactory // 1p36 // 79501"
    (path := tmp_path / "GPL.txt").write_text(f"#ID = x\nID\tgene_assignment\n7896740\t{cell}\n7896742\t---\n")
    assert annotated([7896740, 7896742], path)["symbol"].fillna("").tolist() == ["OR4F5", ""]


@pytest.mark.parametrize(
    ("text", "reason"),
    [("^PLATFORM = GPL1\n!Platform_title = HiSeq\n", "no table"), ("^Annotation\n" + BRACKETED[:-20], "cut short")],
)
def test_unusable_platforms(text, reason, tmp_path):
    (path := tmp_path / "GPL.soft").write_text(text)
    with pytest.raises(InputError, match=reason):
        annotated(["p1"], path)


def test_the_manifests_describe_the_files():
    sums = ep.datasets.manifest("genes")["sha256"] | ep.datasets.manifest("hallmark")["sha256"]
    assert {name: hashlib.sha256((DATA / name).read_bytes()).hexdigest() for name in sums} == sums
