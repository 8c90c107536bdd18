"""One gene's model, as a statsmodels result."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from expr_pca.core import blocks
from expr_pca.core.groups import crossed, indicators
from expr_pca.core.linear.basis import Basis
from expr_pca.core.types import Floats, Ints, Mask
from expr_pca.formula.random import RandomEffect
from expr_pca.messages import InputError, StudyWarning, listing
from expr_pca.models.data import check_unchanged
from expr_pca.models.fit import Fit, check_fit
from expr_pca.study.genes import find_gene

#: statsmodels searches over Cholesky factors, so it cannot start from a variance of exactly 0.
_LEAST_START = 1e-10


def gene_model(fit: Fit, gene: str) -> Any:
    """One gene's model as a statsmodels result, for its `summary()`, residuals and influence.

    It has the values, weights and design of `fit`, and so its coefficients. Its tests are statsmodels' own: they are
    not moderated, they count exact zeros as residual df, and in a mixed model they take the df to be infinite.

    Parameters
    ----------
    fit
        The result of `lm_fit` or `ebayes`. The data must not have been changed since.
    gene
        Its id or symbol.

    Returns
    -------
    The result of `OLS`; of `WLS` under weights; of `GLS` under a correlation for all genes; or of `MixedLM`. That
    takes no weights, so each sample's row is multiplied by the root of its weight, and so are its residual and fitted
    value. Samples without a value are left out.
    """
    check_fit(fit)
    position = find_gene(fit.genes, gene)
    data = fit.data.take(np.array([position]))
    y, w = blocks.dense(data.y)[:, 0], np.ones(len(fit.samples))
    if fit.linear.df[position] < 1:
        raise InputError(f"Gene {gene!r} has too few values to fit {fit.formula!r} and measure the noise.")
    check_unchanged(np.asarray(y[np.isfinite(y)].mean()), fit.linear.mean[position])
    if data.weights is not None:
        w *= blocks.dense(data.weights)[:, 0]
    if data.sample_weights is not None:
        w *= data.sample_weights
    used = np.isfinite(y) & (w > 0)
    values = pd.Series(y, fit.samples, name=fit.genes.index[position])[used]
    design, w = _independent_columns(fit.design[used]), w[used]
    if fit.mixed:
        return _mixed(fit, position, values, design, np.sqrt(w), used)

    from statsmodels.regression.linear_model import GLS, OLS, WLS

    if data.blocking:
        subjects = data.blocking.subjects.codes[used]
        correlations = np.where(subjects[:, None] == subjects, data.blocking.correlation, 0.0)
        np.fill_diagonal(correlations, 1)
        return GLS(values, design, correlations / np.sqrt(np.outer(w, w))).fit()
    return (OLS(values, design) if (w == 1).all() else WLS(values, design, w)).fit()


def _independent_columns(design: pd.DataFrame) -> pd.DataFrame:
    """Without each column that those before it span, as in R."""
    x = design.to_numpy()
    if Basis.of(x).rank == x.shape[1]:
        return design
    adds = np.diff([0, *(Basis.of(x[:, : i + 1]).rank for i in range(x.shape[1]))]) > 0
    warnings.warn(
        f"The columns {listing(design.columns[~adds])} repeat others and are left out. The coefficients of those "
        "others then hold their effects too.",
        StudyWarning,
        stacklevel=3,
    )
    return design.loc[:, adds]


def _mixed(fit: Fit, position: int, values: pd.Series, design: pd.DataFrame, root: Floats, used: Mask) -> Any:
    """MixedLM has one grouping, whose own effects may be correlated; other terms are variance components within it."""
    from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMParams, VCSpec

    residual = fit.sigma.iloc[position] ** 2
    if fit.mixed is None or np.isnan(residual):
        raise InputError(f"The mixed model of {values.name!r} has no fit: it is constant, or did not converge.")
    ratios = {
        effect: matrices[position] / residual + _LEAST_START * np.eye(effect.term.width)
        for effect, matrices in zip(fit.random, fit.mixed.term_covariances(), strict=True)
    }
    outer = _outermost(fit.random)
    inner = [effect for effect in fit.random if effect is not outer]
    groups = outer.codes[used] if outer else np.zeros(len(values), dtype=np.intp)
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    columns = {effect: effect.varying.matrix[used] * root[:, None] for effect in fit.random}
    components = [[_by_group(e.codes[used][rows], columns[e][rows]) for rows in members] for e in inner]
    labels = [[[str(i) for i in range(block.shape[1])] for block in own] for own in components]
    model = MixedLM(
        values * root,
        design.mul(root, axis=0),
        groups,
        pd.DataFrame(columns[outer], values.index, [name for name, i, j in outer.components() if i == j])
        if outer
        else None,
        VCSpec([effect.components()[0][0] for effect in inner], labels, components) if inner else None,
    )
    start = MixedLMParams.from_components(
        np.zeros(design.shape[1]),
        ratios[outer] if outer else np.empty((0, 0)),
        vcomp=np.array([ratios[effect].item() for effect in inner]),
    )
    return model.fit(start_params=start)


def _outermost(effects: tuple[RandomEffect, ...]) -> RandomEffect | None:
    """The term within whose groups all the others lie, each a single column; None if single columns cross."""
    for outer in effects:
        others = [effect for effect in effects if effect is not outer]
        if all(e.term.width == 1 and crossed(e.codes, outer.codes).max() == e.codes.max() for e in others):
            return outer
    if any(effect.term.width > 1 for effect in effects):
        raise InputError(
            "statsmodels cannot hold correlated random effects beside others that are not nested in them. Write the "
            "term with ||, or read this gene from the fit's coefficients and variance_components."
        )
    return None


def _by_group(codes: Ints, column: Floats) -> Floats:
    present, codes = np.unique(codes, return_inverse=True)
    return indicators(codes, len(present)) * column
