"""Test one hypothesis in every gene of a fit."""

import warnings
from dataclasses import dataclass
from numbers import Real

import numpy as np

from expr_pca.core.linear.fit import LinearFit
from expr_pca.core.linear.moderation import Moderation
from expr_pca.core.linear.pvalues import ADJUSTMENTS
from expr_pca.core.linear.statistics import joint_test, t_test
from expr_pca.core.types import Floats
from expr_pca.formula.contrasts import Hypothesis, check_estimable
from expr_pca.messages import InputError, StudyWarning, counted, listing
from expr_pca.models.fit import Fit
from expr_pca.study.options import one_of


@dataclass(frozen=True, eq=False, repr=False)
class GeneTests:
    #: Genes × k estimates and their unscaled standard errors.
    estimate: Floats
    error: Floats
    #: t for one contrast, F for several.
    statistic: Floats
    #: The p-value columns by name. The last two are the ones to trust: raw, then adjusted.
    p_values: dict[str, Floats]
    caveats: list[str]

    @property
    def adjusted(self) -> Floats:
        return list(self.p_values.values())[-1]


def run_tests(fit: Fit, tested: Hypothesis, *, lfc: float, calibrate: bool, adjust: str) -> GeneTests:
    moderation, contrasts = fit.moderated(), tested.contrasts
    adjusted = ADJUSTMENTS[one_of("adjust", adjust, ADJUSTMENTS)]
    single = len(tested.names) == 1
    if not isinstance(lfc, Real) or not 0 <= float(lfc) < np.inf:
        raise InputError(f"lfc is a log2 fold change of 0 or more, not {lfc!r}.")
    if lfc and not single:
        raise InputError(f"lfc applies to one comparison, and this tests {len(tested.names)}. Choose a contrast.")
    check_estimable(fit.model, fit.linear.basis, tested)

    def p_of(refit: LinearFit, its: Moderation) -> Floats:
        if not single:
            return joint_test(refit, contrasts, its)[1]
        estimate, error = refit.contrasts(contrasts)
        return t_test(estimate[:, 0], error[:, 0], its, lfc)[1]

    estimate, error = fit.linear.contrasts(contrasts)
    if single:
        statistic, p = t_test(estimate[:, 0], error[:, 0], moderation, lfc)
    else:
        statistic, p = joint_test(fit.linear, contrasts, moderation)
    p_values, caveats = {"P.Value": p, "adj.P.Val": adjusted(p)}, [*fit.caveats, *tested.caveats]
    if tested.means:
        caveats.append(
            f"{listing(tested.means)} is a level of expression, not a difference: the test is only whether it is 0. "
            "To compare groups, name their column or give a contrast."
        )
        warnings.warn(caveats[-1], StudyWarning, stacklevel=3)
    if untested := int(np.isnan(p).sum()):
        caveats.append(f"There is no result for {counted(untested, 'gene')}, for want of values to estimate it from.")
    if fit.calibration and (components := fit.calibration.tested(contrasts)):
        noisy = fit.calibration.noisy(components, fit.samples)
        for sentence in noisy:
            warnings.warn(sentence, StudyWarning, stacklevel=3)
        caveats += [*noisy, "P.Value and adj.P.Val are too small, since the component was made from these same genes."]
        if calibrate:
            fair = np.full(len(p), np.nan) if noisy else fit.calibration.p_values(p_of, moderation)
            p_values |= {"P.calibrated": fair, "adj.P.calibrated": adjusted(fair)}
        if calibrate and not noisy:
            caveats[-1] += " Use P.calibrated and adj.P.calibrated."
            caveats += fit.calibration.unstable(components)
    return GeneTests(estimate, error, statistic, p_values, caveats)
