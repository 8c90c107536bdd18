"""Test one hypothesis in every gene of a fit."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from expr_pca.core.linear.pvalues import ADJUSTMENTS
from expr_pca.core.linear.statistics import Estimate, t_test
from expr_pca.core.types import Floats
from expr_pca.formula.contrasts import Hypothesis, check_estimable
from expr_pca.messages import InputError, counted, listing
from expr_pca.models.calibration import Moderated
from expr_pca.models.caveats import Caveat, CaveatKind
from expr_pca.models.fit import Fit
from expr_pca.study.options import one_of


@dataclass(frozen=True, eq=False, repr=False)
class GeneTests:
    #: One for each contrast.
    estimates: list[Estimate]
    #: t for one contrast, F for several; and its (denominator) df.
    statistic: Floats
    df: Floats
    #: The p-value columns by name. The last two are the ones to trust: raw, then adjusted.
    p_values: dict[str, Floats]
    caveats: list[Caveat]

    @property
    def adjusted(self) -> Floats:
        return list(self.p_values.values())[-1]


def run_tests(fit: Fit, tested: Hypothesis, *, lfc: float, calibrate: bool, adjust: str) -> GeneTests:
    model, contrasts = fit.moderated_tests(), tested.contrasts
    adjusted = ADJUSTMENTS[one_of("adjust", adjust, ADJUSTMENTS)]
    single = len(tested.names) == 1
    if not isinstance(lfc, Real) or not 0 <= float(lfc) < np.inf:
        raise InputError(f"lfc is a size of effect in the units of logFC, 0 or more; not {lfc!r}.")
    if lfc and not single:
        raise InputError(f"lfc applies to one comparison, and this tests {len(tested.names)}. Choose a contrast.")
    check_estimable(fit.model, fit.linear.basis, tested)

    def p_of(refit: Moderated) -> Floats:
        return t_test(refit.estimates(contrasts)[0], lfc)[1] if single else refit.joint_test(contrasts)[1]

    estimates = model.estimates(contrasts)
    statistic, p, df = (*t_test(estimates[0], lfc), estimates[0].df) if single else model.joint_test(contrasts)
    p_values = {"P.Value": p, "adj.P.Val": adjusted(p)}
    caveats = [*fit.cautions, *(Caveat(CaveatKind.INTERACTION, text) for text in tested.caveats)]
    if tested.means:
        text = (
            f"{listing(tested.means)} is a level of expression, not a difference: the test is only whether it is 0. "
            "To compare groups, name their column or give a contrast."
        )
        caveats.append(Caveat(CaveatKind.MEAN, text).warn())
    if untested := int(np.count_nonzero(np.isnan(p) & fit.converged.to_numpy())):
        text = f"There is no result for {counted(untested, 'gene')}, for want of values to estimate it from."
        caveats.append(Caveat(CaveatKind.UNTESTED, text))
    if fit.calibration and (components := fit.calibration.tested(contrasts)):
        noisy = fit.calibration.noisy(components, fit.samples)
        caveats += [Caveat(CaveatKind.NOISY_COMPONENT, text).warn() for text in noisy]
        text = "P.Value and adj.P.Val are too small, since the component was made from these same genes."
        unstable = []
        if calibrate:
            fair = np.full(len(p), np.nan) if noisy else fit.calibration.p_values(p_of, model)
            p_values |= {"P.calibrated": fair, "adj.P.calibrated": adjusted(fair)}
        if calibrate and not noisy:
            text += " Use P.calibrated and adj.P.calibrated."
            unstable = [Caveat(CaveatKind.UNSTABLE_COMPONENT, text) for text in fit.calibration.unstable(components)]
        caveats += [Caveat(CaveatKind.UNCALIBRATED, text), *unstable]
    return GeneTests(estimates, statistic, df, p_values, caveats)
