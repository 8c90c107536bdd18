import anndata as ad
import pandas as pd
import pytest

from expr_pca.checks.suspects.names import Meaning, meaning
from expr_pca.messages import InputError
from expr_pca.study.id_parts import add_named, id_parts


@pytest.mark.parametrize(
    ("ids", "first"),
    [
        (["LCS-039A", "LCS-040B"], ["LCS", "039", "A"]),
        (["T2_7002", "T3_7002"], ["T2", "7002"]),
        (["R1L1Kidney", "R1L2Liver"], ["R1", "L1", "Kidney"]),
        (["wt_cold_b1", "ko_b2"], ["wt", "cold", "b1"]),
        (["-", "a"], [""]),
    ],
)
def test_parts(ids, first):
    assert [values[0] for values in id_parts(ids).values()] == first


def test_a_column_of_the_sheet_comes_first_and_an_absent_part_is_refused():
    adata = ad.AnnData(obs=pd.DataFrame({"id_1": ["p", "q"]}, index=["a_1", "b_2"]))
    add_named(adata, ["id_1", "id_2", "other"])
    assert adata.obs.to_dict("list") == {"id_1": ["p", "q"], "id_2": ["1", "2"]}
    with pytest.raises(InputError, match=r"id_2 \('1'\)"):
        add_named(adata, ["id_3"])


@pytest.mark.parametrize(
    ("name", "levels", "meant"),
    [
        ("SeqRun", "A B", Meaning.PROCESSING),
        ("type", "single-read paired-end", Meaning.PROCESSING),
        ("id_3", "L001 L002", Meaning.PROCESSING),
        ("birth_date", "x y", Meaning.BIOLOGY),
        ("id_2", "M F", Meaning.BIOLOGY),
        ("site", "x y", Meaning.PLACE),
        ("PatientID", "x y", Meaning.SUBJECT),
        ("platelets", "x y", Meaning.UNKNOWN),
    ],
)
def test_what_a_column_records(name, levels, meant):
    assert meaning(name, levels.split()) is meant
