import json
import shutil
import tomllib
from pathlib import Path

import pytest

import expr_pca as ep

QC = "qc counts.tsv --samples sheet.csv --phenotype group --batch lane --exclude s3 --seed 5 --contrast group ctrl KO"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_run_repeats_to_the_byte_after_its_folder_has_moved(run, study, tmp_path_factory):
    run(f"{QC} -o out")
    stored = tomllib.loads(Path("out/study.toml").read_text())
    assert (stored["matrix"], stored["exclude"], stored["seed"]) == ("../counts.tsv", ["s3"], 5)
    assert stored["types"] == {"group": "factor"} and stored["contrasts"] == [["group", "ctrl", "KO"]]
    moved = shutil.copytree(".", tmp_path_factory.mktemp("elsewhere") / "study")
    assert run("qc --config", str(moved / "out/study.toml"), "-o", str(moved / "again")).code == 0
    first, second = contents("out"), contents(moved / "again")
    assert first.keys() == second.keys() and not [name for name in first if first[name] != second[name]]


def test_flags_override_it_and_comments_outlive_a_repeat(run, study):
    run(f"{QC} --scale -o out")
    config = Path("out/study.toml")
    config.write_text("# for the March meeting\n" + config.read_text())
    assert run("qc --config out/study.toml").code == 0 and "March" in config.read_text()
    assert run("qc --config out/study.toml --no-scale --seed 0 --exclude s4 s5 -o other").code == 0
    assert json.loads(Path("other/summary.json").read_text())["n_samples"] == 22
    stored = ep.read_config("other/study.toml")
    assert (stored["scale"], stored["seed"], stored["batch"]) == (False, 0, ["lane"])


def test_python_writes_and_reads_it(run, study):
    first = ep.qc("log.tsv", "sheet.csv", phenotype="lane", types={"lane": "numeric"})
    first.write("out")
    again = ep.qc(**ep.read_config("out/study.toml"))
    assert again.summary() == first.summary() and list(again.top) == ["lane"] and "logFC" in again.top["lane"].table


def test_data_given_in_memory_is_not_named(run, study):
    ep.qc(study.table, study.sheet, phenotype="group").write("out")
    assert not {"source", "samples"} & ep.read_config("out/study.toml").keys()
    assert run("qc log.tsv --samples sheet.csv --config out/study.toml -o again").code == 0


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ('fenotype = ["group"]', "Did you mean 'phenotype'?"),
        ('seed = "5"', "whole number"),
        ('contrasts = [["group", "KO"]]', "'contrasts' must be"),
        ('types = { lane = "date" }', "'factor', 'numeric'"),
        ('types = { plate = "factor" }', "'plate'"),
        ('design = "~ __import__(1)"', "__import__"),
        ("seed = ", "not a TOML file"),
    ],
)
def test_a_wrong_entry_is_named(run, study, line, named):
    Path("study.toml").write_text(f'matrix = "log.tsv"\nsamples = "sheet.csv"\n{line}\n')
    done = run("qc --config study.toml -o out")
    assert done.code == 2 and named in done.err
