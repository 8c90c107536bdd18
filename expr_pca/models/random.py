"""Check that a model's random effects can be estimated, and report the genes in which they could not."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from expr_pca.core.groups import Groups
from expr_pca.core.linear.basis import Basis, orthonormal
from expr_pca.core.linear.fit import LinearFit
from expr_pca.core.mixed.absorbed import system_size
from expr_pca.core.mixed.fit import MixedFit, covariance_bytes
from expr_pca.core.mixed.identify import is_identified
from expr_pca.core.mixed.terms import RandomTerm
from expr_pca.core.types import Floats, Ints
from expr_pca.formula.design import Design
from expr_pca.formula.random import RandomEffect
from expr_pca.messages import InputError, counted, listing, option
from expr_pca.models.caveats import Caveat, CaveatKind
from expr_pca.study.design import FormulaValues

#: The time for a gene grows with the cube of the first and the square of the second. At either limit, a study of
#: 20,000 genes takes the better part of an hour.
_MAX_SYSTEM, _MAX_PARAMETERS = 250, 15
#: With weights or gaps, each gene keeps matrices of coefficients × coefficients.
_MAX_BYTES = 2e9
#: More failures than this share of the genes suggest that the model does not suit the study.
_MANY_FAILURES = 0.01


def random_effects(values: FormulaValues, block: str | None) -> list[RandomEffect]:
    """Those of the formula, and an intercept for each `block` unless the formula has one. All can be estimated."""
    effects = list({effect.label: effect for effect in values.random}.values())
    if block is not None:
        intercept = values.random_intercept(block)
        if not any(effect.group == intercept.group and not effect.varying.terms[0].parts for effect in effects):
            effects.append(intercept)
    if effects:
        _check(values.design, effects)
    return effects


def is_estimable(design: Floats, subjects: Ints) -> bool:
    """Whether a random intercept for these groups can be added to a design."""
    groups = Groups(np.unique(subjects, return_inverse=True)[1])
    return is_identified(orthonormal(design), [RandomTerm(groups, np.ones((len(design), 1)))])


def check_recurs(name: str, groups: Groups) -> None:
    if groups.size == len(groups.codes):
        raise InputError(
            f"Every sample has its own {name!r}, so no samples are paired or repeated. Give the column in which one "
            "subject's samples have the same label, or leave it out if the samples are independent."
        )
    if groups.size == 1:
        raise InputError(f"All samples have the same {name!r}, so its variance cannot be estimated. Leave it out.")


def check_width(linear: LinearFit, terms: Sequence[RandomTerm]) -> None:
    if (needed := covariance_bytes(linear, terms)) > _MAX_BYTES:
        raise InputError(
            f"A mixed model of {linear.basis.rank:,} coefficients would take {needed / 1e9:.1f} GB for these genes, "
            f"and the limit is {_MAX_BYTES / 1e9:.0f} GB. Make a factor of many levels a random effect, fit fewer "
            f"genes, or use one correlation for all genes ({option('correlation', 'consensus')})."
        )


def report_convergence(fit: MixedFit, genes: pd.Index) -> list[Caveat]:
    failed = genes[fit.variances.failed]
    if len(failed) and np.isnan(fit.variances.residual).all():
        raise InputError(
            "The mixed model did not converge for any gene: the random effects leave no residual variance. If the "
            "samples of a group are copies of one another, keep one of each."
        )
    if not len(failed):
        return []
    some = counted(len(failed), "gene")
    text = f"The mixed model did not converge for {some}, left without a result: {listing(failed)}."
    caveat = Caveat(CaveatKind.NOT_CONVERGED, text)
    return [caveat.warn() if len(failed) > _MANY_FAILURES * len(genes) else caveat]


def _check(design: Design, effects: list[RandomEffect]) -> None:
    for effect in effects:
        check_recurs(effect.group, effect.term.groups)
        if Basis.of(effect.varying.matrix).rank < effect.term.width:
            raise InputError(f"In ({effect.label}), some terms before the | repeat the others. Leave those out.")
    terms = [effect.term for effect in effects]
    if sum(term.width * (term.width + 1) // 2 for term in terms) > _MAX_PARAMETERS:
        raise InputError(
            f"The random effects have over {_MAX_PARAMETERS} variances and covariances, which is the limit. For a "
            "factor that varies by subject, write (1 | subject) + (1 | subject:factor)."
        )
    if (size := system_size(terms)) > _MAX_SYSTEM:
        raise InputError(
            f"The random effects {listing(e.label for e in effects)} need {size:,} equations solved together for each "
            f"gene, and the limit is {_MAX_SYSTEM}. Leave out one of those with many groups."
        )
    q = orthonormal(design.matrix)
    if is_identified(q, terms):
        return
    for effect in effects:
        if not is_identified(q, [effect.term]):
            raise InputError(_why_not(design, q, effect))
    raise InputError(
        f"The variances of {listing(effect.label for effect in effects)} cannot be told apart, or from the residual "
        "one: some of them group the samples alike. Leave one out."
    )


def _why_not(design: Design, q: Floats, effect: RandomEffect) -> str:
    start = f"The random effect ({effect.label}) cannot be estimated:"
    if _spans(q, effect.term):
        alone = [
            term.label
            for term in design.terms
            if term.parts and _spans(orthonormal(design.columns_of([term, *design.terms[:1]])), effect.term)
        ]
        what = f"the fixed term {alone[0]!r}" if alone else "the fixed terms"
        return (
            f"{start} it coincides with {what}. Give {effect.group!r} as a fixed term or as a random effect (block), "
            f"not both. If each group that is compared has one {effect.group!r}, the study has no replicates."
        )
    if effect.term.width > 1:
        return f"{start} each {effect.group!r} has too few distinct samples for it. Try (1 | {effect.group})."
    return (
        f"{start} the fixed terms leave too few samples to tell its variance from the residual one. Drop a term, or "
        "add samples."
    )


def _spans(q: Floats, term: RandomTerm) -> bool:
    """Whether the columns of q fit every group's own coefficients."""
    z = term.design()
    return bool(np.isclose(np.sum((z.T @ q) ** 2), z.power(2).sum(), rtol=1e-8))
