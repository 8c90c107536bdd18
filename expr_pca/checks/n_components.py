"""How many components matter."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from expr_pca.checks.check import Check, Checks
from expr_pca.checks.findings import Finding
from expr_pca.core import blocks
from expr_pca.core.svd.noise import noise_floor, permuted_floor
from expr_pca.core.svd.result import DEFAULT_SHARE, component_names
from expr_pca.core.svd.solvers import GRAM_LIMIT
from expr_pca.core.svd.survey import survey
from expr_pca.core.types import Matrix
from expr_pca.messages import InputError, counted
from expr_pca.study.matrix import in_memory
from expr_pca.study.options import fraction, whole_number
from expr_pca.study.pca import StudyPca, whole_spectrum
from expr_pca.study.unpacked import Study

#: Up to this many cells, permutations are quick and the formula is at its most cautious.
_SMALL = 200_000
_PERMUTATIONS = 39


@dataclass(frozen=True, eq=False, repr=False)
class ComponentCount(Check):
    """The number of components by the cumulative-variance rule and by parallel analysis."""

    name: ClassVar[str] = "n_components"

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
    findings: tuple[Finding, ...] = ()

    def methods(self, study: Study) -> Iterator[str]:
        how = "by permutation" if self.method == "permutation" else "with an analytic noise floor"
        yield f"Components above the noise were counted by parallel analysis, {how}"

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        reaching = counted(self.by_variance, "component") if self.by_variance else f"over {self.n_seen} components"
        above = f"{'at least ' if self.at_least else ''}{self.by_parallel_analysis} above the noise floor"
        return [f"{self.share:.0%} of the variance takes {reaching}; {above}"], self.table.head(10)


def for_qc(study: Study, earlier: Checks) -> ComponentCount:
    return run(study)


def run(study: Study, share: float = DEFAULT_SHARE, n_permutations: int | None = None) -> ComponentCount:
    adata, x, share = study.adata, study.x, fraction("share", share)
    if n_permutations is None:
        n_permutations = _PERMUTATIONS if adata.n_obs * adata.n_vars <= _SMALL else 0
    elif n_permutations != 0:
        n_permutations = whole_number("n_permutations", n_permutations, 19, 100_000, "or 0 for none")
        if min(in_memory(x, "Parallel analysis by permutation").shape) > GRAM_LIMIT:
            raise InputError(f"Permutations take at most {GRAM_LIMIT:,} samples. Give n_permutations=0.")
    pca = study.pca()
    pca = replace(pca, spectrum=whole_spectrum(adata, pca))
    floor = _floor(x, pca, n_permutations, study.seed)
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
