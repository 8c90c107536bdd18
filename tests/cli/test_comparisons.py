import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import expr_pca as ep

QC = "qc log.tsv --samples sheet.csv -o out"
TOP = "top log.tsv --samples sheet.csv --design ~group+factor(lane)"


def table(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def gene_tables():
    return {path.stem.removeprefix("top_genes_") for path in Path("out").glob("top_genes_*")} - {"PC1"}


def by_hand(formula, **test):
    return ep.tl.top_table(ep.tl.ebayes(ep.tl.lm_fit(ep.read("log.tsv", "sheet.csv"), formula)), **test)


def test_each_level_is_compared_with_the_reference_beside_the_f_test(run, study):
    assert run(f"{QC} --phenotype lane --design ~lane+group --reference lane=40").code == 0
    assert gene_tables() == {"lane", "lane_17_vs_40", "lane_93_vs_40"}
    tables = {name: table(f"out/top_genes_{name}.tsv") for name in ("lane_17_vs_40", "lane_93_vs_40")}
    expected = by_hand("~ lane + group", contrast=("lane", "93", "40"))
    np.testing.assert_allclose(tables["lane_93_vs_40"]["t"], expected["t"])
    counts, hits = table("out/comparisons.tsv"), [t[t["adj.P.Val"] < 0.05] for t in tables.values()]
    assert counts.loc["lane_17_vs_40", ["up", "down"]].tolist() == [sum(hits[0].logFC > 0), sum(hits[0].logFC < 0)]
    assert np.isnan(counts.loc["lane", "up"])
    shared = table("out/comparison_overlaps.tsv").loc["lane_17_vs_40", "lane_93_vs_40"]
    assert shared == len(hits[0].index.intersection(hits[1].index)) > 0


def test_a_design_is_fitted_as_it_is_and_every_contrast_is_tested(run, study):
    asked = "--contrast group ctrl KO --contrast lane 93 40 --expression lane93-lane17"
    assert run(f"{QC} --design ~group+lane {asked}").code == 0
    assert gene_tables() == {"group_ctrl_vs_KO", "lane", "lane_93_vs_40", "lane93-lane17"}
    expected = by_hand("~ group + lane", contrast=("group", "ctrl", "KO"))
    np.testing.assert_allclose(table("out/top_genes_group_ctrl_vs_KO.tsv")["t"], expected["t"])


def test_two_phenotypes_and_their_interaction(run, study):
    study.sheet.drop(columns="mouse").to_csv("sheet.csv")  # qc would block on it
    assert run(f"{QC} --phenotype group kit --batch lane --interaction").code == 0
    assert gene_tables() == {"group", "kit", "group_kit"}
    expected = by_hand("~ group * kit + lane", coef="group:kit")
    np.testing.assert_allclose(table("out/top_genes_group_kit.tsv")["t"], expected["t"])


def test_the_workbook_has_the_verdict_and_a_sheet_for_each_comparison(run, study):
    run(f"{QC} --phenotype group kit --batch lane")
    book = openpyxl.load_workbook("out/genes.xlsx")
    assert book.sheetnames == ["About", "group", "kit"]
    about = " ".join(str(cell.value) for cell in book["About"]["B"])
    verdict = json.loads(Path("out/summary.json").read_text())["verdict"]
    assert verdict in about and "~ group + kit + " in about and "higher in KO" in about
    assert book["group"].freeze_panes == "B2" and book["group"].auto_filter.ref
    stored = pd.read_excel("out/genes.xlsx", "group", index_col=0, engine="openpyxl")
    np.testing.assert_allclose(stored["t"], table("out/top_genes_group.tsv")["t"], rtol=1e-12)


def test_top_writes_every_contrast(run, study):
    asked = "--contrast group KO ctrl --contrast lane 93 17 -n 7"
    assert run(f"{TOP} {asked} -o t.tsv.gz").code == 0
    assert table("t.tsv.gz").index.tolist() == ["group_KO_vs_ctrl", "lane_93_vs_17"]
    assert table("t.tsv.gz").loc["group_KO_vs_ctrl", "up"] >= 40
    expected = by_hand("~ group + lane", contrast=("lane", "93", "17"), n=7)
    np.testing.assert_allclose(table("t_lane_93_vs_17.tsv.gz")["t"], expected["t"])
    assert run(f"{TOP} {asked} -o t.xlsx").code == 0
    assert openpyxl.load_workbook("t.xlsx").sheetnames == ["About", "group_KO_vs_ctrl", "lane_93_vs_17"]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        (f"{QC} --contrast group KO WT", "'WT'"),
        (f"{QC} --design ~lane --phenotype group", "not in the design"),
        (f"{QC} --design ~group+plate", "plate"),
        (f"{QC} --expression a-b", "needs a model"),
        (f"{QC} --phenotype group --interaction", "two phenotypes"),
        (f"{QC} --phenotype group --reference kit=old", "'kit'"),
        (f"{QC} --phenotype group --correction combat", "batch column"),
        (f"{QC} --block mouse --block kit", "--block is given 2 times"),
        (f"{TOP} --design ~kit -o t.tsv", "--design is given 2 times"),
        (f"{TOP} --coef group --voom --no-voom -o t.tsv", "--voom or --no-voom"),
        ("qc -o out", "MATRIX"),
        ("qc log.tsv", "--output"),
    ],
)
def test_no_option_is_ignored(run, study, line, named):
    done = run(line)
    assert done.code == 2 and named in done.err and not Path("out").exists()
