"""`expr-pca qc` and `expr-pca demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

import expr_pca as ep
from expr_pca.checks.findings import SEVERITIES
from expr_pca.cli import options
from expr_pca.cli.terminal import FINDING, tell, tell_written
from expr_pca.messages import InputError

if TYPE_CHECKING:
    from expr_pca.workflow.qc import QcResult
    from expr_pca.workflow.source import Source


def demo(output: options.Folder = Path("expr-pca-demo")) -> None:
    """Run `qc` on an example: 57 bladder arrays in 5 batches."""
    _hand_over(ep.qc(ep.datasets.bladder(), phenotype="cancer", batch="batch"), output)


@options.reads_matrix
def qc(
    source: Source,
    output: options.OptionalFolder = None,
    config: Annotated[
        Path | None,
        Option(metavar="FILE", help="Repeat the run of a study.toml, by default into its folder. Options override it."),
    ] = None,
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
    design: Annotated[
        str | None,
        Option(
            metavar="FORMULA", help=f"The model of the genes, as in R. Without it, qc chooses. {options.DESIGN_TERMS}"
        ),
    ] = None,
    contrast: options.Contrasts = None,
    expression: options.Expressions = None,
    interaction: Annotated[bool | None, Option(help="Also test the interaction of two phenotypes.")] = None,
    correlation: options.Correlation = None,
    gene_sets: Annotated[
        list[str] | None,
        Option(metavar="NAME|GMT", help="Gene sets to test: a GMT file, hallmark (the default) or none. Repeatable."),
    ] = None,
    sum_replicates: Annotated[
        str | None, Option(metavar="COL", help="Sum the lanes of each library that this column names.")
    ] = None,
    reference: options.Reference = None,
    fail_on: Annotated[
        Literal["note", "warning", "critical"] | None, Option(help="Exit with 3 if a finding is at least this severe.")
    ] = None,
    correction: Annotated[
        Literal["linear", "combat", "combat-seq", "none"] | None,
        Option(help="The correction that the report tries and audits, if there is a batch effect. By default linear."),
    ] = None,
    n_comps: options.Components = None,
    scale: options.Scale = None,
    n_top_genes: options.TopVariable = None,
    seed: options.OptionalSeed = None,
) -> None:
    """Is there a batch effect, and can the study survive it?

    Tests the batches, audits the design, checks the samples and ranks the genes. Writes report.html, genes.xlsx,
    study.toml and more.

    \b
      expr-pca qc counts.tsv --samples samples.csv --phenotype condition --batch lane -o qc
    """
    stored = ep.read_config(config) if config else {}
    arguments = stored | options.stated(
        source=source.matrix,
        samples=source.samples,
        phenotype=phenotype,
        batch=batch,
        covariates=covariate,
        block=block,
        design=design,
        contrasts=[*(contrast or ()), *(expression or ())],
        interaction=interaction,
        correlation=options.correlation(correlation),
        gene_sets=gene_sets,
        sum_replicates=sum_replicates,
        reference=stored.get("reference", {}) | options.references(reference),
        n_comps=options.component_number(n_comps),
        scale=scale,
        n_top_genes=n_top_genes,
        correction=correction,
        seed=seed,
        **source.options,
    )
    if "source" not in arguments:
        raise InputError("Name the MATRIX to read, or a study.toml that names one (--config).")
    output = output or (config.parent if config else None)
    if output is None:
        raise InputError("Name the folder to write to (--output / -o).")
    source.check_outputs(output / "report.html", output / "results.h5ad")
    result = ep.qc(**arguments)
    _hand_over(result, output)
    if fail_on and SEVERITIES.index(result.severity) >= SEVERITIES.index(fail_on):
        raise Exit(FINDING)


def _hand_over(result: QcResult, folder: Path) -> None:
    written = result.write(folder)
    tell(f"\n{result!r}")
    tell_written(written)
