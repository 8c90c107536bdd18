import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import expr_pca as ep

QC = "qc log.tsv --samples sheet.csv -o out"


def test_only_untouched_files_of_an_earlier_run_are_removed(run, study):
    run(f"{QC} --phenotype group kit --batch lane")
    Path("out/top_genes_kit.tsv").write_text("mine")
    done = run(f"{QC} --phenotype lane")
    assert not Path("out/top_genes_group.tsv").exists()
    assert Path("out/top_genes_kit.tsv").read_text() == "mine" and "'top_genes_kit.tsv' from an earlier" in done.log


def test_a_table_that_was_edited_is_kept_when_it_is_replaced(run, study):
    run(f"{QC} --phenotype group")
    Path("out/genes.xlsx").write_text("with my notes")
    assert "kept1_genes.xlsx" in run(f"{QC} --phenotype group --batch lane").log
    assert [path.read_text() for path in Path("out").glob("kept*")] == ["with my notes"]


def test_a_summary_without_checksums_removes_nothing(run, study):
    Path("out").mkdir()
    for path in (Path("out/top_genes_old.tsv"), Path("outside.tsv")):
        path.write_text("old")
    Path("out/summary.json").write_text(json.dumps({"files": ["top_genes_old.tsv", "../outside.tsv"]}))
    assert "'top_genes_old.tsv'" in run(QC).log
    assert Path("out/top_genes_old.tsv").exists() and Path("outside.tsv").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_writing_leaves_one_line_and_no_file(run, study, monkeypatch, stop):
    before = set(Path().iterdir())
    monkeypatch.setattr(ep.io, "write_h5ad", lambda *_: os.kill(os.getpid(), stop))
    inherited = signal.signal(stop, signal.default_int_handler)  # a job in the background ignores Ctrl-C
    done = run(QC)
    signal.signal(stop, inherited)
    assert (done.code, done.err) == (128 + stop, f"Stopped by {stop.name}.\n") and set(Path().iterdir()) == before


def test_ctrl_c_while_the_command_loads():
    code = """
import signal, sys
sys.addaudithook(lambda event, args: event == "import" and args[0] == "typer" and signal.raise_signal(signal.SIGINT))
signal.signal(signal.SIGINT, signal.default_int_handler)
from expr_pca.cli import main
main(["--help"])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (130, "Stopped by SIGINT.\n")
