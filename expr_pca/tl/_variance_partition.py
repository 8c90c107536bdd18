"""Each gene's variance, by the terms of a formula."""

from expr_pca.models.partition import variance_partition

__all__ = ["variance_partition"]
