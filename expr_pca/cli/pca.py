"""`expr-pca pca`."""

from typing import TYPE_CHECKING

import expr_pca as ep
from expr_pca.cli import options
from expr_pca.cli.terminal import tell, tell_written

if TYPE_CHECKING:
    from expr_pca.workflow.source import Source


@options.reads_matrix
def pca(
    source: Source,
    output: options.Folder,
    n_comps: options.Components = None,
    scale: options.Scale = None,
    n_top_genes: options.TopVariable = None,
) -> None:
    """Principal components of the samples.

    Writes the scores, the variances, both kinds of loadings, each component's association with the sheet's columns,
    and results.h5ad (unless the matrix is read a block at a time).

    \b
      expr-pca pca matrix.tsv --samples samples.csv -o pca
    """
    source.check_outputs(output / "pc_scores.tsv", output / "results.h5ad")
    result = ep.pca(
        source.matrix,
        source.samples,
        n_comps=options.component_number(n_comps),
        scale=bool(scale),
        n_top_genes=n_top_genes,
        **source.options,
    )
    written = result.write(output)
    tell(f"\n{result!r}")
    tell_written(written)
