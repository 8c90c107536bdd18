"""From counts and unlogged values to comparable log-scale values."""

from expr_pca.core.normalize.counts import expressed, log_cpm, sample_totals
from expr_pca.core.normalize.quantile import quantile_normalize
from expr_pca.core.normalize.tmm import tmm

__all__ = ["expressed", "log_cpm", "quantile_normalize", "sample_totals", "tmm"]
