"""Rank the genes of a moderated fit."""

from typing import Any

import numpy as np
import pandas as pd

from expr_pca.core.linear.statistics import log_odds, margin_of_error
from expr_pca.core.types import Floats, Ints
from expr_pca.formula.contrasts import hypothesis
from expr_pca.messages import InputError, log
from expr_pca.models.caveats import caveat_attrs
from expr_pca.models.fit import Fit, check_fit
from expr_pca.models.gene_tests import GeneTests, run_tests
from expr_pca.study.annotation import gene_table
from expr_pca.study.options import fraction, whole_number


def top_table(
    fit: Fit,
    coef: str | list[str] | None = None,
    *,
    contrast: Any = None,
    n: int | None = None,
    lfc: float = 0,
    calibrate: bool = True,
    confint: bool | float = False,
    adjust: str = "BH",
) -> pd.DataFrame:
    """The genes, most significant first, as limma's `topTable` and `topTreat` give them.

    Parameters
    ----------
    coef
        A term (`"group"`, `"group:time"`), a coefficient (`"groupB"`), or a list of them to test together. It may be
        left out if the formula has one term.
    contrast
        `(column, level, baseline)`, or an expression such as `"(groupB + groupC) / 2 - groupA"`. Several, in a list or
        in a dict by name, are tested together.
    n
        How many genes to return; by default all.
    lfc
        Test whether the true logFC lies beyond ±`lfc` (limma's `treat`). This is not a filter.
    calibrate
        If a component is tested, add `P.calibrated` and `adj.P.calibrated`, from components made without the gene.
    confint
        Add the confidence limits `CI.L` and `CI.R`: `True` for 95%, or a level.
    adjust
        `"BH"`, `"BY"`, `"holm"`, `"bonferroni"` or `"none"`.

    Returns
    -------
    Indexed by gene: the annotation, `logFC`, `AveExpr`, `t`, `P.Value`, `adj.P.Val` and `B` (none with `lfc`). A test
    of several comparisons has `logFC.<name>` for each, and `F`. What a gene's values cannot estimate is NaN. A mixed
    model's table also has `df`: those of each gene's moderated t, or of the denominator of its F.

    `attrs` holds `tested` (in words), `direction`, `unit`, `caveats` and `caveat_kinds`, `formula`, `method`, the
    `p_column` and `adj_p_column` to trust, `n_tested`, and `n_significant` at 0.05 among all genes (None if a count
    would mislead).
    """
    check_fit(fit)
    n = None if n is None or (isinstance(n, float) and n == np.inf) else whole_number("n", n, 0)
    tested = hypothesis(fit.model, list(coef) if isinstance(coef, pd.Index) else coef, contrast)
    tests = run_tests(fit, tested, lfc=lfc, calibrate=calibrate, adjust=adjust)
    single, p = len(tested.names) == 1, tests.p_values["P.Value"]
    columns = _estimates(tests, [""] if single else [f".{name}" for name in tested.names], confint)
    columns |= {"AveExpr": fit.linear.mean, "t" if single else "F": tests.statistic}
    if fit.mixed:
        columns["df"] = np.where(np.isnan(p), np.nan, tests.df)
    columns |= {"P.Value": p, "adj.P.Val": tests.p_values["adj.P.Val"]}
    if single and not lfc:
        columns["B"] = log_odds(tests.statistic, p, tests.estimates[0].error, tests.estimates[0].moderation)
    table = gene_table(fit.genes, columns | tests.p_values, _ranking(p, tests.statistic)[:n])
    p_column, adj_p_column = list(tests.p_values)[-2:]
    table.attrs = {
        "tested": tested.description + (f", beyond a {fit.unit.effect} of {lfc:g}" if lfc else ""),
        "direction": tested.direction._asdict() if tested.direction else None,
        "unit": str(fit.unit),
        **caveat_attrs(tests.caveats),
        "formula": fit.formula,
        "method": fit.method,
        "p_column": p_column,
        "adj_p_column": adj_p_column,
        "n_tested": int(np.count_nonzero(~np.isnan(p))),
        "n_significant": None if np.isnan(tests.adjusted).all() else int(np.count_nonzero(tests.adjusted < 0.05)),
    }
    log.info("%s", " ".join([f"Tested {table.attrs['tested']}.", *tested.caveats]))
    return table


def _estimates(tests: GeneTests, suffixes: list[str], confint: bool | float) -> dict[str, Floats]:
    level = confint and (0.95 if confint is True else fraction("confint", confint))
    if level == 1:
        raise InputError("confint must be True, or a level under 1.")
    columns = {}
    for suffix, estimate in zip(suffixes, tests.estimates, strict=True):
        columns[f"logFC{suffix}"] = estimate.value
        if level:
            margin = margin_of_error(estimate, level)
            columns |= {f"CI.L{suffix}": estimate.value - margin, f"CI.R{suffix}": estimate.value + margin}
    return columns


def _ranking(p: Floats, statistic: Floats) -> Ints:
    """By p-value, with NaN last. Ties, as among p-values that underflow, go by the statistic, then by position."""
    order = np.argsort(p)
    ranked = p[order]
    tied = np.flatnonzero(~(np.diff(ranked, prepend=-1) > 0) | ~(np.diff(ranked, append=2) > 0))
    genes = order[tied]
    order[tied] = genes[np.lexsort((genes, -np.abs(statistic[genes]), p[genes]))]
    return order
