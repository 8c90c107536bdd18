"""Small files of each format, and random damage to them."""

import gzip
import random
from pathlib import Path

import numpy as np
import pandas as pd

import expr_pca as ep
from expr_pca.study.slots import notes

FIXTURES = Path(__file__).parents[1] / "fixtures" / "io"
TSV = "gene\ts1\ts2\ts3\nA\t1.5\t2\t3000.25\nB\t4\t-5.5\t6\nC\t7\t8\t9.125\nD\t10\t11\t12\n"
VALUES = np.array([[1.5, 2, 3000.25], [4, -5.5, 6], [7, 8, 9.125], [10, 11, 12]]).T
SHEET = "sample,group,day,rin\ns3,b,2024-01-31,7.5\ns1,a,2024-02-01,8\ns2,a,2024-02-01,9.25\n"
GCT = "#1.3\n2\t2\t1\t1\nid\tsymbol\ts1\ts2\ngroup\tna\ta\tb\ng1\tA\t1\t2\ng2\t-666\t3\t4\n"
CLS = "3 2 1\n# tumour normal\n0 1 0\n"
GEO = """!Series_title\t"A study, of 2"

!Sample_title\t"one"\t"two"
!Sample_geo_accession\t"GSM1"\t"GSM2"
!Sample_organism_ch1\t"Homo sapiens"\t"Homo sapiens"
!Sample_characteristics_ch1\t"age: 58"\t"sex: F"
!Sample_characteristics_ch1\t"sex: M"\t""
!Sample_description\t"plate: 1"\t"plate: 2"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"
"p1"\t1.5\tnull
"p2"\t3\t4
!series_matrix_table_end
"""
STAR = "N_unmapped\t9\t9\t9\nN_noFeature\t5\t900\t6\nA\t100\t2\t99\nB\t50\t1\t52\n"
HTSEQ = "A\t1\nB\t2\nC\t3\n__no_feature\t99\n"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def said(adata):
    return "\n".join(notes(adata))


def matrix_of(ids, n_genes=5):
    """Genes × samples, with each sample's position as its values."""
    return pd.DataFrame([np.arange(len(ids), dtype=float)] * n_genes, [f"g{i}" for i in range(n_genes)], ids)


def fuzz_targets(folder):
    """By name: a file's content, and how to read it."""
    matrix = put(folder / "matrix.tsv", TSV)
    adata = ep.read(matrix, put(folder / "sheet.csv", SHEET))
    ep.io.write_matrix(adata, folder / "matrix.xlsx")
    ep.io.write_h5ad(adata, folder / "matrix.h5ad")
    salmon = (FIXTURES / "salmon/s1/quant.sf").read_text()

    def beside(other, **options):
        return lambda path: ep.read(put(path.with_name("s2.txt"), other).parent, **options)

    r_files = ["eset.rds", "dge.rds", "se.rds", "list.rds", "tissues.rda"]
    return {
        "tsv": (TSV, ep.read),
        "csv": (TSV.replace("\t", ","), lambda path: ep.read(path, folder / "sheet.csv")),
        "csv2": (TSV.replace("\t", ";").replace(".", ","), ep.read),
        "spaces": ('"name" "s1" "s2"\n"1" "A" 1 2\n"2" "B" 3 NA\n', ep.read),
        "gzip": (gzip.compress(TSV.encode(), mtime=0), ep.read),
        "sheet": (SHEET, lambda path: ep.read(matrix, path)),
        "annotation": ("id,symbol\nA,x\nB,y\n", lambda path: ep.read(matrix, annotation=path)),
        "gct": (GCT, ep.read),
        "cls": (CLS, lambda path: ep.read(matrix, path)),
        "geo": (GEO, ep.read),
        "geo sheet": (GEO, lambda path: ep.read(matrix_of(["GSM1", "GSM2"]), path)),
        "star": (STAR, beside(STAR)),
        "htseq": (HTSEQ, beside(HTSEQ)),
        "salmon": (salmon, beside(salmon, tx2gene=FIXTURES / "tx2gene.csv")),
        "tx2gene": ((FIXTURES / "tx2gene.csv").read_text(), lambda path: ep.read(FIXTURES / "salmon", tx2gene=path)),
        "xlsx": ((folder / "matrix.xlsx").read_bytes(), ep.read),
        "h5ad": ((folder / "matrix.h5ad").read_bytes()[:20_000], ep.read),
        **{name: (gzip.decompress((FIXTURES / name).read_bytes()), ep.read) for name in r_files},
    }


_JUNK = [*(char.encode() for char in "\t\n\r,;\"' #!0-.:|é\0²"), b"\xff", b"NA", b"\n\n", b"1e999", b"9" * 30, b"\t\t"]


def damage(content, rng):
    data = bytearray(content.encode() if isinstance(content, str) else content)
    for _ in range(rng.randint(1, 4)):
        at, size = rng.randrange(len(data) + 1), rng.choice([1, 1, 2, 5, 20])
        match rng.randrange(6):
            case 0:
                del data[at : at + size]
            case 1:
                data[at:at] = rng.choice(_JUNK)
            case 2:
                data[at : at + 1] = rng.choice(_JUNK)
            case 3:
                data[at:at] = data[at : at + size]
            case 4:
                lines = data.split(b"\n")
                lines[rng.randrange(len(lines))] = rng.choice([b"", *lines])
                data = bytearray(b"\n".join(lines))
            case _:
                del data[max(at, rng.randrange(len(data) + 1)) :]
    return bytes(data)


def fuzz(folder, n_runs, seed=0):
    """Read damaged copies of each target, and count those read and those refused. Any other error is raised."""
    counts = {"read": 0, "refused": 0}
    for name, (content, read) in fuzz_targets(folder).items():
        rng = random.Random(f"{name} {seed}")
        for _ in range(n_runs):
            data = damage(content, rng)
            try:
                adata = read(put(folder / name / "s1.txt", data))
            except ep.InputError:
                counts["refused"] += 1
            except BaseException as error:
                error.add_note(f"{name}: {data[:600]!r}")
                raise
            else:
                assert adata.obs_names.is_unique and adata.var_names.is_unique and min(adata.shape) > 0
                counts["read"] += 1
    return counts
