"""The files of a `qc` run."""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from typing import Any

import pandas as pd

from expr_pca import get, io, report
from expr_pca.checks.analysis import Analysis
from expr_pca.core.blocks import is_lazy
from expr_pca.messages import log, stage
from expr_pca.models.top_genes import overlaps, overview
from expr_pca.study import slots
from expr_pca.workflow import config, multiqc
from expr_pca.workflow.folder import SUMMARY, EarlierRun, checksum, write_tables
from expr_pca.workflow.gene_files import file_stems, write_workbook
from expr_pca.workflow.summary import summarise

_REPORT, _RESULTS = "report.html", "results.h5ad"


def write_qc(analysis: Analysis, arguments: Mapping[str, Any], folder: Path) -> list[Path]:
    """`arguments` are those that `ep.qc` was given."""
    stage.info("Writing")
    adata, summary = analysis.adata, summarise(analysis)
    slots.set_record(adata, "qc", summary)
    inputs, earlier = io.input_paths(adata), EarlierRun.of(folder)
    io.check_outputs([folder / _REPORT, folder / _RESULTS], inputs=inputs)
    with io.staged(folder, inputs=inputs) as draft:
        _write_all(analysis, arguments, draft, folder)
        # A later run removes a file only if it still has this checksum.
        checksums = {path.name: checksum(path) for path in sorted(draft.iterdir()) if path.name != _RESULTS}
        names = list(dict.fromkeys([_REPORT, SUMMARY, *checksums, _RESULTS]))
        summary |= {"files": names, "sha256": checksums}
        (draft / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
        kept = earlier.keep_edited(draft)
    for sentence in kept:
        log.warning("%s", sentence)
    earlier.remove_outdated(names, inputs)
    earlier.warn_of_stale(names)
    return [folder / name for name in names]


def _write_all(analysis: Analysis, arguments: Mapping[str, Any], draft: Path, folder: Path) -> None:
    """The two files that mostly wait for the disk and for zlib are written beside the others."""
    with ThreadPoolExecutor(1) as beside:
        workbook = beside.submit(copy_context().run, _write_workbook, analysis, draft / "genes.xlsx")
        if is_lazy(analysis.adata.X):  # it takes minutes, and only this thread hears Ctrl-C
            stage.info("Writing %s", _RESULTS)
            io.write_h5ad(analysis.adata, draft / _RESULTS)
            pending = [workbook]
        else:
            pending = [workbook, beside.submit(copy_context().run, io.write_h5ad, analysis.adata, draft / _RESULTS)]
        write_tables(_tables(analysis), draft)
        stage.info("Writing the report")
        for name, text in _texts(analysis, arguments, folder).items():
            (draft / name).write_text(text, encoding="utf-8", newline="\n")
    for writing in pending:
        writing.result()


def _texts(analysis: Analysis, arguments: Mapping[str, Any], folder: Path) -> dict[str, str]:
    return {
        _REPORT: report.render(analysis),
        "explore.html": report.render_explorer(analysis),
        config.NAME: config.as_text(arguments, analysis.adata, folder),
        **multiqc.files(analysis),
    }


def _tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    tables = {"pc_scores.tsv": get.scores(analysis.adata)}
    if analysis.top_pc1:
        tables["top_genes_PC1.tsv"] = analysis.top_pc1.table
    for name, stem in file_stems(analysis.top, taken=["PC1"]).items():
        tables[f"top_genes_{stem}.tsv"] = analysis.top[name].table
        if (sets := analysis.top[name].gene_sets) is not None:
            tables[f"gene_sets_{stem}.tsv"] = sets
    if len(analysis.top) > 1:
        tables |= {"comparisons.tsv": overview(analysis.top), "comparison_overlaps.tsv": overlaps(analysis.top)}
    for check in analysis.checks:
        tables |= check.tables()
    return tables


def _write_workbook(analysis: Analysis, path: Path) -> None:
    """PC1's genes are the deliverable only of a study that compares nothing."""
    tables = analysis.top
    if not analysis.roles.phenotype and analysis.top_pc1:
        tables = tables or {"PC1": analysis.top_pc1}
    if tables:
        serious = [(f.severity, f.message) for f in analysis.findings if f.severity in ("warning", "critical")]
        write_workbook(tables, path, [("verdict", analysis.verdict.message), *serious])
