"""Every file in the index of real data gives its listed shape and sum."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import expr_pca as ep
from expr_pca.core.blocks import dense
from tests.support.files import matrix_of

FOLDERS = ("htseq", "kallisto", "rsem", "salmon", "star")


@pytest.fixture(scope="module")
def index(real_data):
    return pd.read_csv(real_data / "INDEX.tsv", sep="\t", quoting=3)


def test_matrices(real_data, index):
    for file in index[index["sum_of_values"].notna() & ~index["format"].isin(FOLDERS)].itertuples():
        if file.n_genes == 0:
            with pytest.raises(ep.InputError, match="supplementary"):
                ep.read(real_data / file.path)
            continue
        adata = ep.read(real_data / file.path)
        assert adata.shape == (file.n_samples, file.n_genes), file.path
        assert np.nansum(dense(adata.X)) == pytest.approx(file.sum_of_values, rel=1e-7), file.path


def test_folders(real_data, index):
    files = index[index["sum_of_values"].notna() & index["format"].isin(FOLDERS)]
    for folder, listed in files.groupby(files["path"].map(lambda path: Path(*Path(path).parts[:2]))):
        sheet = next((real_data / folder).glob("*.txt"), None)
        adata = ep.read(real_data / folder, sheet, strand="unstranded" if folder.parts[0] == "star" else "auto")
        assert adata.shape == (len(listed), listed["n_genes"].iloc[0]), folder
        assert all(name in path for name, path in zip(adata.obs_names, listed["path"], strict=True))
        np.testing.assert_allclose(adata.X.sum(axis=1), listed["sum_of_values"], rtol=1e-9)


@pytest.mark.parametrize(
    ("matrix", "sheet", "column", "sample", "value"),
    [
        ("batch_datasets/law_GSE63310/counts.csv", "batch_datasets/law_GSE63310/samples.csv", "lane", "JMS8-2", "L006"),
        (
            "batch_datasets/pasilla/pasilla_gene_counts.tsv",
            "batch_datasets/pasilla/pasilla_sample_annotation.csv",
            *("type", "treated1", "single-read"),
        ),
        ("gct_1.2/GSEApy/Leukemia_hgu95av2.gct", "cls/GSEApy/Leukemia.cls", "class", "AML_1", "AML"),
        ("xlsx/sperm_rna/cts.xlsx", "xlsx/sperm_rna/coldata.xlsx", "Gen", "HFD5_F1", "F1"),
        (["SRR1039509", "SRR1039508"], "r_write_csv/airway/sample_table.csv", "dex", "SRR1039509", "trt"),
        (["N61311_Dex"], "geo_series_matrix/airway/GSE52778_series_matrix.txt", "cell line", "N61311_Dex", "N61311"),
    ],
)
def test_sheets(real_data, matrix, sheet, column, sample, value):
    adata = ep.read(real_data / matrix if isinstance(matrix, str) else matrix_of(matrix), real_data / sheet)
    assert adata.obs.at[sample, column] == value
