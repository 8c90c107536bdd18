from pathlib import Path

import pytest

import expr_pca as ep

MERGE = "merge first.tsv second.tsv"


@pytest.fixture
def halves(study, tmp_path):
    """Log values of the first twelve samples, and unlogged ones of the rest."""
    study.table.iloc[:, :12].to_csv(tmp_path / "first.tsv", sep="\t")
    (2 ** study.table.iloc[20:, 12:]).to_csv(tmp_path / "second.tsv", sep="\t")
    study.sheet.iloc[:12].to_csv(tmp_path / "first.csv")
    study.sheet.iloc[12:].replace("KO", "ko").to_csv(tmp_path / "second.csv")


def test_studies_are_merged_with_their_own_sheets_and_options(run, halves):
    options = "--rename ko=KO --values second=linear --exclude first=s0 --union"
    done = run(f"{MERGE} --samples first.csv --samples second.csv {options} -o merged.h5ad")
    assert done.code == 0 and "'second' (12 samples, matched by id) keeps 380" in done.log
    merged = ep.read("merged.h5ad")
    assert merged.shape == (23, 400) and set(merged.obs["group"]) == {"ctrl", "KO"}
    assert merged.obs["study"].value_counts().to_dict() == {"first": 11, "second": 12}
    assert merged.uns["merge"].loc["second", "kept"] == 380


def test_one_sheet_may_serve_all(run, halves):
    assert run(f"{MERGE} --samples sheet.csv --name a --name b -o merged.h5ad").code == 0
    assert ep.read("merged.h5ad").obs.groupby("study")["group"].count().to_dict() == {"a": 12, "b": 12}


def test_control_genes_come_from_a_file_and_the_ranking_is_shown(run, study):
    Path("controls.txt").write_text("\n".join(f"g{i}" for i in range(100, 200)))
    done = run(
        "correct log.tsv --samples sheet.csv --batch lane --keep group --method best --controls controls.txt -o c.tsv"
    )
    assert done.code == 0 and "batch left" in done.out and "\nruv " in done.out


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("merge first.tsv -o merged.h5ad", "two or more"),
        (f"{MERGE} -o merged.tsv", ".h5ad"),
        (f"{MERGE} log.tsv --samples first.csv --samples second.csv -o merged.h5ad", "2 sheets"),
        (f"{MERGE} --samples second.csv --samples first.csv -o merged.h5ad", "Study 'first'"),
        (f"{MERGE} --values third=log -o merged.h5ad", "'first', 'second'"),
        (f"{MERGE} --values log --values counts -o merged.h5ad", "twice"),
        (f"{MERGE} --name a -o merged.h5ad", "--name"),
        (f"{MERGE} --rename ko -o merged.h5ad", "OLD=NEW"),
    ],
)
def test_bad_input_gives_one_message_and_no_output(run, halves, line, named):
    done = run(line)
    assert done.code == 2 and named in done.err and not list(Path().glob("merged*"))
