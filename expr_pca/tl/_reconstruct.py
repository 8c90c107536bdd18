"""Rebuild the data from its leading components."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.svd import project as core
from expr_pca.core.types import Matrix
from expr_pca.display import Shown
from expr_pca.messages import counted
from expr_pca.study.matrix import matrix
from expr_pca.study.options import whole_number
from expr_pca.study.pca import current_pca


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction(Shown):
    """The data as its leading components give it back."""

    #: Samples × genes, in the data's own units; lazy if the data is.
    values: Matrix
    n_comps: int
    #: The root mean square difference from the known values, overall and for each sample.
    rmse: float
    sample_rmse: pd.Series
    #: The share of the PCA's variance that the components hold.
    variance_kept: float
    #: The numbers in the matrix, over those in the scores, loadings and means.
    compression: float

    @property
    def relative_error(self) -> float:
        """‖X − X̂‖ / ‖X‖ for the centred (and perhaps scaled) matrix that was decomposed."""
        return float(np.sqrt(max(1 - self.variance_kept, 0)))

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        title = (
            f"Reconstruction from {counted(self.n_comps, 'component')}: {self.variance_kept:.1%} of the variance, "
            f"RMSE {self.rmse:.3g}, {self.compression:.1f}× smaller"
        )
        return [title, "The samples that fit worst:"], self.sample_rmse.nlargest(5).to_frame()


def reconstruct(adata: AnnData, n_comps: int, *, layer: str | None = None) -> Reconstruction:
    """The rank-`n_comps` approximation of the data, for denoising or compression, with its error.

    It uses the stored PCA if that is of the same matrix, and computes one otherwise. Missing values are filled in,
    and genes outside the PCA become their mean. Nothing is written; to keep the result,
    ``adata.layers["denoised"] = result.values``. It is for looking at: it has no noise, so gene models refuse it.
    """
    x = matrix(adata, layer)
    n, n_genes = x.shape
    n_comps = whole_number("n_comps", n_comps, 1, max(min(n - 1, n_genes), 1), "all that the data has")
    pca = current_pca(adata, layer, n_comps, spare=False)
    k = min(n_comps, pca.n_comps)
    values, squares, known = core.reconstruct(pca, x, k)
    return Reconstruction(
        values=values,
        n_comps=k,
        rmse=float(np.sqrt(squares.sum() / known.sum())),
        sample_rmse=pd.Series(np.sqrt(squares / known), index=adata.obs_names, name="rmse"),
        variance_kept=float(pca.ratio[:k].sum()),
        compression=n * n_genes / (k * (n + n_genes) + n_genes),
    )
