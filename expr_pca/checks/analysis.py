"""Everything that the QC workflow found."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.association import Association
from expr_pca.checks.batch.check import BatchTest, BatchTests
from expr_pca.checks.check import Checks
from expr_pca.checks.clusters.check import Clusters
from expr_pca.checks.correction.check import CorrectionAudit
from expr_pca.checks.design.check import DesignAudit
from expr_pca.checks.eigengenes import Eigengenes
from expr_pca.checks.findings import Finding, Severity, worst
from expr_pca.checks.hidden.check import HiddenFactors
from expr_pca.checks.model.check import Model
from expr_pca.checks.n_components import ComponentCount
from expr_pca.checks.samples.check import SampleCheck
from expr_pca.checks.shares import VarianceShares
from expr_pca.checks.suspects.check import Suspects
from expr_pca.models.top_genes import TopGenes
from expr_pca.study import slots
from expr_pca.study.roles import Roles
from expr_pca.study.unpacked import Study


@dataclass(frozen=True)
class Answer:
    """The answer to one of the headline's questions: "Samples", "Model" or "Result"."""

    question: str
    text: str
    severity: Severity


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """The results of every step. A step that did not apply, or could not run, is None or empty."""

    #: With the roles that were fitted; `roles` has those that were named.
    study: Study
    roles: Roles
    checks: Checks
    #: Do the samples pass, which model is used and why, and can the result be trusted?
    answers: tuple[Answer, ...]
    #: The worst first.
    findings: tuple[Finding, ...]
    top_pc1: TopGenes | None
    #: By comparison.
    top: dict[str, TopGenes]

    @property
    def adata(self) -> AnnData:
        """The normalised data, with its PCA."""
        return self.study.adata

    @property
    def verdict(self) -> Finding:
        """The answers as one text, and how serious the worst finding is. What is critical comes first."""
        ordered = sorted(self.answers, key=lambda answer: answer.severity != "critical")
        return Finding("verdict", self.severity, " ".join(answer.text for answer in ordered))

    @property
    def model(self) -> Model | None:
        return self.checks.get(Model)

    @property
    def seed(self) -> int:
        return self.study.seed

    @property
    def skipped(self) -> dict[str, str]:
        """Each step that could not run, with the reason."""
        return self.checks.skipped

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

    @property
    def association(self) -> pd.DataFrame:
        found = self.checks.get(Association)
        return found.table if found else pd.DataFrame()

    @property
    def batches(self) -> dict[str, BatchTest]:
        found = self.checks.get(BatchTests)
        return found.tests if found else {}

    @property
    def design(self) -> DesignAudit | None:
        return self.checks.get(DesignAudit)

    @property
    def shares(self) -> VarianceShares | None:
        return self.checks.get(VarianceShares)

    @property
    def suspects(self) -> Suspects | None:
        return self.checks.get(Suspects)

    @property
    def samples(self) -> SampleCheck | None:
        return self.checks.get(SampleCheck)

    @property
    def hidden(self) -> HiddenFactors | None:
        return self.checks.get(HiddenFactors)

    @property
    def components(self) -> ComponentCount | None:
        return self.checks.get(ComponentCount)

    @property
    def eigengenes(self) -> Eigengenes | None:
        return self.checks.get(Eigengenes)

    @property
    def clusters(self) -> Clusters | None:
        return self.checks.get(Clusters)

    @property
    def correction(self) -> CorrectionAudit | None:
        return self.checks.get(CorrectionAudit)
