"""The page as text: what a reader gets without its script."""

import base64
import hashlib
import html
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import expr_pca as ep
from expr_pca.checks.findings import Finding
from expr_pca.messages import option
from expr_pca.pl.labels import distinguished
from expr_pca.report import data as page_data
from expr_pca.report import formats, render
from expr_pca.report.methods import methods
from expr_pca.report.page import _evidence_for
from expr_pca.report.parts import Section, figure
from expr_pca.report.sections import genes
from tests.support.pictured import study


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup.replace("<wbr>", ""))).split())


def first_screen(page):
    return words(re.search(r'<header id="verdict">(.*?)</header>', page, re.S)[1])


def sections(page):
    return dict(re.findall(r'<section id="([^"]+)"[^>]*>(.*?)</section>', page, re.S))


def status(section):
    return re.search(r'class="badge (\w+)"', section)[1]


def embedded(page):
    def unpack(value):
        return np.frombuffer(base64.b64decode(value["f32"]), "<f4") if "f32" in value else value

    return json.loads(re.search(r'id="data">(.*?)</script>', page, re.S)[1], object_hook=unpack)


def test_it_opens_with_the_verdict_then_the_findings_and_next_steps_worst_first(long_names):
    top = first_screen(render(long_names))
    said = [*(answer.text for answer in long_names.answers), *(finding.message for finding in long_names.findings)]
    places = [top.index(message) for message in said]
    assert len(places) > 2
    assert places == sorted(places)
    assert all(finding.next_step in top for finding in long_names.findings)


def test_every_section_has_a_status_a_reading_and_evidence(usual):
    found = sections(render(usual))
    expected = ["components", "scores", "association", "batch", "design", "shares", "samples", "hidden", "clusters"]
    expected += ["correction", "genes-1", "genes-2", "run", "methods"]
    assert [name for name in found if name in expected] == expected
    assert [status(found[name]) for name in ("design", "samples")] == ["ok", "ok"]
    assert status(found["batch"]) == next(f.severity for f in usual.findings if f.kind == "batch_effect") != "ok"
    for name in found.keys() - {"methods", "hidden"}:
        assert "How to read it" in found[name]
        assert "<table" in found[name] or "<figure" in found[name]


def test_the_design_and_the_shares_are_drawn_from_their_tables(usual):
    figures = {figure.get("yLabel"): figure for figure in reversed(embedded(render(usual))["figures"])}  # the first
    bars, boxes = figures["Samples"], figures["Share of a gene's variance"]
    assert bars["names"] == ["L01", "L02", "L03"]
    assert {part["name"]: list(part["values"]) for part in bars["stacks"]} == {"ctrl": [4] * 3, "treated": [4] * 3}
    np.testing.assert_allclose(boxes["quantiles"][2], usual.shares.genes[boxes["names"]].median().clip(0), rtol=1e-6)


@pytest.mark.parametrize("name", ["long_names", "confounded", "unnamed_batch", "hostile"])
def test_every_finding_links_to_a_section_that_is_as_serious(name, request):
    result = request.getfixturevalue(name)
    page = render(result)
    links, order = (
        re.findall(r'<a href="#([\w-]+?)(?:--\d+)?">Evidence', page),
        ["info", "ok", "note", "warning", "critical"],
    )
    for finding, link in zip(result.findings, links, strict=True):
        assert finding.severity == "ok" or order.index(status(sections(page)[link])) >= order.index(finding.severity)


def test_a_confounded_study_gets_the_cross_table_and_the_rescue_but_no_genes(confounded):
    found = sections(render(confounded))
    assert [status(found[name]) for name in ("batch", "design", "no-genes-1")] == ["critical"] * 3
    assert "ctrl 6 · treated · 6" in words(found["design"])
    assert all(f" {sample} " in words(found["design"]) for sample in confounded.design.rerun)
    assert confounded.skipped["Top genes for 'group'"].splitlines()[0] in words(found["no-genes-1"])
    assert "correction" not in found


def test_gene_tables_start_with_the_top_gene_and_count_by_calibrated_p_values(usual):
    found = sections(render(usual))
    top, pc1 = usual.top["group"].table, usual.top_pc1.table
    assert f"{top.index[0]} {top['symbol'].iloc[0]} {formats.number(top['logFC'].iloc[0])}" in words(found["genes-1"])
    assert f"{(pc1['adj.P.calibrated'] < 0.05).sum()} of 300 genes" in words(found["genes-2"])


def test_a_component_that_is_one_sample_gets_no_count_of_genes(hostile):
    section = words(sections(render(hostile))["genes-2"])
    assert "PC1 is mostly one sample" in section
    assert "significant" not in section
    assert "calibrated" not in methods(hostile)


def test_what_was_skipped_is_named(no_sheet):
    section = sections(render(no_sheet))["run"]
    assert status(section) == "note"
    assert "Check for outliers" in words(section)
    assert all(reason[1:] in words(section) for reason in no_sheet.skipped.values())


def test_many_samples_are_thinned_but_flagged_ones_stay(long_names, monkeypatch):
    monkeypatch.setattr(page_data, "MAX_SAMPLES", 20)
    page = render(long_names)
    data, adata = embedded(page), long_names.adata
    names = data["samples"]["names"]
    assert "show 20 of the 90 samples" in words(page)
    assert {names[i] for i in data["samples"]["flagged"]} == set(long_names.samples.flagged) != set()
    np.testing.assert_allclose(data["scores"][0]["scores"][1], adata[names].obsm["X_pca"][:, 1], rtol=1e-6)
    lane = data["samples"]["columns"][1]
    assert [lane["levels"][int(code)] for code in lane["values"]] == list(adata.obs.loc[names, "lane"])
    assert "tree" not in [figure["kind"] for figure in data["figures"]]  # its leaves are all the samples


def test_thinning_keeps_the_samples_that_the_correction_was_judged_on(usual, monkeypatch):
    monkeypatch.setattr(page_data, "MAX_SAMPLES", 8)
    audit = usual.correction
    some = replace(audit, scores_before=audit.scores_before.iloc[::3], scores_after=audit.scores_after.iloc[::3])
    monkeypatch.setitem(usual.checks.results, "correction", some)
    after = embedded(render(usual))["scores"][2]["scores"][0]
    np.testing.assert_allclose(after, some.scores_after["PC1"], rtol=1e-6)


def test_many_genes_are_cut_to_the_top_ones_but_all_are_in_the_histogram(usual, monkeypatch):
    monkeypatch.setattr(genes, "_MAX_GENES", 40)
    page = render(usual)
    data = embedded(page)
    assert "The top 40 of 300 genes" in words(page)
    volcano = next(figure for figure in data["figures"] if figure["kind"] == "genes")
    held, table = data["tables"][volcano["table"]], usual.top["group"].table
    ids = [data["genes"]["ids"][int(row)] for row in held["rows"]]
    assert ids[: held["listed"]] == list(table.index[:40])
    assert 40 < len(ids) < 300
    assert table.index[-1] in ids or table["P.Value"][ids].max() > 0.9  # the plots keep their whole shape
    assert [sum(figure["counts"]) for figure in data["figures"] if figure["kind"] == "histogram"] == [300, 300]


def test_a_study_of_all_genes_is_under_5_mb():
    adata = study(8, 60_000, n_batches=2)
    adata.var_names = [f"ENSG{i:011}.12" for i in range(adata.n_vars)]
    assert len(render(ep.qc(adata, phenotype=["group", "age"], batch="lane")).encode()) < 5e6


def test_several_comparisons_get_their_plots_and_an_overview():
    result = ep.qc(study(), phenotype="lane")
    page = render(result)
    found, pairs = sections(page), [result.top[f"lane_{level}_vs_L01"].table for level in ("L02", "L03")]
    hits = [table[table["adj.P.Val"] < 0.05] for table in pairs]
    for number, (table, own) in enumerate(zip(pairs, hits, strict=True), start=2):
        up = (own["logFC"] > 0).sum()
        assert f"vs L01 {len(table)} {len(own)} {up} {len(own) - up} " in words(found["comparisons"])
        assert re.findall("<figcaption>(.*?)<", found[f"genes-{number}"])[:2] == ["Volcano plot", "MA plot"]
    both = len(hits[0].index.intersection(hits[1].index))
    assert words(found["comparisons"]).count(f" {both} {len(hits[1])} Darker") == 1


def test_the_first_screen_names_no_option_and_lists_every_sample_of_a_finding(usual):
    samples = tuple(usual.adata.obs_names[:9])
    finding = Finding("outlier", "warning", "s1 and 8 more.", "Leave them out.", samples, how=option("exclude"))
    top = first_screen(render(replace(usual, findings=(finding,))))
    assert ", ".join(samples) in top
    assert "exclude" not in top


@pytest.mark.parametrize("name", ["usual", "long_names", "confounded", "unnamed_batch", "no_sheet"])
def test_no_finding_speaks_of_flags_or_calls(name, request):
    assert re.findall(r"--[a-z]+|\bep\.\w+|\w+=", first_screen(render(request.getfixturevalue(name)))) == []


def test_evidence_is_the_block_that_shows_the_finding():
    first, second = (Finding("outlier", "note", name) for name in "ab")
    blocks = [figure("Other", "row"), figure("Own", "row", shows=[second])]
    made = [Section("samples", "", "", "", blocks, [first, second])]
    assert _evidence_for(replace(second, message="reworded"), made) == "samples--2"
    assert _evidence_for(first, made) == "samples"


def test_the_report_links_to_the_explorer_and_does_not_grow_with_the_values():
    small, large = (render(ep.qc(study(n, 2000), phenotype="group", batch="lane")) for n in (24, 96))
    assert 'href="explore.html"' in small
    assert len(large) - len(small) < (96 - 24) * 2000 / 3  # the values could not be written in so little


@given(st.text("ab1_. /", max_size=60))
def test_breaks_lose_nothing_and_follow_punctuation(text):
    pieces = formats.breakable(text)
    assert "".join(pieces) == text
    assert all(piece[-1] in "_./" for piece in pieces[:-1])


def test_equal_input_gives_an_equal_page(usual):
    assert render(usual) == render(ep.qc(study(), phenotype="group", batch="lane"))


def test_methods_give_versions_parameters_and_checksums_but_no_folder(tmp_path):
    adata = study(12)
    np.rint(2 ** adata.to_df().T).astype(int).to_csv(counts := tmp_path / "counts.csv")
    adata.obs.to_csv(sheet := tmp_path / "sheet.csv")
    result = ep.qc(counts, sheet, phenotype="group", batch="lane", scale=True, n_top_genes=100, seed=7, exclude="s3")
    paragraph, test = methods(result), result.batches["lane"]
    expected = [f"expr-pca {ep.__version__}", f"NumPy {np.__version__}", "seed 7", "11 samples", "TMM", "voom"]
    expected += ["leaves out 1 sample: 's3'."]
    expected += ["100 most variable genes", "unit variance", f"{test.n_draws:,} {test.method}s", "~ group + lane"]
    expected += [f"{path.name} (SHA-256 {hashlib.sha256(path.read_bytes()).hexdigest()})" for path in (counts, sheet)]
    assert [phrase for phrase in expected if phrase not in paragraph] == []
    assert str(tmp_path) not in render(result)


@pytest.mark.parametrize(
    ("name", "not_run"),
    [
        ("usual", ["TMM", "voom", "missing", "Holm", "candidate", "SHA-256", "quantile", "unit variance"]),
        ("confounded", ["partial R²", "Genes were tested", "adjusted by"]),
        ("no_sheet", ["partial R²", "Genes were tested", "outliers", "swapped", "regressed", "candidate"]),
    ],
)
def test_methods_claim_nothing_that_was_not_run(name, not_run, request):
    paragraph = methods(request.getfixturevalue(name))
    assert [phrase for phrase in not_run if phrase in paragraph] == []


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (formats.number, -0.04999, "−0.0500"),
        (formats.number, 99.96, "100"),
        (formats.number, 12345.0, "12,300"),
        (formats.number, np.inf, "∞"),
        (formats.percent, -1e-9, "0.0%"),
        (formats.percent, np.nan, "–"),
        (formats.p_value, 0.2, "0.20"),
        (formats.p_value, 3.04e-7, "3.0e-7"),
        (formats.p_value, 0.0, "<1e-300"),
    ],
)
def test_formats(write, value, text):
    assert write(value) == text


def test_long_names_lose_what_they_share():
    names = [f"Project_2019_plate3_well{i}_L001.Aligned.sortedByCoord" for i in (7, 70)]
    assert distinguished(names, 16) == ["…well7…", "…well70…"]
    assert distinguished(["run_1", "run_2"], 16) == ["run_1", "run_2"]


@given(st.lists(st.text("ab_", max_size=30).map("x_{}_y".format), unique=True), st.integers(4, 20))
def test_cut_names_stay_distinct(names, limit):
    assert len(set(distinguished(names, limit))) == len(names)
