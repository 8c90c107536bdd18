"""`expr-pca correct`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

import expr_pca as ep
from expr_pca.cli import options
from expr_pca.cli.terminal import tell, tell_written
from expr_pca.messages import counted

if TYPE_CHECKING:
    from expr_pca.workflow.source import Source


@options.reads_matrix
def correct(
    source: Source,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The matrix to write: .tsv, .csv, .xlsx, .h5ad or .zarr.")
    ],
    batch: Annotated[list[str], Option(metavar="COL", help="The batch column to remove. Repeatable for linear.")],
    keep: Annotated[
        list[str], Option(metavar="COL", help="The biology to protect. Repeatable. Give `none` to protect nothing.")
    ],
    method: Annotated[
        Literal["linear", "combat", "combat-seq"],
        Option(help="linear (removeBatchEffect) and combat write log2 values; combat-seq takes and writes counts."),
    ] = "linear",
    covariate: Annotated[
        list[str] | None, Option(metavar="COL", help="linear: a quantity to remove too, such as RIN. Repeatable.")
    ] = None,
    reference: Annotated[
        list[str] | None,
        Option(metavar="COL=LEVEL", help="combat: the batch to leave as it is and move the others to."),
    ] = None,
    mean_only: Annotated[bool, Option("--mean-only", help="combat: adjust means, not variances.")] = False,
    seed: options.Seed = 0,
) -> None:
    """Remove batch effects from a matrix, for plots.

    The result is audited. To test genes, do not use the corrected matrix: put batch in the design of `top`.

    \b
      expr-pca correct matrix.tsv --samples samples.csv --batch lane --keep condition -o corrected.tsv
    """
    from expr_pca import io
    from expr_pca.io.sidecar import sidecar
    from expr_pca.workflow.correct import LAYER
    from expr_pca.workflow.text import describe_findings

    io.check_format(output, matrix=True)
    source.check_outputs(output)
    result = ep.correct(
        source.matrix,
        source.samples,
        batch=batch,
        keep=[name for name in keep if name.casefold() != "none"],
        method=method,
        covariates=covariate,
        reference=options.references(reference),
        mean_only=mean_only,
        seed=seed,
        **source.options,
    )
    adata, audit = result.adata, result.audit
    io.write_matrix(adata, output, layer=LAYER)
    tell("\n" + describe_findings(audit.findings))
    tell_written([output])
    scale = "counts" if method == "combat-seq" else "log-scale values"
    tell(f"It holds {scale} for {counted(adata.n_vars, 'gene')}.")
    if output.suffix.lower() not in (".h5ad", ".zarr"):
        tell(f"Keep {sidecar(output).name} beside it: that marks the values as corrected.")
