"""`expr-pca qc` and `expr-pca demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

import expr_pca as ep
from expr_pca.checks.findings import SEVERITIES
from expr_pca.cli import options
from expr_pca.cli.terminal import FINDING, tell, tell_written

if TYPE_CHECKING:
    from expr_pca.workflow.qc import QcResult
    from expr_pca.workflow.source import Source


def demo(output: options.Folder = Path("expr-pca-demo")) -> None:
    """Run `qc` on an example: 57 bladder arrays in 5 batches."""
    _hand_over(ep.qc(ep.datasets.bladder(), phenotype="cancer", batch="batch"), output)


@options.reads_matrix
def qc(
    source: Source,
    output: options.Folder,
    phenotype: Annotated[list[str] | None, Option(metavar="COL", help="What the study is about. Repeatable.")] = None,
    batch: Annotated[
        list[str] | None,
        Option(
            metavar="COL", help="How samples were processed. Repeatable. Without it, columns are ranked as suspects."
        ),
    ] = None,
    covariate: Annotated[
        list[str] | None, Option(metavar="COL", help="Other biology to allow for, such as sex or age. Repeatable.")
    ] = None,
    block: options.Block = None,
    reference: options.Reference = None,
    fail_on: Annotated[
        Literal["note", "warning", "critical"] | None, Option(help="Exit with 3 if a finding is at least this severe.")
    ] = None,
    correction: Annotated[
        Literal["linear", "combat", "combat-seq", "none"],
        Option(help="The correction that the report tries and audits, if there is a batch effect."),
    ] = "linear",
    n_comps: options.Components = None,
    scale: options.Scale = False,
    n_top_genes: options.TopVariable = None,
    seed: options.Seed = 0,
) -> None:
    """Is there a batch effect, and can the study survive it?

    Tests the batches, audits the design, checks the samples and ranks the genes. Writes report.html, summary.json,
    tables and results.h5ad.

    \b
      expr-pca qc counts.tsv --samples samples.csv --phenotype condition --batch lane -o qc
    """
    source.check_outputs(output / "report.html", output / "results.h5ad")
    result = ep.qc(
        source.matrix,
        source.samples,
        phenotype=phenotype,
        batch=batch,
        covariates=covariate,
        block=block,
        reference=options.references(reference),
        n_comps=options.component_number(n_comps),
        scale=scale,
        n_top_genes=n_top_genes,
        correction=correction,
        seed=seed,
        **source.options,
    )
    _hand_over(result, output)
    if fail_on and SEVERITIES.index(result.severity) >= SEVERITIES.index(fail_on):
        raise Exit(FINDING)


def _hand_over(result: QcResult, folder: Path) -> None:
    written = result.write(folder)
    tell(f"\n{result!r}")
    tell_written(written)
