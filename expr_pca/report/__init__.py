"""An analysis as one offline HTML page."""

from expr_pca.report.page import render

__all__ = ["render"]
