"""Everything that the QC workflow found."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.findings import Finding, Severity, worst
from expr_pca.study import slots
from expr_pca.workflow.roles import Roles
from expr_pca.workflow.top import TopGenes

if TYPE_CHECKING:  # `top` and `pca` load this module, and have no use for these steps
    from expr_pca.tl._audit_correction import CorrectionAudit
    from expr_pca.tl._audit_design import DesignAudit
    from expr_pca.tl._batch_test import BatchTest
    from expr_pca.tl._check_samples import SampleCheck
    from expr_pca.tl._cluster import Clusters
    from expr_pca.tl._eigengenes import Eigengenes
    from expr_pca.tl._hidden_factors import HiddenFactors
    from expr_pca.tl._n_components import ComponentCount
    from expr_pca.tl._rank_suspects import Suspects
    from expr_pca.tl._variance_shares import VarianceShares


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """The results of every step. A step that did not apply, or could not run, is None or empty."""

    #: The normalised data, with its PCA.
    adata: AnnData
    roles: Roles
    seed: int
    #: The answer in one line, and how serious it is.
    verdict: Finding
    #: The worst first.
    findings: tuple[Finding, ...]
    association: pd.DataFrame
    batches: dict[str, BatchTest]
    design: DesignAudit | None
    shares: VarianceShares | None
    suspects: Suspects | None
    samples: SampleCheck | None
    hidden: HiddenFactors | None
    components: ComponentCount | None
    eigengenes: Eigengenes | None
    clusters: Clusters | None
    #: What a linear correction would do, where there is a batch effect that can be corrected.
    correction: CorrectionAudit | None
    top_pc1: TopGenes | None
    #: By phenotype column.
    top: dict[str, TopGenes]
    #: Each step that could not run, with the reason.
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def severity(self) -> Severity:
        return worst(self.findings)

    @property
    def values(self) -> str:
        """What the input held: "counts", "linear" or "log"."""
        return slots.record(self.adata, "normalize")["values"]

    @property
    def variance_ratio(self) -> np.ndarray:
        return self.adata.uns[slots.PCA]["variance_ratio"]

    @property
    def notes(self) -> list[str]:
        """What was guessed or decided about the input."""
        return slots.notes(self.adata)
