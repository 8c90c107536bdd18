"""The components as eigengenes (Alter, Brown and Botstein 2000)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.svd.shape import entropy_range, kurtosis
from expr_pca.display import Shown
from expr_pca.study.pca import current_pca, whole_spectrum


@dataclass(frozen=True, eq=False, repr=False)
class Eigengenes(Shown):
    """The patterns of expression across the samples, and how far each can be trusted."""

    #: Samples × components, each of unit length.
    patterns: pd.DataFrame
    #: For each component: `fraction` of eigenexpression, excess `kurtosis`, and `top_sample`, the sample that holds
    #: most of its variance, with that `top_sample_share`.
    table: pd.DataFrame
    #: Bounds on the entropy. They differ only if the matrix is too large for all its components to be computed.
    entropy_range: tuple[float, float]

    @property
    def entropy(self) -> float:
        """From 0 (one pattern holds everything) to 1 (all hold the same); NaN if only its bounds are known."""
        low, high = self.entropy_range
        return low if low == high else np.nan

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        entropy = " to ".join(f"{bound:.3f}" for bound in dict.fromkeys(self.entropy_range))
        return [f"Eigengenes: entropy {entropy}"], self.table.head(10)


def eigengenes(adata: AnnData, *, layer: str | None = None) -> Eigengenes:
    """Fractions of eigenexpression, the data's Shannon entropy, and each component's departure from normality.

    A large kurtosis, or one sample with a large share, means that the component describes a few samples and not
    the study. The genes are centred, so the steady state is not among the eigengenes. `get.ranked_genes` orders the
    genes by a component. It uses the stored PCA if that is of the same matrix, and writes nothing.
    """
    pca = current_pca(adata, layer)
    patterns = pca.scores / np.linalg.norm(pca.scores, axis=0)
    shares = patterns**2
    top = (shares >= shares.max(axis=0) * (1 - 1e-9)).argmax(axis=0)  # the first, among samples that tie
    table = pd.DataFrame(
        {
            "fraction": pca.ratio,
            "kurtosis": kurtosis(patterns),
            "top_sample": adata.obs_names[top],
            "top_sample_share": shares.max(axis=0),
        },
        index=pd.Index(pca.names, name="pc"),
    )
    rank = min(adata.n_obs - 1, int(pca.used.sum()))
    bounds = entropy_range(whole_spectrum(adata, pca) / pca.total_variance, rank)
    return Eigengenes(pd.DataFrame(patterns, index=adata.obs_names, columns=pca.names), table, bounds)
