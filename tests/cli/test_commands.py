import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import expr_pca as ep

QC = "qc log.tsv --samples sheet.csv -o out"
FILES = {"report.html", "summary.json", "pc_scores.tsv", "pc_association.tsv", "top_genes_PC1.tsv", "results.h5ad"}


def table(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def summary(folder="out"):
    return json.loads(Path(folder, "summary.json").read_text(), parse_constant=pytest.fail)


def test_demo(run):
    done = run("demo")
    assert done.code == 0 and "There is a batch effect" in done.out
    assert {path.name for path in Path("expr-pca-demo").iterdir()} >= FILES | {"top_genes_cancer.tsv"}
    found = summary("expr-pca-demo")
    assert (found["format"], found["n_samples"], found["values"], found["severity"]) == (1, 57, "log", "warning")
    assert found["batches"]["batch"]["status"] == "batch_effect"
    assert f"{(table('expr-pca-demo/top_genes_cancer.tsv')['adj.P.Val'] < 0.05).sum():,} of 2,000 genes" in done.out
    assert table("expr-pca-demo/top_genes_cancer.tsv").filter(like="logFC").shape[1] == 2


def test_a_terminal_that_is_not_utf_8(run, monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", terminal)
    assert run("demo").code == 0
    assert rb"p \u2264 0.0005" in terminal.buffer.getvalue()


@pytest.mark.parametrize(("level", "code"), [("note", 3), ("warning", 3), ("critical", 0)])
def test_fail_on_still_writes(run, study, level, code):
    study.sheet.rename(columns={"same": "plate"}).to_csv("sheet.csv")  # each group on a plate of its own
    assert run(f"{QC} --phenotype group --batch lane --fail-on {level}").code == code
    assert summary()["severity"] == "warning"


def test_a_batch_that_the_model_allows_for_does_not_stop_a_pipeline(run, study):
    assert run(f"{QC} --phenotype group --batch lane --fail-on warning").code == 0
    assert summary()["batches"]["lane"]["status"] == "batch_effect"


def test_hidden_factors_and_gene_sets_from_the_command_line(run, study):
    assert run("top log.tsv --samples sheet.csv --design ~group+SV1+SV2 --coef group -o t.tsv").code == 0
    assert set(table("t.tsv").index[:40]) == {f"g{i}" for i in range(40)}
    sets = {"up": range(20), "idle": range(100, 130)}
    Path("my.gmt").write_text(
        "".join("\t".join([name, "", *map("g{}".format, at)]) + "\n" for name, at in sets.items())
    )
    assert run(f"{QC} --phenotype group --batch lane --gene-sets my.gmt").code == 0
    assert table("out/gene_sets_group.tsv")["Changed"].to_dict() == {"up": True, "idle": False}


def test_qc_and_top_and_the_library_agree_on_counts(run, study):
    assert run("qc counts.tsv --samples sheet.csv --phenotype group --batch lane kit -o out").code == 0
    assert {name: test["status"] for name, test in summary()["batches"].items()} == {
        "lane": "batch_effect",
        "kit": "none",
    }
    done = run("top counts.tsv --samples sheet.csv --contrast group KO ctrl -o t.tsv --design", "~ group + lane + kit")
    adata = ep.read("counts.tsv", "sheet.csv")
    ep.pp.normalize(adata, group="group")
    expected = ep.tl.top_table(ep.tl.ebayes(ep.tl.lm_fit(adata, "~ group + lane + kit")), "group")
    assert "voom" in done.log
    assert set(expected.index[:40]) == {f"g{i}" for i in range(40)} and (expected["logFC"][:40] > 1).all()
    for written in ("t.tsv", "out/top_genes_group.tsv"):
        np.testing.assert_allclose(table(written)["t"], expected["t"], rtol=1e-6)


@pytest.mark.parametrize(
    "command", [f"{QC} --phenotype group", "top log.tsv --samples sheet.csv --design ~group -o t.tsv"]
)
def test_reference_flips_the_direction(run, study, command):
    assert run(f"{command} --reference group=KO --block mouse").code == 0
    assert table("t.tsv" if "top" in command else "out/top_genes_group.tsv").loc["g0", "logFC"] < -1


def test_a_confounded_study_gets_no_table_not_even_an_earlier_one(run, study):
    run(f"{QC} --phenotype group --batch lane")
    Path("out/top_genes_mine.tsv").write_text("mine")
    done = run(f"{QC} --phenotype group --batch same --fail-on critical")
    assert done.code == 3 and "confounded" in done.out
    assert not Path("out/top_genes_group.tsv").exists()
    assert Path("out/top_genes_mine.tsv").read_text() == "mine"


def test_results_to_share_name_no_folder_and_no_code_word(run, study, tmp_path):
    done = run("qc -o out", str(tmp_path / "log.tsv"), "--samples", str(tmp_path / "sheet.csv"))
    assert [file["path"] for file in summary()["inputs"]] == ["log.tsv", "sheet.csv"]
    for text in (done.out, *(Path("out", name).read_text("utf-8") for name in ("summary.json", "report.html"))):
        assert str(tmp_path) not in text and "possible_swap" not in text and "Check for swapped labels" in text


def test_files_left_from_another_run_are_named(run, study):
    assert "earlier run" not in run("pca log.tsv --samples sheet.csv -o out").log
    assert "'pc_association.tsv' from an earlier run" in run("pca log.tsv -o out").log
    assert "'pc_loadings.tsv'" in run(QC).log


def test_top_filters_on_the_design(run, study):
    counts = table("counts.tsv")
    counts.loc[counts.index[-50:], (study.sheet["group"] != "KO") | (study.sheet["kit"] != "old")] = 0
    counts.to_csv("counts.tsv", sep="\t")
    assert run("top counts.tsv --samples sheet.csv --design ~group*kit --coef group:kit -o t.tsv").code == 0
    assert set(table("t.tsv").index[:50]) == set(counts.index[-50:])


def test_pca(run, study):
    assert run("pca log.tsv --samples sheet.csv -o out --n-comps all --exclude s0").code == 0
    x = study.table.drop(columns="s0").T
    singular = np.linalg.svd(x - x.mean(), compute_uv=False)[:22]
    np.testing.assert_allclose(table("out/pc_variance.tsv")["variance"], singular**2 / 22, rtol=1e-6)
    np.testing.assert_allclose(table("out/pc_scores.tsv") @ table("out/pc_loadings.tsv").T, x - x.mean(), atol=1e-4)


def test_top_defaults_to_pc1_and_exports_annotation(run, study):
    pd.DataFrame({"symbol": study.table.index.str.upper()}, study.table.index).to_csv("genes.csv")
    assert run("top log.tsv --annotation genes.csv -o t.xlsx").code == 0
    written = pd.read_excel("t.xlsx", index_col=0, engine="openpyxl")
    assert len(written) == 400 and written.loc["g7", "symbol"] == "G7" and "adj.P.calibrated" in written


@pytest.mark.parametrize("method", ["linear", "combat", "combat-seq"])
@pytest.mark.parametrize("output", ["fixed.tsv", "fixed.h5ad"])
def test_corrected_files_lose_the_batch_and_refuse_a_gene_test(run, study, method, output):
    correct = f"--samples sheet.csv --batch lane --keep group --method {method}"
    done = run(f"correct counts.tsv {correct} -o {output}")
    assert done.code == 0 and ("holds counts" in done.out) == (method == "combat-seq")
    assert (f"{output}.correction.json" in done.out) == Path(f"{output}.correction.json").exists()
    assert run(f"qc {output} --samples sheet.csv --phenotype group --batch lane -o out").code == 0
    assert summary()["batches"]["lane"]["variance_share"] < 0.01 and summary()["batches"]["lane"]["p_value"] is None
    refused = run(f"top {output} --samples sheet.csv --design ~group -o t.tsv")
    assert refused.code == 2 and "~ group + " in refused.err
    assert run(f"correct {output} {correct} -o again.tsv").code == 2


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("qc nowhere.tsv -o out", "nowhere.tsv"),
        (f"{QC} --batch plate", "plate"),
        (f"{QC} --batch group --phenotype group", "two roles"),
        (f"{QC} --phenotype group --reference group=WT", "'WT'"),
        (f"{QC} --reference group", "COL=LEVEL"),
        (f"{QC} --reference group=KO group=ctrl", "two levels"),
        ("qc log.tsv -o report.html", "names a folder"),
        (f"{QC} --exclude s99", "s99"),
        (f"{QC} --n-comps many", "many"),
        ("qc log.tsv --batch lane -o out", "sheet"),
        ("qc log.tsv -o sheet.csv", "sheet.csv"),
        ("top log.tsv -o log.tsv", "input"),
        ("top log.tsv -o out.pdf", ".tsv"),
        ("top log.tsv --samples sheet.csv --contrast group KO ctrl -o out.tsv", '--design "~ group + '),
        ("top log.tsv --samples sheet.csv --design ~group --scale -o out.tsv", "--scale"),
        ("top log.tsv --samples sheet.csv --design ~group+lane -o out.tsv", "lane"),
        ("top log.tsv --samples sheet.csv --design ~group+same --coef group -o out.tsv", "same"),
        ("correct log.tsv --samples sheet.csv --batch same --keep group -o out.tsv", "same"),
        ("correct log.tsv --samples sheet.csv --batch lane -o out.tsv", "--keep"),
        ("correct log.tsv --samples sheet.csv --batch lane --keep none --mean-only -o out.tsv", "combat"),
        ("correct log.tsv --samples sheet.csv --batch lane --keep group --method combat-seq -o out.tsv", "counts"),
    ],
)
def test_bad_input_gives_one_message_and_no_output(run, study, line, named):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = run(line)
    assert done.code == 2 and named in done.err and done.err.count("Error") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_lazy_matrix_on_a_cluster_gives_the_same_verdict(run, study):
    from distributed import LocalCluster

    ep.read("log.tsv", "sheet.csv").write_h5ad("x.h5ad")
    run("qc x.h5ad --phenotype group --batch lane -o memory")
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        done = run(f"qc x.h5ad --phenotype group --batch lane --lazy --scheduler {cluster.scheduler_address} -o lazy")
    assert done.code == 0
    assert summary("lazy")["batches"]["lane"] == pytest.approx(summary("memory")["batches"]["lane"])
    for name in ("pc_scores.tsv", "top_genes_group.tsv"):
        pd.testing.assert_frame_equal(table(f"lazy/{name}"), table(f"memory/{name}"), atol=1e-5)


def loaded_by(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_help_loads_no_numerical_library():
    assert not loaded_by("from expr_pca.cli import main; main(['qc', '--help'])") & {
        "numpy",
        "pandas",
        "scipy",
        "pyarrow",
    }


def test_the_library_loads_nothing_heavy_of_its_own_accord():
    ours = loaded_by("import expr_pca as ep; ep.qc, ep.read, ep.pp.normalize, ep.tl.pca, ep.tl.lm_fit, ep.tl.cluster")
    assert not (ours - loaded_by("import anndata")) & {"matplotlib", "sklearn", "statsmodels", "dask", "scipy.stats"}
