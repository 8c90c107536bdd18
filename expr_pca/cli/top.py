"""`expr-pca top`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import expr_pca as ep
from expr_pca.cli import options
from expr_pca.cli.terminal import tell, tell_written
from expr_pca.messages import InputError

if TYPE_CHECKING:
    from expr_pca.workflow.source import Source


@options.reads_matrix
def top(
    source: Source,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The table to write: .tsv, .csv or .xlsx.")],
    design: Annotated[
        str,
        Option(metavar="FORMULA", help=f"The model, as in R and in quotes. {options.DESIGN_TERMS} PC1 is a component."),
    ] = "~ PC1",
    coef: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="The coefficient or term to test, if the design has several. Repeat for an F test."
        ),
    ] = None,
    contrast: options.Contrasts = None,
    expression: options.Expressions = None,
    block: options.Block = None,
    correlation: options.Correlation = None,
    reference: options.Reference = None,
    lfc: Annotated[float, Option(metavar="X", help="Test for a logFC beyond X (limma's treat).")] = 0,
    confint: Annotated[bool, Option("--confint", help="Add 95% confidence intervals.")] = False,
    n: Annotated[int | None, Option("-n", min=0, metavar="N", help="Write only the first N genes.")] = None,
    voom: Annotated[bool, Option(help="Fit counts with voom's weights, or else their log-CPM as it is.")] = True,
    plain_voom: Annotated[bool, Option("--plain-voom", help="Use voom as it is, without allowing for zeros.")] = False,
    sample_weights: Annotated[
        bool, Option("--sample-weights", help="Estimate and use sample quality weights.")
    ] = False,
    trend: Annotated[bool, Option("--trend", help="Let the prior variance depend on average expression.")] = False,
    robust: Annotated[bool, Option("--robust", help="Keep genes of outlying variance from setting the prior.")] = False,
    allow_corrected: Annotated[
        bool, Option("--allow-corrected", help="Test batch-corrected values, though their p-values are too small.")
    ] = False,
    n_comps: options.Components = None,
    scale: options.Scale = None,
    n_top_genes: options.TopVariable = None,
) -> None:
    """Rank the genes against a component or a design, as limma does.

    Several comparisons get a sheet each in an .xlsx, or else a file each beside FILE, which holds their overview.

    \b
      expr-pca top matrix.tsv -o pc1.tsv
      expr-pca top counts.tsv --samples samples.csv --design "~ group + lane" --contrast group KO WT -o ko.xlsx
    """
    from expr_pca import io

    if plain_voom and not voom:
        raise InputError("Give --plain-voom or --no-voom, not both.")
    weights = "voom" if plain_voom else "auto"
    io.check_format(output)
    source.check_outputs(output)
    result = ep.top(
        source.matrix,
        source.samples,
        design=design,
        coef=coef[0] if coef and len(coef) == 1 else coef or None,
        contrasts=[*(contrast or ()), *(expression or ())],
        block=block,
        correlation=options.correlation(correlation),
        reference=options.references(reference),
        lfc=lfc,
        confint=confint,
        weights=weights if voom else None,
        sample_weights=sample_weights,
        trend=trend,
        robust=robust,
        allow_corrected=allow_corrected,
        n_comps=options.component_number(n_comps),
        scale=bool(scale),
        n_top_genes=n_top_genes,
        **source.options,
    )
    written = result.write(output, n)
    tell(f"\n{result!r}")
    tell_written(written)
