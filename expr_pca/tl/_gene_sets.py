"""Tests of gene sets."""

from numbers import Real
from typing import Any

import pandas as pd

from expr_pca.core.sets.camera import USUAL_CORRELATION
from expr_pca.formula.contrasts import hypothesis
from expr_pca.io.gene_sets import SetSource, read_gene_sets
from expr_pca.messages import InputError, log
from expr_pca.models.fit import Fit, check_fit
from expr_pca.models.gene_sets import SetTests


def camera(
    fit: Fit,
    sets: SetSource = "hallmark",
    coef: str | None = None,
    *,
    contrast: Any = None,
    inter_gene_cor: float | None = USUAL_CORRELATION,
) -> pd.DataFrame:
    """Test whether each set's genes change more than the other genes, as limma's `camera` does.

    Parameters
    ----------
    fit
        From `lm_fit` or `ebayes`, with any weights, block or random effects.
    sets
        "hallmark" (human and mouse), a GMT file, or a dict of gene lists. Genes may be given by symbol or id.
    coef, contrast
        One comparison, as in `top_table`.
    inter_gene_cor
        The correlation between the genes of a set. limma's 0.01 ranks sets well, but is too kind to those whose genes
        vary together. None estimates it for each set, which holds the error rate and costs power.

    Returns
    -------
    Indexed by set, the most significant first: `NGenes`, `Direction`, `PValue` and `FDR`, and `Correlation` if it was
    estimated. `attrs["left_out"]` lists the sets of which the study has almost no gene.
    """
    if inter_gene_cor is not None and not (isinstance(inter_gene_cor, Real) and 0 <= inter_gene_cor < 1):
        raise InputError(f"inter_gene_cor is a number from 0 to under 1, or None; not {inter_gene_cor!r}.")
    return _tests(fit, sets, coef, contrast).camera(inter_gene_cor).sort_values("PValue", kind="stable")


def fry(fit: Fit, sets: SetSource = "hallmark", coef: str | None = None, *, contrast: Any = None) -> pd.DataFrame:
    """Test whether each set's genes change at all, in one direction, as limma's `fry` does.

    It allows for any correlation between the genes. In a mixed model, each set's mean standardised gene is fitted with
    the same random effects. The arguments and the table are those of `camera`.
    """
    return _tests(fit, sets, coef, contrast).fry().sort_values("PValue", kind="stable")


def _tests(fit: Fit, sets: SetSource, coef: str | None, contrast: Any) -> SetTests:
    check_fit(fit)
    tests = SetTests.of(fit, hypothesis(fit.model, coef, contrast), read_gene_sets(sets))
    log.info("%s", f"Tested {tests.tested.description}. {tests.sets.note}".strip())
    return tests
