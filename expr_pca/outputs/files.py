"""The folders that `qc` and `pca` write."""

import json
import re
import warnings
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from anndata import AnnData

from expr_pca import get, io
from expr_pca.core.blocks import is_lazy
from expr_pca.messages import StudyWarning, listing, log
from expr_pca.outputs.summary import summarise
from expr_pca.study import slots
from expr_pca.workflow.analysis import Analysis

SUMMARY = "summary.json"
_TOP_GENES = re.compile(r"top_genes_[\w.+-]+\.tsv")
#: The files that one run may write and the next not.
_NOT_ALWAYS = (
    *("report.html", SUMMARY, "sample_checks.tsv", "pc_association.tsv", "results.h5ad"),
    *("pc_variance.tsv", "pc_loadings.tsv", "pc_scaled_loadings.tsv"),
)


def write_qc(analysis: Analysis, folder: Path) -> list[Path]:
    from expr_pca import report  # loads the templates, which `pca` has no use for

    adata = analysis.adata
    tables = {"pc_scores.tsv": get.scores(adata)}
    if analysis.top_pc1:
        tables["top_genes_PC1.tsv"] = analysis.top_pc1.table
    for phenotype, genes in analysis.top.items():
        tables[_top_genes_name(phenotype, taken=[*tables, "top_genes_PC1.tsv"])] = genes.table
    if analysis.samples:
        tables["sample_checks.tsv"] = analysis.samples.table
    names = ["report.html", SUMMARY, *tables, "pc_association.tsv", "results.h5ad"]
    summary = summarise(analysis)
    slots.set_record(adata, "qc", summary)
    inputs = io.input_paths(adata)
    outdated = _earlier_tables(folder) - set(names)
    io.check_outputs([folder / name for name in (*names, *outdated)], inputs=inputs)
    with io.staged(folder, inputs=inputs) as draft:
        (draft / "report.html").write_text(report.render(analysis), encoding="utf-8")
        (draft / SUMMARY).write_text(json.dumps({**summary, "files": names}, indent=2) + "\n", encoding="utf-8")
        _write_results(draft, adata, tables, analysis.association, with_matrix=True)
    for name in outdated:
        (folder / name).unlink()
        log.info("Removed %s, an earlier run's table that this run does not bear out.", folder / name)
    return _finished(folder, names)


def write_pca(adata: AnnData, association: pd.DataFrame | None, folder: Path) -> list[Path]:
    tables = {
        "pc_scores.tsv": get.scores(adata),
        "pc_variance.tsv": get.variance(adata),
        "pc_loadings.tsv": get.loadings(adata),
        "pc_scaled_loadings.tsv": get.scaled_loadings(adata),
    }
    with io.staged(folder, inputs=io.input_paths(adata)) as draft:
        _write_results(draft, adata, tables, association, with_matrix=not is_lazy(adata.X))
        names = sorted((path.name for path in draft.iterdir()), key=lambda name: (name != "pc_scores.tsv", name))
    return _finished(folder, names)


def _finished(folder: Path, names: list[str]) -> list[Path]:
    """The paths written. Another run's loadings or report would pass for these scores' own, so they are named."""
    if left := [name for name in _NOT_ALWAYS if name not in names and (folder / name).exists()]:
        message = f"{folder} also holds {listing(left)} from an earlier run, which may not match these results."
        warnings.warn(message, StudyWarning, stacklevel=4)
    return [folder / name for name in names]


def _write_results(
    draft: Path, adata: AnnData, tables: dict[str, pd.DataFrame], association: pd.DataFrame | None, *, with_matrix: bool
) -> None:
    for name, table in tables.items():
        io.write_table(table, draft / name)
    if association is not None:
        io.write_table(association, draft / "pc_association.tsv", index=False)
    if with_matrix:
        io.write_h5ad(adata, draft / "results.h5ad")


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
