"""Moderate the genes' variances."""

from dataclasses import replace

from expr_pca.core.linear.moderation import moderate
from expr_pca.core.linear.statistics import ModeratedLinear
from expr_pca.core.mixed.inference import ModeratedMixed
from expr_pca.models.calibration import Moderated
from expr_pca.models.fit import Fit, check_fit
from expr_pca.study.options import flag


def ebayes(fit: Fit, *, trend: bool = False, robust: bool = False) -> Fit:
    """Shrink each gene's variance towards a prior fitted to all genes, as limma's `eBayes` does.

    In a mixed model, each comparison's variance is shrunk in that way when it is tested.

    Parameters
    ----------
    trend
        Let the prior variance follow average expression. Use it on log-CPM or log-TPM fitted without voom.
    robust
        Keep hypervariable genes from distorting the prior, and shrink those genes less.

    Returns
    -------
    A new fit for `top_table`, with `s2_prior`, `df_prior` and `s2_post`.
    """
    check_fit(fit)
    linear, trend, robust = fit.linear, flag("trend", trend), flag("robust", robust)
    tests: Moderated
    if fit.mixed:
        # voom's weights level the variance within subjects; that between them still follows expression.
        tests = ModeratedMixed(fit.mixed, linear.mean if trend or fit.voom else None, robust)
    else:
        moderation = moderate(linear.variance, linear.df, trend=linear.mean if trend else None, robust=robust)
        tests = ModeratedLinear(linear, moderation)
    return replace(fit, tests=tests, trend=trend, robust=robust)
