"""The steps of a per-gene model."""

from expr_pca.models.array_weights import array_weights
from expr_pca.models.count_significant import count_significant
from expr_pca.models.ebayes import ebayes
from expr_pca.models.fit import Fit
from expr_pca.models.fitting import lm_fit
from expr_pca.models.top_table import top_table

__all__ = ["Fit", "array_weights", "count_significant", "ebayes", "lm_fit", "top_table"]
