"""Try columns that nobody declared as batch, and say which deserve a look."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from expr_pca.checks.batch.evidence import Evidence, resample_layout, share_in, why_aliased, with_holm
from expr_pca.core.batch.anova import Anova
from expr_pca.core.batch.audit import compare
from expr_pca.core.batch.layout import Layout
from expr_pca.core.batch.residuals import compress, unit_length
from expr_pca.core.covariate import Covariate
from expr_pca.core.typed_roles import TypedRoles
from expr_pca.core.types import Matrix

_TECHNICAL = re.compile(
    r"batch|flow.?cell|extraction|sequencer|technician|operator|instrument|machine"
    r"|(?<![a-z])(lane|plate|run|chip|slide|kit|lot|site|cent(er|re)|lab|prep|pool|date)s?(?![a-z])",
    re.IGNORECASE,
)
_STATUSES = ("suspect", "confounded", "inconclusive", "none")


@dataclass(frozen=True, eq=False)
class Candidate:
    """A column to try, which may have missing values."""

    values: Covariate
    #: "factor", "numeric", "date" or "library size".
    kind: str
    #: The sheet column that it is or comes from; empty for library size.
    source: str

    @property
    def is_technical(self) -> bool:
        return self.kind == "date" or bool(_TECHNICAL.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", self.source)))


@dataclass(frozen=True, eq=False)
class Suspect:
    candidate: Candidate
    evidence: Evidence
    #: Whether some phenotype comparison could not be estimated with it in the model.
    confounds: bool

    @property
    def status(self) -> str:
        outcome = self.evidence.outcome
        return "suspect" if outcome == "found" else "confounded" if self.confounds else outcome


def rank(x: Matrix, candidates: Sequence[Candidate], roles: TypedRoles, seed: int) -> list[Suspect]:
    """Give each candidate the batch test, given the named columns but not one another; the worst first."""
    if not candidates:
        return []
    roles = replace(roles, covariates=(*roles.covariates, *roles.modelled_batches), batches=())
    anova = Anova(x, roles.biology)
    model = anova.submodel(roles.biology)
    scaled, plain = compress(x, [(model, unit_length(model)), (model, np.ones(x.shape[1]))], seed)
    evidence, confounds = [], []
    for candidate in candidates:
        known = candidate.values.known
        column, some = candidate.values.take(known), roles.take(known)
        layout = Layout.of([column], some.biology, some.block)
        if reason := why_aliased(layout):
            evidence.append(Evidence(layout, reason))
        else:
            share = share_in(layout, plain[known], anova)
            evidence.append(resample_layout(layout, scaled[known], share, len(candidates), seed))
        audits = compare(replace(some, batches=(column,))) if column.is_factor else []
        confounds.append(any(audit.is_confounded for audit in audits))
    suspects = map(Suspect, candidates, with_holm(evidence), confounds, strict=False)
    return sorted(suspects, key=lambda s: (_STATUSES.index(s.status), -np.nan_to_num(s.evidence.share)))
