"""Principal components of a dense, sparse or Dask matrix, and how many of them matter."""

from expr_pca.core.svd.decompose import centred_gram, decompose
from expr_pca.core.svd.result import Pca

__all__ = ["Pca", "centred_gram", "decompose"]
