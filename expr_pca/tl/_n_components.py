"""How many components matter."""

from anndata import AnnData

from expr_pca.checks.n_components import ComponentCount, run
from expr_pca.core.svd.result import DEFAULT_SHARE
from expr_pca.study.unpacked import Study


def n_components(
    adata: AnnData,
    share: float = DEFAULT_SHARE,
    *,
    n_permutations: int | None = None,
    layer: str | None = None,
    seed: int = 0,
) -> ComponentCount:
    """Count the components that reach a share of the variance, and those that stand above noise.

    Parallel analysis compares each component with the first component of the same genes made independent. Both
    counts may lie past the components that `tl.pca` kept. The stored PCA's scaling and choice of genes are used.

    Parameters
    ----------
    share
        The cumulative share of variance to reach.
    n_permutations
        How often to shuffle every gene (19 or more), or 0 to get the noise floor from the genes' variances by
        random matrix theory. By default, 39 for a matrix of up to 200,000 values and 0 for a larger one.
    layer
        Use this layer in place of ``X``.
    seed
        For the permutations.
    """
    return run(Study.of(adata, layer=layer, seed=seed), share, n_permutations)
