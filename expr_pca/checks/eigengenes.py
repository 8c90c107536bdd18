"""The components as eigengenes (Alter, Brown and Botstein 2000)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from expr_pca.checks.check import Check, Checks
from expr_pca.checks.findings import Finding
from expr_pca.core.svd.shape import entropy_range, kurtosis
from expr_pca.study.pca import whole_spectrum
from expr_pca.study.unpacked import Study


@dataclass(frozen=True, eq=False, repr=False)
class Eigengenes(Check):
    """The patterns of expression across the samples, and how far each can be trusted."""

    name: ClassVar[str] = "eigengenes"

    #: Samples × components, each of unit length.
    patterns: pd.DataFrame
    #: For each component: `fraction` of eigenexpression, excess `kurtosis`, and `top_sample`, the sample that holds
    #: most of its variance, with that `top_sample_share`.
    table: pd.DataFrame
    #: Bounds on the entropy. They differ only if the matrix is too large for all its components to be computed.
    entropy_range: tuple[float, float]
    findings: tuple[Finding, ...] = ()

    @property
    def entropy(self) -> float:
        """From 0 (one pattern holds everything) to 1 (all hold the same); NaN if only its bounds are known."""
        low, high = self.entropy_range
        return low if low == high else np.nan

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        entropy = " to ".join(f"{bound:.3f}" for bound in dict.fromkeys(self.entropy_range))
        return [f"Eigengenes: entropy {entropy}"], self.table.head(10)


def for_qc(study: Study, earlier: Checks) -> Eigengenes:
    return run(study)


def run(study: Study) -> Eigengenes:
    adata, pca = study.adata, study.pca()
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
