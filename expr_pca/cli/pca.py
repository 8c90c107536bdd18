"""`expr-pca pca`."""

from typing import TYPE_CHECKING

from expr_pca.cli import options
from expr_pca.cli.terminal import tell, tell_written

if TYPE_CHECKING:
    from expr_pca.workflow.load import Source


@options.reads_matrix
def pca(
    source: Source,
    output: options.Folder,
    n_comps: options.Components = None,
    scale: options.Scale = False,
    n_top_genes: options.TopVariable = None,
) -> None:
    """Principal components of the samples.

    Writes the scores, the variances, both kinds of loadings, each component's association with the sheet's columns,
    and results.h5ad (unless the matrix is read a block at a time).

    \b
      expr-pca pca matrix.tsv --samples samples.csv -o pca
    """
    from expr_pca import tl
    from expr_pca.outputs.files import write_pca
    from expr_pca.outputs.text import describe_pca
    from expr_pca.study.sharing import sharing

    source.check_outputs(output / "pc_scores.tsv", output / "results.h5ad")
    adata = source.normalize(source.read())
    with sharing(adata):
        tl.pca(adata, **options.pca_options(n_comps, scale, n_top_genes))
        association = tl.pc_association(adata) if len(adata.obs.columns) else None
        written = write_pca(adata, association, output)
    tell("\n" + describe_pca(adata))
    tell_written(written)
