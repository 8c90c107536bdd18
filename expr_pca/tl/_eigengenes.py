"""The components as eigengenes (Alter, Brown and Botstein 2000)."""

from anndata import AnnData

from expr_pca.checks.eigengenes import Eigengenes, run
from expr_pca.study.unpacked import Study


def eigengenes(adata: AnnData, *, layer: str | None = None) -> Eigengenes:
    """Fractions of eigenexpression, the data's Shannon entropy, and each component's departure from normality.

    A large kurtosis, or one sample with a large share, means that the component describes a few samples and not
    the study. The genes are centred, so the steady state is not among the eigengenes. `get.ranked_genes` orders the
    genes by a component. It uses the stored PCA if that is of the same matrix, and writes nothing.
    """
    return run(Study(adata, layer=layer))
