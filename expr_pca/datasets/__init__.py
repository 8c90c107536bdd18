"""Example data."""

from expr_pca.datasets.examples import bladder, tissues
from expr_pca.datasets.provenance import manifest

__all__ = ["bladder", "manifest", "tissues"]
