"""PCA, batch-effect QC and limma-style top genes for microarray and bulk RNA-seq studies."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use: start-up is most of a small run.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
