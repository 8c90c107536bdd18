"""The files of a `qc` run."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from expr_pca import get, io, report
from expr_pca.checks.analysis import Analysis
from expr_pca.messages import log
from expr_pca.study import slots
from expr_pca.workflow.folder import SUMMARY, finished, write_tables
from expr_pca.workflow.summary import summarise

_TOP_GENES = re.compile(r"top_genes_[\w.+-]+\.tsv")


def write_qc(analysis: Analysis, folder: Path) -> list[Path]:
    adata = analysis.adata
    tables = {"pc_scores.tsv": get.scores(adata)}
    if analysis.top_pc1:
        tables["top_genes_PC1.tsv"] = analysis.top_pc1.table
    for phenotype, genes in analysis.top.items():
        tables[_top_genes_name(phenotype, taken=[*tables, "top_genes_PC1.tsv"])] = genes.table
    for check in analysis.checks:
        tables |= check.tables()
    names = ["report.html", SUMMARY, *tables, "results.h5ad"]
    summary = summarise(analysis)
    slots.set_record(adata, "qc", summary)
    inputs = io.input_paths(adata)
    outdated = _earlier_tables(folder) - set(names)
    io.check_outputs([folder / name for name in (*names, *outdated)], inputs=inputs)
    with io.staged(folder, inputs=inputs) as draft:
        (draft / "report.html").write_text(report.render(analysis), encoding="utf-8")
        (draft / SUMMARY).write_text(json.dumps({**summary, "files": names}, indent=2) + "\n", encoding="utf-8")
        write_tables(tables, draft)
        io.write_h5ad(adata, draft / "results.h5ad")
    for name in outdated:
        (folder / name).unlink()
        log.info("Removed %s, an earlier run's table that this run does not bear out.", folder / name)
    return finished(folder, names)


def _top_genes_name(phenotype: str, taken: Iterable[str]) -> str:
    """A file name that is safe, and new even where file names ignore case."""
    stem = "top_genes_" + re.sub(r"[^\w.+-]+", "_", phenotype)[:60]
    used = {name.casefold() for name in taken}
    while f"{stem}.tsv".casefold() in used:
        stem += "_"
    return f"{stem}.tsv"


def _earlier_tables(folder: Path) -> set[str]:
    """The gene tables of an earlier run. One left beside a `confounded` verdict would pass for this run's."""
    try:
        listed = json.loads((folder / SUMMARY).read_bytes())["files"]
        return {name for name in listed if _TOP_GENES.fullmatch(name) and (folder / name).is_file()}
    except OSError, ValueError, LookupError, TypeError:  # no earlier run, or not one of ours
        return set()
