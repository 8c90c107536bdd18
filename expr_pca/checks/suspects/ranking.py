"""Try columns that nobody declared as batch, and say which deserve a look."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from expr_pca.checks.batch.evidence import Evidence, resample_layout, share_in, why_aliased, with_holm
from expr_pca.checks.suspects.names import Meaning, meaning
from expr_pca.core.batch.anova import Anova
from expr_pca.core.batch.association import associate
from expr_pca.core.batch.audit import compare
from expr_pca.core.batch.layout import Layout
from expr_pca.core.batch.residuals import compress, unit_length
from expr_pca.core.covariate import Covariate
from expr_pca.core.typed_roles import TypedRoles
from expr_pca.core.types import Floats, Matrix

_STATUSES = ("suspect", "confounded", "inconclusive", "none")
#: A leading component follows a column that holds this share of it, at this level allowing for the number of tests.
_FOLLOWS, _FOLLOWS_LEVEL = 0.5, 0.01


@dataclass(frozen=True, eq=False)
class Candidate:
    """A column to try, which may have missing values."""

    values: Covariate
    #: "factor", "numeric", "date", "id part", "library size" or "measure".
    kind: str
    #: The sheet column or part of the ids that it is or comes from; empty for the last two.
    source: str

    @property
    def meaning(self) -> Meaning:
        return meaning(self.source, self.values.levels or (), is_date=self.kind == "date")

    @property
    def is_measure(self) -> bool:
        return self.kind == "measure"

    @property
    def is_technical(self) -> bool:
        return self.meaning in (Meaning.PROCESSING, Meaning.PLACE)


@dataclass(frozen=True, eq=False)
class Suspect:
    candidate: Candidate
    evidence: Evidence
    #: The most by which it would multiply the variance of a phenotype comparison; infinite if it confounds one.
    inflation: float
    #: The first leading component that follows it, numbered from 1, and its share of that.
    follows: tuple[int, float] | None

    @property
    def confounds(self) -> bool:
        return bool(np.isinf(self.inflation))

    @property
    def status(self) -> str:
        outcome = self.evidence.outcome
        return "suspect" if outcome == "found" else "confounded" if self.confounds else outcome


def rank(x: Matrix, scores: Floats, candidates: Sequence[Candidate], roles: TypedRoles, seed: int) -> list[Suspect]:
    """Give each candidate the batch test, given the named columns but not one another; the worst first.

    Any measures come last, and are a family of tests of their own.
    """
    curves, roles = (
        replace(one, covariates=(*one.covariates, *one.modelled_batches), batches=()) for one in (roles.curved(), roles)
    )
    anova = Anova(x, curves.biology)
    model = anova.submodel(curves.biology)
    scaled, plain = compress(x, [(model, unit_length(model)), (model, np.ones(x.shape[1]))], seed)
    evidence, inflations = [], []
    n_tests = sum(not candidate.is_measure for candidate in candidates)
    for candidate in candidates:
        known = candidate.values.known
        column, some = candidate.values.take(known), roles.take(known)
        layout = Layout.of([column], curves.take(known).biology, some.block)
        if reason := why_aliased(layout):
            evidence.append(Evidence(layout, reason))
        else:
            share = share_in(layout, plain[known], anova)
            evidence.append(resample_layout(layout, scaled[known], share, 1 if candidate.is_measure else n_tests, seed))
        audits = compare(replace(some, batches=(column,))) if column.is_factor else []
        inflations.append(max((float(audit.inflation.max()) for audit in audits), default=1.0))
    followers = [_follower(scores, candidate, curves, max(n_tests, 1)) for candidate in candidates]
    adjusted = [*with_holm(evidence[:n_tests]), *with_holm(evidence[n_tests:])]
    suspects = map(Suspect, candidates, adjusted, inflations, followers, strict=True)
    return sorted(
        suspects, key=lambda s: (s.candidate.is_measure, _STATUSES.index(s.status), -np.nan_to_num(s.evidence.share))
    )


def _follower(scores: Floats, candidate: Candidate, roles: TypedRoles, n_candidates: int) -> tuple[int, float] | None:
    """A column such as sex can make a component out of too few genes to show in a test of them all."""
    found = associate(scores, candidate.values, roles.biology)
    alone = associate(scores, candidate.values).adj_r2
    is_clear = (alone >= _FOLLOWS) & (found.p_value * n_candidates * scores.shape[1] < _FOLLOWS_LEVEL)
    return (int(is_clear.argmax()) + 1, float(alone[is_clear.argmax()])) if is_clear.any() else None
