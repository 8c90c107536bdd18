"""`ep.qc` and its result."""

import html
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from expr_pca import report
from expr_pca.outputs.files import write_qc
from expr_pca.outputs.summary import summarise
from expr_pca.outputs.text import describe
from expr_pca.study.columns import Columns
from expr_pca.workflow.analysis import Analysis
from expr_pca.workflow.load import Source
from expr_pca.workflow.qc import analyse
from expr_pca.workflow.roles import Roles


class QcResult(Analysis):
    """What `ep.qc` found. A prompt shows its findings, and a notebook its report."""

    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return summarise(self)

    def write(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the report, summary.json, the tables and results.h5ad, all or none. Returns their paths."""
        return write_qc(self, Path(folder).expanduser())

    def __repr__(self) -> str:
        return describe(self)

    def _repr_html_(self) -> str:
        page = html.escape(report.render(self))
        style = "width:100%;height:46em;border:0"
        return f'<div><iframe srcdoc="{page}" sandbox="allow-scripts" style="{style}"></iframe></div>'


def qc(
    source: Any,
    samples: Any = None,
    *,
    phenotype: Columns = None,
    batch: Columns = None,
    covariates: Columns = None,
    block: str | None = None,
    genes: str = "auto",
    values: str = "auto",
    exclude: str | Sequence[str] | None = None,
    reference: Mapping[str, str] | None = None,
    n_comps: int | None = None,
    scale: bool = False,
    n_top_genes: int | None = None,
    correction: str = "linear",
    seed: int = 0,
    **options: Any,
) -> QcResult:
    """Is there a batch effect, can the study survive it, and which genes drive each component?

    Reads and normalises the data, runs PCA, tests the batches, audits the design, checks the samples and ranks the
    genes. The input is left unchanged.

    Parameters
    ----------
    source, samples, genes, exclude
        The matrix, its sample sheet, its orientation and the samples to leave out, as for `ep.read`.
    phenotype, batch, covariates
        Columns of the sheet: what the study is about, how it was processed, and other biology to allow for. Without
        `batch`, the other columns are ranked as suspects.
    block
        The column that names each sample's subject, in a paired or repeated design.
    values
        What the matrix holds, as for `pp.normalize`.
    reference
        The level to compare against, as `{column: level}`.
    n_comps, scale, n_top_genes
        As for `tl.pca`.
    correction
        The correction that the report tries and audits if there is a batch effect: "linear", "combat", "combat-seq"
        or "none". No table comes from corrected data.
    **options
        Other options of `ep.read` (such as `annotation`), and `quantile` and `missing_as_zero` of `pp.normalize`.
    """
    analysis = analyse(
        Source.of(source, samples, genes=genes, values=values, exclude=exclude, **options),
        Roles.of(phenotype, batch, covariates, block),
        reference=reference,
        pca_options={"n_comps": n_comps, "scale": scale, "n_top_genes": n_top_genes},
        correction=correction,
        seed=seed,
    )
    return QcResult(**vars(analysis))
