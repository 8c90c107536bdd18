import anndata
import pandas as pd

import expr_pca as ep
from benchmarks.datasets import Shape
from benchmarks.harness import Job

TEXT = (Shape(6, 500), Shape(24, 60_000), Shape(2_000, 5_000), Shape(100, 200_000))


def read(study, timed):
    matrix, sheet = study.tsv, study.sheet
    with timed:
        return ep.read(matrix, sheet).X


def read_pandas(study, timed):
    matrix, sheet = study.tsv, study.sheet
    with timed:
        frame = pd.read_csv(matrix, sep="\t", index_col=0)
        return anndata.AnnData(frame.T, obs=pd.read_csv(sheet, index_col=0).loc[frame.columns]).X


def written(study):
    return pd.read_csv(study.folder / "out.tsv", sep="\t", index_col=0, nrows=200).to_numpy()


def write_matrix(study, timed):
    adata = study.adata()
    with timed:
        ep.io.write_matrix(adata, study.folder / "out.tsv")
    return written(study)


def write_table(study, timed):
    frame = study.frame()
    with timed:
        ep.io.write_table(frame, study.folder / "out.tsv")
    return written(study)


def write_pandas(study, timed):
    frame = study.frame()
    with timed:
        frame.to_csv(study.folder / "out.tsv", sep="\t")
    return written(study)


JOBS = [
    Job("read a TSV and its sheet", read, {"pandas": read_pandas}, target=1, wide=TEXT),
    Job("write a matrix", write_matrix, {"pandas": write_pandas}, shapes=[Shape(189, 22_215)], wide=TEXT[:2]),
    Job("write a table", write_table, {"pandas": write_pandas}, shapes=[Shape(6, 22_215)], wide=TEXT[:1]),
]
