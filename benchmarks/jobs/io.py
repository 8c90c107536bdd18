"""Readers and writers. R's peers find in `folder` the files that ours, which runs first, has read."""

import anndata
import numpy as np
import pandas as pd

import expr_pca as ep
from benchmarks.datasets import USUAL, Shape, Study, run_r
from benchmarks.harness import Job, R

TEXT = (Shape(6, 500), Shape(24, 60_000), Shape(2_000, 5_000), Shape(100, 450_000))
SMALL = {"shapes": [Shape(24, 20_000)], "wide": ()}


def packed(study):
    path = study.folder / "matrix.tsv.gz"
    if not path.exists():
        ep.io.write_table(study.frame().round(6), path)
    return path


def workbook(study):
    path = study.folder / "matrix.xlsx"
    if not path.exists():
        ep.io.write_table(study.frame(), path)
    return path


def h5ad(study):
    path = study.folder / "matrix.h5ad"
    if not path.exists():
        ep.io.write_h5ad(study.adata(), path)
    return path


def rds(study):
    path = study.folder / "matrix.rds"
    if not path.exists():
        run_r(f'{study.r_code} saveRDS(x, "{path.as_posix()}")')
    return path


def tsv(study):
    return study.tsv


def reader(file):
    def run(study, timed):
        matrix, sheet = file(study), study.sheet
        with timed:
            return ep.read(matrix, sheet).X.T

    return run


def pandas_reader(file, read, **options):
    def run(study, timed):
        matrix, sheet = file(study), study.sheet
        with timed:
            frame = read(matrix, index_col=0, **options)
            return anndata.AnnData(frame.T, obs=pd.read_csv(sheet, index_col=0).loc[frame.columns]).X.T

    return run


def r_reader(packages, call):
    sheet = 'read.csv(file.path(folder, "samples.csv"), row.names = 1)[colnames(y), ]'
    return R(packages, f"y <- {call}; {sheet}", "y", "if (exists('setDTthreads')) setDTthreads(0)")


def read_h5ad(study, timed):
    path = h5ad(study)
    with timed:
        return anndata.read_h5ad(path).X.T


def gene_table(study):
    """Every gene, in another order, with a symbol, a type and a length."""
    path = study.folder / "genes.tsv"
    if not path.exists():
        numbers = np.arange(len(study.genes))
        table = {"symbol": study.genes.str.upper(), "biotype": "protein_coding", "length": 200 + numbers % 5000}
        pd.DataFrame(table, study.genes.rename("gene"))[::-1].to_csv(path, sep="\t")
    return path


def annotate(study, timed):
    matrix, genes = study.tsv, gene_table(study)
    with timed:
        return ep.read(matrix, annotation=genes).var["length"]


def annotate_pandas(study, timed):
    matrix, genes = study.tsv, gene_table(study)
    with timed:
        frame = pd.read_csv(matrix, sep="\t", index_col=0)
        var = pd.read_csv(genes, sep="\t", index_col=0).loc[frame.index]
        return anndata.AnnData(frame.T, var=var).var["length"]


def salmon(study, timed):
    """The study's genes stand for transcripts, three to a gene."""
    folder, table = study.folder / "salmon", study.folder / "tx2gene.csv"
    if not table.exists():
        length = 300.0 + np.arange(len(study.genes)) % 4000
        for name, counts in zip(study.obs.index, study.x, strict=True):
            tpm = (1e6 * counts / length / np.sum(counts / length)).round(6)
            columns = {"Length": length, "EffectiveLength": length - 50.5, "TPM": tpm, "NumReads": counts}
            (folder / name).mkdir(parents=True)
            pd.DataFrame(columns, study.genes.rename("Name")).to_csv(folder / name / "quant.sf", sep="\t")
        genes = [f"G{i // 3:06}" for i in range(len(study.genes))]
        pd.DataFrame({"transcript": study.genes, "gene": genes}).to_csv(table, index=False)
    with timed:
        return ep.read(folder, tx2gene=table).X.T


TXIMPORT = R(
    "tximport data.table",
    """y <- tximport(file.path(folder, "salmon", rownames(obs), "quant.sf"), "salmon", dropInfReps = TRUE,
        tx2gene = fread(file.path(folder, "tx2gene.csv")), importer = fread,
        countsFromAbundance = "lengthScaledTPM")""",
    "y$counts",
    "setDTthreads(0)",
)


def writer(name, write, given=Study.frame):
    def run(study, timed):
        data, path = given(study), study.folder / name
        with timed:
            write(data, path)
        return ep.read(path, genes="auto" if path.suffix == ".h5ad" else "rows").X.T

    return run


FWRITE = R(
    "data.table",
    'fwrite(as.data.table(x, keep.rownames = TRUE), file.path(folder, "r.tsv"), sep = "\\t")',
    'as.matrix(fread(file.path(folder, "r.tsv")), rownames = 1)',
    "setDTthreads(0)",
)


def several_sheets(study, timed):
    sheets, path = dict.fromkeys("abc", study.frame()), study.folder / "sheets.xlsx"
    with timed:
        ep.io.write_workbook(sheets, path)
    return ep.read(path, select="c").X.T


def several_sheets_pandas(study, timed):
    frame, path = study.frame(), study.folder / "sheets.xlsx"
    with timed, pd.ExcelWriter(path) as book:
        for name in "abc":
            frame.to_excel(book, sheet_name=name, freeze_panes=(1, 1))
    return ep.read(path, select="c").X.T


def example(study, timed):
    with timed:
        return ep.datasets.bladder().X


JOBS = [
    Job(
        "read a TSV and its sheet",
        reader(tsv),
        {
            "pandas": pandas_reader(tsv, pd.read_csv, sep="\t"),
            "fread": r_reader("data.table", 'as.matrix(fread(file.path(folder, "matrix.tsv")), rownames = 1)'),
        },
        wide=TEXT,
    ),
    Job("read a .tsv.gz", reader(packed), {"pandas": pandas_reader(packed, pd.read_csv, sep="\t")}, 2, USUAL[:1], ()),
    Job(
        "read a workbook",
        reader(workbook),
        {"pandas": pandas_reader(workbook, pd.read_excel, engine="calamine")},
        **SMALL,
    ),
    Job("read an .h5ad", reader(h5ad), {"anndata": read_h5ad}, wide=()),
    Job("read an .rds", reader(rds), {"R": r_reader("stats", 'readRDS(file.path(folder, "matrix.rds"))')}, **SMALL),
    Job("read a TSV and its annotation", annotate, {"pandas": annotate_pandas}, shapes=[TEXT[1]], wide=()),
    Job("read Salmon's files as genes", salmon, {"tximport": TXIMPORT}, 2, [Shape(12, 200_000)], (), counts=True),
    Job("write a matrix", writer("out.tsv", ep.io.write_matrix, Study.adata), {"fwrite": FWRITE}, wide=TEXT),
    Job("write a table", writer("out.tsv", ep.io.write_table), {"fwrite": FWRITE}, 2, [Shape(8, 22_215)], ()),
    Job(
        "write a workbook",
        writer("out.xlsx", ep.io.write_table),
        {"pandas": writer("out.xlsx", pd.DataFrame.to_excel)},
        shapes=[Shape(8, 22_215)],
        wide=(),
    ),
    Job("write three sheets", several_sheets, {"pandas": several_sheets_pandas}, shapes=[Shape(8, 22_215)], wide=()),
    Job(
        "write an .h5ad",
        writer("out.h5ad", ep.io.write_h5ad, Study.adata),
        {"anndata": writer("out.h5ad", anndata.AnnData.write_h5ad, Study.adata)},
        wide=(),
    ),
    Job("`datasets.bladder`", example, shapes=[Shape(57, 2_000)], wide=()),
]
