"""Combine each study's effects into one table."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import special

from expr_pca.core.covariate import Covariate
from expr_pca.core.linear.pvalues import adjust_bh, t_two_sided
from expr_pca.core.meta import Estimator, Pooled, calibrated_p, pool
from expr_pca.core.types import Floats
from expr_pca.formula.contrasts import hypothesis
from expr_pca.messages import InputError, listing, log
from expr_pca.models.by_study import ByStudy, StudyEffects
from expr_pca.models.caveats import Caveat, CaveatKind, caveat_attrs
from expr_pca.study.annotation import gene_table
from expr_pca.study.columns import covariate
from expr_pca.study.design import FormulaValues
from expr_pca.study.matrix import check_orientation
from expr_pca.study.options import one_of

_ESTIMATORS: dict[str, Estimator] = {"random": "reml", "DL": "dl", "fixed": "fixed"}
_WORDS = {"random": "random effects (REML)", "DL": "random effects (DerSimonian-Laird)", "fixed": "a fixed effect"}


def meta_analysis(
    adata: AnnData,
    formula: str,
    coef: str | None = None,
    *,
    contrast: Any = None,
    study: str = "study",
    method: Literal["random", "DL", "fixed"] = "random",
    test: Literal["adjusted", "z", "knha"] = "adjusted",
    reference: Mapping[str, Any] | None = None,
    trend: bool = False,
    robust: bool = False,
) -> pd.DataFrame:
    """Fit and moderate each study alone, and combine their effects gene by gene, as metafor's `rma` does.

    Parameters
    ----------
    formula
        The model of one study, as for `lm_fit`. A term that does not vary within a study is left out there.
    coef, contrast
        One comparison, as for `top_table`. A study that cannot make it is left out, and named.
    study
        The column that names each sample's study.
    method
        "random" asks whether the effect holds in studies like these, with their variance estimated by REML; "DL" is the
        same with DerSimonian and Laird's estimate. "fixed" asks only about the average of these very studies.
    test
        "adjusted" allows for few studies and few samples: Hartung and Knapp's t, never with a smaller standard error
        (metafor's "adhoc"); for a fixed effect, Meier's t. "z" and "knha" are metafor's, and give too many false hits.
    reference, trend, robust
        As for `lm_fit` and `ebayes`.

    Returns
    -------
    The genes, most significant first: the annotation, `logFC`, `SE`, `CI.L`, `CI.R`, `AveExpr`, `t`, `df`, `P.Value`,
    `adj.P.Val`; the heterogeneity, `tau2`, `I2` (in percent), `Q` and `Q.P.Value`; `n_studies`; and `logFC.<study>` and
    `SE.<study>`. With random effects, a gene of one study has no p-value. `attrs` is as for `top_table`, and names
    the `studies` too.

    With few studies the default `P.Value` has almost no power, so it comes with `P.calibrated` and `adj.P.calibrated`,
    which judge the same t against all genes' with some studies' signs changed. Select genes by the last.
    """
    check_orientation(adata)
    estimator = _ESTIMATORS[one_of("method", method, _ESTIMATORS)]
    if one_of("test", test, ("adjusted", "z", "knha")) == "knha" and method == "fixed":
        raise InputError('test="knha" is a test of random effects. With method="fixed", give "adjusted" or "z".')
    studies = covariate(adata, study, factor=True)
    values = FormulaValues(adata, formula, reference)
    tested = hypothesis(values.design, coef, contrast)
    if len(tested.names) != 1:
        raise InputError(
            f"A meta-analysis combines one comparison at a time, and this is {len(tested.names)}: "
            f"{listing(tested.names)}. Name one, as in contrast=(column, level, baseline)."
        )
    found, caveats = _each_study(ByStudy(adata, formula, values, tested.contrasts[:, 0]), studies, trend, robust)
    effects, errors, dfs = np.array(
        [(one.estimate.value, one.estimate.standard_error, one.estimate.df) for one in found.values()]
    ).transpose(1, 0, 2)
    pooled = pool(effects, errors**2, estimator)
    columns = _tests(pooled, dfs, method, test, _average(found))
    if method != "fixed" and test == "adjusted":
        p = np.fmin(calibrated_p(effects, errors**2, estimator, columns["t"]), columns["P.Value"])
        columns |= {"P.calibrated": p, "adj.P.calibrated": adjust_bh(p)}
    p_column, adj_p_column = list(columns)[-2:]
    columns |= {"tau2": pooled.tau2, "I2": 100 * pooled.i2, "Q": pooled.q, "Q.P.Value": pooled.q_p_value}
    columns |= {"n_studies": pooled.n_studies.astype(float)}
    if method == "fixed":
        columns["tau2"] = np.zeros(adata.n_vars)
    for name, effect, error in zip(found, effects, errors, strict=True):
        columns |= {f"logFC.{name}": effect, f"SE.{name}": error}
    first = next(iter(found.values())).fit
    table = gene_table(first.genes, columns, np.lexsort((-np.abs(columns["t"]), columns[p_column])))
    table["n_studies"] = table["n_studies"].astype(int)
    table.attrs = {
        "tested": f"{tested.description}, across {len(found)} studies",
        "direction": tested.direction._asdict() if tested.direction else None,
        "unit": str(first.unit),
        **caveat_attrs([*(Caveat(CaveatKind.INTERACTION, text) for text in tested.caveats), *caveats]),
        "formula": formula,
        "method": f"each study's moderated effects, combined by {_WORDS[method]}",
        "p_column": p_column,
        "adj_p_column": adj_p_column,
        "n_tested": int(table["P.Value"].count()),
        "n_significant": int((table[adj_p_column] < 0.05).sum()),
        "studies": list(found),
    }
    log.info("%s", " ".join([f"Tested {table.attrs['tested']}.", *table.attrs["caveats"]]))
    return table


def _each_study(
    models: ByStudy, studies: Covariate, trend: bool, robust: bool
) -> tuple[dict[str, StudyEffects], list[Caveat]]:
    found, caveats = {}, []
    for code, name in enumerate(studies.levels or ()):
        rows = studies.values == code
        if reason := models.why_not(rows):
            caveats.append(Caveat(CaveatKind.UNTESTED, f"Study {name!r} was left out: {reason}."))
            continue
        try:
            found[name] = models.effects(rows, trend=trend, robust=robust)
        except InputError as error:
            raise InputError(f"Study {name!r}: {error}") from error
        caveats += found[name].fit.cautions
    if len(found) < 2:
        needed = f"A meta-analysis needs 2 studies that can each make the comparison, and has {len(found)}."
        raise InputError(" ".join([needed, *(caveat.text for caveat in caveats)]))
    return found, caveats


def _average(found: Mapping[str, StudyEffects]) -> Floats:
    """The mean of the studies' average expression."""
    return pd.DataFrame([one.fit.linear.mean for one in found.values()]).mean().to_numpy()


def _tests(pooled: Pooled, dfs: Floats, method: str, test: str, average: Floats) -> dict[str, Floats]:
    if test == "z":
        error, df = pooled.error, np.where((pooled.n_studies > 1) | (method == "fixed"), np.inf, np.nan)
    elif method == "fixed":
        error, df = pooled.meier(dfs)
    else:
        error, df = pooled.hartung_knapp(truncated=test == "adjusted")
    with np.errstate(divide="ignore", invalid="ignore"):
        t = pooled.effect / error
    p = t_two_sided(t, df)
    distinct, which = np.unique(df, return_inverse=True)  # inverting t is slow
    margin = special.stdtrit(distinct, 0.975)[which] * error
    return {
        "logFC": pooled.effect,
        "SE": error,
        "CI.L": pooled.effect - margin,
        "CI.R": pooled.effect + margin,
        "AveExpr": average,
        "t": t,
        "df": df,
        "P.Value": p,
        "adj.P.Val": adjust_bh(p),
    }
