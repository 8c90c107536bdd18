"""An analysis as offline HTML pages: the report, and the gene explorer."""

from expr_pca.report.explorer import render_explorer
from expr_pca.report.page import render

__all__ = ["render", "render_explorer"]
