"""Count the genes that go up and down."""

from typing import Any

import numpy as np
import pandas as pd

from expr_pca.formula.contrasts import comparisons
from expr_pca.models.caveats import caveat_attrs
from expr_pca.models.fit import Fit, check_fit
from expr_pca.models.gene_tests import run_tests
from expr_pca.study.options import fraction


def count_significant(
    fit: Fit,
    coef: str | list[str] | None = None,
    *,
    contrast: Any = None,
    alpha: float = 0.05,
    lfc: float = 0,
    adjust: str = "BH",
) -> pd.DataFrame:
    """How many genes are up, down and not significant in each comparison: limma's `summary(decideTests())`.

    Parameters
    ----------
    coef, contrast, lfc, adjust
        As in `top_table`, but each comparison is tested alone. By default, every one that the design can estimate.
    alpha
        The adjusted p-value under which a gene counts. Against a component, that is `adj.P.calibrated`.

    Returns
    -------
    A row per comparison: `up`, `down`, `not_significant` and `not_tested`. `attrs["caveats"]` is as in `top_table`.
    """
    check_fit(fit)
    alpha = fraction("alpha", alpha)
    names, rows, caveats = [], [], []
    for tested in comparisons(fit.model, fit.linear.basis, coef, contrast):
        tests = run_tests(fit, tested, lfc=lfc, calibrate=True, adjust=adjust)
        hit, rises = tests.adjusted < alpha, tests.estimates[0].value > 0
        rows.append(np.sum([hit & rises, hit & ~rises, tests.adjusted >= alpha, np.isnan(tests.adjusted)], axis=1))
        names += tested.names
        caveats += tests.caveats
    table = pd.DataFrame(rows, pd.Index(names, name="comparison"), ["up", "down", "not_significant", "not_tested"])
    table.attrs = caveat_attrs(caveats)
    return table
