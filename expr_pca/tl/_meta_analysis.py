"""Meta-analysis over studies."""

from expr_pca.models.meta_analysis import meta_analysis

__all__ = ["meta_analysis"]
