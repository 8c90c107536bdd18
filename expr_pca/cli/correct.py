"""`expr-pca correct`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

import expr_pca as ep
from expr_pca.cli import options
from expr_pca.cli.terminal import tell, tell_written
from expr_pca.messages import InputError, counted

if TYPE_CHECKING:
    import pandas as pd

    from expr_pca.workflow.source import Source


@options.reads_matrix
def correct(
    source: Source,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The matrix to write: .tsv, .csv, .xlsx, .h5ad or .zarr.")
    ],
    keep: Annotated[
        list[str], Option(metavar="COL", help="The biology to protect. Repeatable. Give `none` to protect nothing.")
    ],
    batch: Annotated[
        list[str] | None, Option(metavar="COL", help="The batch column to remove. Repeatable for linear and ruv.")
    ] = None,
    method: Annotated[
        Literal["linear", "combat", "combat-seq", "ruv", "best"],
        Option(
            help="linear is removeBatchEffect. combat-seq takes and writes counts, and the others write log values. "
            "best tries each that applies, and ranks them on held-out samples."
        ),
    ] = "linear",
    covariate: Annotated[
        list[str] | None, Option(metavar="COL", help="A further column to protect, as in qc. Repeatable.")
    ] = None,
    remove: Annotated[
        list[str] | None, Option(metavar="COL", help="linear: a quantity to remove too, such as RIN. Repeatable.")
    ] = None,
    allow_loss: Annotated[
        list[str] | None, Option(metavar="COL", help="A column that may be removed along with the batch. Repeatable.")
    ] = None,
    reference: Annotated[
        list[str] | None,
        Option(metavar="COL=LEVEL", help="combat: the batch to leave as it is and move the others to."),
    ] = None,
    mean_only: Annotated[bool, Option("--mean-only", help="combat: adjust means, not variances.")] = False,
    controls: Annotated[
        str | None,
        Option(metavar="FILE|COL", help="ruv: a file of control genes, one a line, or a True/False annotation column."),
    ] = None,
    replicates: Annotated[
        str | None, Option(metavar="COL", help="ruv: the column that samples of one specimen share.")
    ] = None,
    k: Annotated[
        int | None, Option("--k", "-k", metavar="N", help="ruv: how many factors. By default, the batches less one.")
    ] = None,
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
    listed = Path(controls) if controls and Path(controls).is_file() else None
    if listed:
        io.check_outputs([output], inputs=[listed])
    result = ep.correct(
        source.matrix,
        source.samples,
        batch=batch,
        keep=[name for name in keep if name.casefold() != "none"],
        method=method,
        covariates=covariate,
        remove=remove,
        allow_loss=allow_loss,
        reference=options.references(reference),
        mean_only=mean_only,
        k=k,
        controls=_genes_in(listed) if listed else controls,
        replicates=replicates,
        seed=seed,
        **source.options,
    )
    adata, audit = result.adata, result.audit
    io.write_matrix(adata, output, layer=LAYER)
    if result.ranking is not None:
        tell(f"\nOn held-out samples, the best first:\n{_ranking_text(result.ranking)}")
        tell(f"Chosen: {audit.description}.")
    tell("\n" + describe_findings(audit.findings))
    tell_written([output])
    scale = "counts" if method == "combat-seq" else "log-scale values"
    tell(f"It holds {scale} for {counted(adata.n_vars, 'gene')}.")
    if output.suffix.lower() not in (".h5ad", ".zarr"):
        tell(f"Keep {sidecar(output).name} beside it: that marks the values as corrected.")


def _genes_in(path: Path) -> list[str]:
    """The first field of each line."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not a text file of gene ids, one a line.") from None
    return [re.split(r"[\t,;]", line)[0].strip().strip('"') for line in lines if line.strip()]


def _ranking_text(ranking: pd.DataFrame) -> str:
    headings = {"batch_left": "batch left", "biology_kept": "biology kept", "invented": "effect invented"}
    shown = ranking[list(headings)].rename(columns=headings).rename_axis(None)
    return shown.to_string(float_format=lambda share: f"{share:z.1%}", na_rep="unknown")
