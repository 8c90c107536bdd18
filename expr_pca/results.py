"""The types of what the steps return, for annotations and `isinstance`."""

from expr_pca.checks.agreement.check import BatchAgreement
from expr_pca.checks.analysis import Answer
from expr_pca.checks.batch.check import BatchTest
from expr_pca.checks.check import Check
from expr_pca.checks.clusters.check import Clusters
from expr_pca.checks.correction.check import CorrectionAudit
from expr_pca.checks.design.check import DesignAudit
from expr_pca.checks.eigengenes import Eigengenes
from expr_pca.checks.explanation.check import Explanation
from expr_pca.checks.findings import Finding
from expr_pca.checks.hidden.check import HiddenFactors
from expr_pca.checks.metrics.check import SampleMetrics
from expr_pca.checks.model.addition import Addition
from expr_pca.checks.model.check import Model
from expr_pca.checks.n_components import ComponentCount
from expr_pca.checks.partition import VariancePartition
from expr_pca.checks.samples.check import SampleCheck
from expr_pca.checks.shares import VarianceShares
from expr_pca.checks.suspects.check import Suspects
from expr_pca.models.fit import Fit
from expr_pca.models.top_genes import TopGenes

__all__ = [
    "Addition",
    "Answer",
    "BatchAgreement",
    "BatchTest",
    "Check",
    "Clusters",
    "ComponentCount",
    "CorrectionAudit",
    "DesignAudit",
    "Eigengenes",
    "Explanation",
    "Finding",
    "Fit",
    "HiddenFactors",
    "Model",
    "SampleCheck",
    "SampleMetrics",
    "Suspects",
    "TopGenes",
    "VariancePartition",
    "VarianceShares",
]
