"""Test each batch column given the rest of the model, and decide what the evidence shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from expr_pca.core.batch.anova import Anova, Term, positive
from expr_pca.core.batch.genes import fit_genes, gene_term
from expr_pca.core.batch.layout import Layout
from expr_pca.core.batch.resample import ALPHA, Trial
from expr_pca.core.batch.residuals import compress, unit_length
from expr_pca.core.covariate import Covariate
from expr_pca.core.linear.pvalues import adjust_holm
from expr_pca.core.typed_roles import TypedRoles, determines, same_groups
from expr_pca.core.types import Floats, Matrix
from expr_pca.messages import counted, listing

#: "No effect" needs this chance of finding a large one, and this many residual degrees of freedom.
_ENOUGH_POWER, _ENOUGH_DF = 0.8, 4
#: Nor is it "no effect" if the estimated share, though not significant, is as large as this.
UNSETTLING_SHARE = 0.1
#: From this share of the variance, a batch effect is a warning.
NOTABLE_SHARE = 0.05
#: Batches that explain under this fraction of what chance gives, in the average of so many genes, were made alike.
_TOO_ALIKE, _ENOUGH_GENES = 0.2, 100
#: The level for columns tested together after each alone showed nothing; strict, as it is one more try.
_JOINT_LEVEL = 0.01

type Outcome = Literal["found", "none", "inconclusive"]


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the data says of one batch column, or of several together."""

    layout: Layout
    #: Why there is no answer; empty if there is one.
    reason: str = ""
    p_value: float = np.nan
    adj_p_value: float = np.nan
    method: str = "none"
    n_draws: int = 0
    power: float = np.nan
    share: float = np.nan
    #: None if the column is untestable, or if its genes cannot be tested one by one.
    genes: Term | None = None
    #: Whether the batches differ far less than chance would have them, as after a correction.
    too_alike: bool = False

    @property
    def outcome(self) -> Outcome:
        return "found" if self.adj_p_value < ALPHA else "inconclusive" if self.reason else "none"


def measure_batches(
    x: Matrix, roles: TypedRoles, *, seed: int, refusal: str = ""
) -> tuple[list[Evidence], Evidence | None]:
    """The evidence on each batch column, and on those that hide one another if together they show an effect.

    With a `refusal`, variance shares are measured but nothing is tested.
    """
    layouts = [Layout.of([batch], roles.given([batch]), roles.block) for batch in roles.batches]
    reasons = [roles.why_not_modelled(layout.tested[0]) or why_aliased(layout) for layout in layouts]
    evidence = [Evidence(layout, reason) for layout, reason in zip(layouts, reasons, strict=True)]
    if not roles.modelled_batches:
        return evidence, None
    anova = fit_genes(x, roles)
    testable = [i for i, reason in enumerate(reasons) if not reason]
    measured = _measure(x, anova, [layouts[i] for i in testable], roles, seed, refusal)
    for i, found in zip(testable, with_holm(measured), strict=True):
        evidence[i] = found
    if refusal or len(hiding := _hiding(evidence, anova, roles)) < 2:
        return evidence, None
    together = Layout.of(hiding, roles.given(hiding), roles.block)
    if why_aliased(together):
        return evidence, None
    (joint,) = _measure(x, anova, [together], roles, seed, "")
    return evidence, joint if joint.p_value < _JOINT_LEVEL else None


def _hiding(evidence: Sequence[Evidence], anova: Anova, roles: TypedRoles) -> Sequence[Covariate]:
    """Columns that nearly coincide each explain little given the other, however large the effect that they share."""
    batches = roles.modelled_batches
    unclaimed = anova.term(batches, roles.biology).share - np.nansum([e.share for e in evidence])
    if unclaimed >= NOTABLE_SHARE:
        return batches
    return [e.layout.tested[0] for e in evidence if e.outcome == "inconclusive" and e.layout.tested[0] in batches]


def _measure(
    x: Matrix, anova: Anova, layouts: Sequence[Layout], roles: TypedRoles, seed: int, refusal: str
) -> list[Evidence]:
    terms = [gene_term(x, anova, layout, roles) for layout in layouts]
    wanted = {}
    for i, (layout, term) in enumerate(zip(layouts, terms, strict=True)):
        model = anova.submodel(layout.given)
        if not refusal:
            wanted[i, "scaled"] = (model, unit_length(model))
        if term is None:
            wanted[i, "plain"] = (model, np.ones(len(model.rss)))
    factors = dict(zip(wanted, compress(x, list(wanted.values()), seed), strict=True)) if wanted else {}
    evidence = []
    for i, (layout, term) in enumerate(zip(layouts, terms, strict=True)):
        share = term.share if term else share_in(layout, factors[i, "plain"], anova)
        if refusal:
            evidence.append(Evidence(layout, refusal, share=share, genes=term))
        else:
            found = replace(resample_layout(layout, factors[i, "scaled"], share, len(layouts), seed), genes=term)
            if term and found.p_value > 0.5 and _is_too_alike(term):
                found = replace(found, reason="its batches are far more alike than chance allows", too_alike=True)
            evidence.append(found)
    return evidence


def _is_too_alike(term: Term) -> bool:
    told = (term.df > 0) & (term.error_df > 0) & (term.error_ss > 0)
    explained, chance = term.ss / positive(term.ss + term.error_ss), term.df / positive(term.df + term.error_df)
    return bool(told.sum() >= _ENOUGH_GENES and explained[told].sum() < _TOO_ALIKE * chance[told].sum())


def share_in(layout: Layout, factor: Floats, anova: Anova) -> float:
    """The chance-adjusted variance share, from a factor of the unscaled residuals of some or all samples."""
    n_samples, total = anova.n_samples, anova.total.sum()
    if total == 0:
        return np.nan
    # With a fraction f of the values known, and 0 for the others, a shift's sum of squares is f² of the whole.
    known = np.average(anova.total_df + 1, weights=anova.total) / n_samples
    return float(np.clip(layout.term(factor).excess.sum() / (known * total * len(factor) / n_samples), 0, 1))


def resample_layout(layout: Layout, factor: Floats, share: float, n_tests: int, seed: int) -> Evidence:
    """Test one layout on a factor of the scaled residuals. The reason given applies if it is not significant."""
    if np.abs(factor).max() < 1e-100:
        return Evidence(layout, "no gene varies once the rest of the model is allowed for")
    if layout.rests_on_single_units:
        unit = "subjects" if layout.units.kind == "subjects" else "samples"
        reason = f"its levels can be compared only through single {unit}, and an outlier would look the same"
        return Evidence(layout, reason, share=share)
    trial = Trial(layout, factor, n_tests=n_tests, seed=seed)
    result, power = trial.run(), trial.power()
    reason = ""
    if layout.error_df < _ENOUGH_DF:
        reason = f"the study is too small to rule one out ({counted(layout.error_df, 'residual degree')} of freedom)"
    elif power < _ENOUGH_POWER:
        reason = (
            f"even a large effect would be found only {power:.0%} of the time with this design and number of samples"
        )
    elif share >= UNSETTLING_SHARE:
        reason = "that share is too large to dismiss"
    return Evidence(layout, reason, result.p_value, np.nan, result.method, result.n_draws, power, share)


def with_holm(evidence: Sequence[Evidence]) -> list[Evidence]:
    """Allow for the number of tests."""
    adjusted = adjust_holm(np.array([e.p_value for e in evidence]))
    return [
        replace(e, adj_p_value=float(p), reason="" if p < ALPHA else e.reason)
        for e, p in zip(evidence, adjusted, strict=True)
    ]


def why_aliased(layout: Layout) -> str:
    """Why the design leaves nothing to test; empty if it does."""
    if layout.df and layout.error_df > 0:
        return ""
    if layout.df:
        unit = "subjects" if layout.units.kind == "subjects" else "samples"
        return f"the model has as many coefficients as there are {unit}, which leaves nothing to judge it by"
    for other in layout.given:
        if same_groups(other, layout.tested[0]):
            return f"it groups the samples exactly as {other.name!r} does"
        if other.is_factor and determines(other, layout.tested[0]):
            return f"it never varies within a level of {other.name!r}"
    return f"it follows entirely from {listing(column.name for column in layout.given_columns)}"
