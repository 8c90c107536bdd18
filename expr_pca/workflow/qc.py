"""`ep.qc` and its result."""

import html
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

from expr_pca import report
from expr_pca.checks.analysis import Analysis
from expr_pca.study.columns import Columns
from expr_pca.study.options import flag, one_of
from expr_pca.study.roles import Roles
from expr_pca.workflow.analyse import analyse
from expr_pca.workflow.asked import checked_contrasts
from expr_pca.workflow.config import anchored
from expr_pca.workflow.correct import METHODS
from expr_pca.workflow.files import write_qc
from expr_pca.workflow.options import ComponentNumber, Contrast, Correlation, InputOptions, PcaOptions, QcOptions
from expr_pca.workflow.pathways import read_sets, with_pathways
from expr_pca.workflow.source import Source
from expr_pca.workflow.summary import summarise
from expr_pca.workflow.text import describe


@dataclass(frozen=True, eq=False, repr=False)
class QcResult(Analysis):
    """What `ep.qc` found. A prompt shows its findings, and a notebook its report."""

    #: What `ep.qc` was given, for study.toml.
    arguments: dict[str, Any] = field(kw_only=True)

    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return summarise(self)

    def write(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the report, the tables and the other files, all or none. Returns their paths."""
        return write_qc(self, self.arguments, Path(folder).expanduser())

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
    design: str | None = None,
    contrasts: Contrast | Sequence[Contrast] = (),
    interaction: bool = False,
    correlation: Correlation = None,
    gene_sets: Any = (),
    sum_replicates: str | None = None,
    reference: Mapping[str, str] | None = None,
    n_comps: ComponentNumber = None,
    scale: bool = False,
    n_top_genes: int | None = None,
    correction: str = "linear",
    seed: int = 0,
    **inputs: Unpack[InputOptions],
) -> QcResult:
    """Is there a batch effect, can the study survive it, and which genes drive each component?

    Reads and normalises the data, runs PCA, tests the batches, audits the design, checks the samples and ranks the
    genes. The input is left unchanged.

    Parameters
    ----------
    source, samples
        The matrix and its sample sheet, as for `ep.read`.
    phenotype, batch, covariates
        Columns of the sheet: what the study is about, how it was processed, and other biology to allow for. Without
        `batch`, the other columns are ranked as suspects.
    block
        The column that names each sample's subject, in a paired or repeated design.
    design
        The model of the genes, as a formula, fitted as it is. Without it, `qc` chooses the model and says why.
    contrasts
        Comparisons to make, each `(column, level, baseline)` or an expression such as `"groupB - groupC"`. Without
        any, each level of a phenotype is compared with the reference.
    interaction
        Also test the interaction of the two phenotypes.
    correlation
        As for `tl.lm_fit`.
    gene_sets
        GMT files, "hallmark" or "none", to test in each comparison. By default Hallmark, for human and mouse.
    sum_replicates
        The column that names each sample's library, whose lanes are then summed. By default they are recognised.
    reference
        The level to compare against, as `{column: level}`.
    n_comps, scale, n_top_genes
        As for `tl.pca`.
    correction
        The correction that the report tries and audits if there is a batch effect: "linear", "combat", "combat-seq"
        or "none". No table comes from corrected data.
    **inputs
        Options of `ep.read`, such as `exclude` and `annotation`, and of `pp.normalize`, such as `values`.
        `types={column: "factor" or "numeric"}` says what a column of numbers is.
    """
    contrasts = checked_contrasts(contrasts)
    arguments = dict(locals())
    options = QcOptions(
        roles=Roles.of(phenotype, batch, covariates, block),
        design=design,
        contrasts=contrasts,
        interaction=flag("interaction", interaction),
        correlation=correlation,
        gene_sets=read_sets(gene_sets),
        sum_replicates=sum_replicates,
        reference=reference or {},
        pca=PcaOptions(n_comps, scale, n_top_genes),
        correction=one_of("correction", correction, [*METHODS, "none"]),
        seed=seed,
    )
    analysis = analyse(Source(source, samples, inputs), options)
    analysis = replace(analysis, top=with_pathways(analysis, options.gene_sets))
    return QcResult(**vars(analysis), arguments=anchored(arguments.pop("inputs") | arguments))
