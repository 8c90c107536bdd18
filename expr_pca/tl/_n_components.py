"""How many components matter."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core import blocks
from expr_pca.core.svd.noise import noise_floor, permuted_floor
from expr_pca.core.svd.result import DEFAULT_SHARE, component_names
from expr_pca.core.svd.solvers import GRAM_LIMIT
from expr_pca.core.svd.survey import survey
from expr_pca.core.types import Matrix
from expr_pca.display import Shown
from expr_pca.messages import InputError, counted
from expr_pca.study.matrix import in_memory, matrix
from expr_pca.study.options import fraction, whole_number
from expr_pca.study.pca import StudyPca, current_pca, whole_spectrum

#: Up to this many cells, permutations are quick and the formula is at its most cautious.
_SMALL = 200_000
_PERMUTATIONS = 39


@dataclass(frozen=True, eq=False, repr=False)
class ComponentCount(Shown):
    """The number of components by the cumulative-variance rule and by parallel analysis."""

    share: float
    #: The fewest components that hold `share` of the variance; None if that takes more than `n_seen`.
    by_variance: int | None
    #: The components above the noise floor.
    by_parallel_analysis: int
    #: Whether all `n_seen` components are above the floor, and later ones may be too.
    at_least: bool
    n_seen: int
    #: The variance that the first component of unrelated genes stays under in 95% of studies, and its share.
    noise_floor: float
    noise_ratio: float
    #: "permutation" or "analytic".
    method: str
    #: For each component seen: `variance_ratio`, `cumulative_ratio`, `above_noise`.
    table: pd.DataFrame

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        reaching = counted(self.by_variance, "component") if self.by_variance else f"over {self.n_seen} components"
        above = f"{'at least ' if self.at_least else ''}{self.by_parallel_analysis} above the noise floor"
        return [f"{self.share:.0%} of the variance takes {reaching}; {above}"], self.table.head(10)


def n_components(
    adata: AnnData,
    share: float = DEFAULT_SHARE,
    *,
    n_permutations: int | None = None,
    layer: str | None = None,
    seed: int = 0,
) -> ComponentCount:
    """Count the components that reach a share of the variance, and those that stand above noise.

    Parallel analysis compares each component with the first component of the same genes made independent. Both
    counts may lie past the components that `tl.pca` kept. The stored PCA's scaling and choice of genes are used.

    Parameters
    ----------
    share
        The cumulative share of variance to reach.
    n_permutations
        How often to shuffle every gene (19 or more), or 0 to get the noise floor from the genes' variances by
        random matrix theory. By default, 39 for a matrix of up to 200,000 values and 0 for a larger one.
    layer
        Use this layer in place of ``X``.
    seed
        For the permutations.
    """
    x, share, seed = matrix(adata, layer), fraction("share", share), whole_number("seed", seed, 0)
    if n_permutations is None:
        n_permutations = _PERMUTATIONS if adata.n_obs * adata.n_vars <= _SMALL else 0
    elif n_permutations != 0:
        n_permutations = whole_number("n_permutations", n_permutations, 19, 100_000, "or 0 for none")
        if min(in_memory(x, "Parallel analysis by permutation").shape) > GRAM_LIMIT:
            raise InputError(f"Permutations take at most {GRAM_LIMIT:,} samples. Give n_permutations=0.")
    pca = current_pca(adata, layer)
    pca = replace(pca, spectrum=whole_spectrum(adata, pca))
    floor = _floor(x, pca, n_permutations, seed)
    above, ratio = pca.spectrum > floor * (1 + 1e-9), pca.spectrum / pca.total_variance
    table = pd.DataFrame(
        {"variance_ratio": ratio, "cumulative_ratio": ratio.cumsum(), "above_noise": above},
        index=pd.Index(component_names(len(ratio)), name="pc"),
    )
    return ComponentCount(
        share=share,
        by_variance=pca.n_reaching(share),
        by_parallel_analysis=int(above.sum()),
        at_least=bool(above.all() and 1 - ratio.sum() > floor / pca.total_variance),
        n_seen=len(ratio),
        noise_floor=floor,
        noise_ratio=floor / pca.total_variance,
        method="permutation" if n_permutations else "analytic",
        table=table,
    )


def _floor(x: Matrix, pca: StudyPca, n_permutations: int, seed: int) -> float:
    if n_permutations:
        values = blocks.dense(blocks.transform(pca.standardise, x))
        return permuted_floor(values if pca.used.all() else values[:, pca.used], n_permutations, seed)
    genes = survey(x).take(pca.used)
    return noise_floor(genes.squares / (genes.count - 1) / np.square(pca.scale[pca.used]), x.shape[0] - 1)
