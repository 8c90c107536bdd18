"""Fit a linear model to every gene."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from anndata import AnnData

from expr_pca.core.groups import Groups
from expr_pca.core.linear.normal import Blocking
from expr_pca.core.linear.weighting import Weighted
from expr_pca.formula.design import Design
from expr_pca.messages import InputError, option
from expr_pca.models.calibration import Calibration
from expr_pca.models.caveats import Caveat, CaveatKind
from expr_pca.models.data import (
    check_for_quality,
    check_residual_df,
    given_sample_weights,
    model_data,
    weighted,
)
from expr_pca.models.fit import Fit
from expr_pca.models.random import check_recurs, check_width, random_effects, report_convergence
from expr_pca.study.annotation import annotation
from expr_pca.study.columns import covariate
from expr_pca.study.corrected import describe, origin
from expr_pca.study.design import FormulaValues
from expr_pca.study.matrix import matrix
from expr_pca.study.noise import check_noise
from expr_pca.study.slots import say
from expr_pca.study.units import unit


def lm_fit(
    adata: AnnData,
    formula: str,
    *,
    weights: Any = "auto",
    sample_weights: Any = None,
    block: str | None = None,
    correlation: float | str | None = None,
    reference: Mapping[str, Any] | None = None,
    layer: str | None = None,
    allow_corrected: bool = False,
) -> Fit:
    """Fit a linear model to every gene, as `voomLmFit` and `lmFit` do; or a mixed model, as `lmer` does.

    Parameters
    ----------
    formula
        As in R: `"~ group + batch"`, `"~ 0 + group"`, `"~ genotype * ns(age, 3)"`. It sees the `obs` columns and the
        stored components `PC1`, `PC2`, ... Write `factor(x)` or `numeric(x)` to say what a column of numbers is.
        Terms may overlap, as nested batches do, so long as what is tested can be estimated. Random effects are
        written as in lme4: `(1 | subject)`, `(1 | site/subject)`, `(time | subject)`, `(time || subject)`.
    weights
        `"auto"` uses voom where the data came from counts, and takes no variance from zeros that the design fits
        exactly; for a saved EList it uses its weights. `"voom"` is plain voom. Otherwise `None`, a layer's name, or an
        array of samples × genes. A value of weight 0 is left out, as a missing value is.
    sample_weights
        `True` estimates each sample's quality (`arrayWeights`; with voom, `voomWithQualityWeights`). Or give them, as
        a column's name or one positive number per sample.
    block
        The subject column of a repeated-measures design. It is the same as `(1 | subject)` in the formula.
    correlation
        With `block`, limma's method instead: one correlation within subjects for all genes. `"consensus"` estimates it
        (`duplicateCorrelation`). Its p-values between subjects are too small for genes that vary most among them.
    reference
        `{column: level}`: the level that the others are compared with. By default it is the first in R's order.
    layer
        Fit this layer instead of `X`.
    allow_corrected
        Fit batch-corrected values, though their p-values are too small.

    Returns
    -------
    The fit, for `ebayes`. Nothing is written to `adata`.
    """
    data, sizes = model_data(adata, weights, layer, allow_corrected)
    values = FormulaValues(adata, formula, reference)
    design = values.design
    check_residual_df(design, formula)
    if not allow_corrected:
        check_noise(adata, data.y, design.matrix)
    data, quality = _with_sample_weights(adata, data, sample_weights)
    if quality:
        check_for_quality(data, design, formula)
    random = random_effects(values, block if correlation is None else None)
    terms, subjects = tuple(effect.term for effect in random), None
    if correlation is not None:
        data, subjects = _with_correlation(adata, data, values, block, correlation)
    data = weighted(
        adata, data, design, sizes, weights=weights, layer=layer, quality=quality, subjects=subjects, random=terms
    )
    linear, mixed = data.fit(design.matrix), None
    if not linear.df.any():
        raise InputError(f"No gene has enough values to fit {formula!r} and measure the noise. Drop a term.")
    if terms:
        check_width(linear, terms)
        mixed = data.fit_mixed(design.matrix, terms, linear)
    if data.voom:
        say(adata, "Gene models are fitted to the counts, with voom's precision weights.")
    if values.pca and values.pca.layer not in (layer, None):
        say(adata, f"The components in the formula are those of the layer {values.pca.layer!r}, as last stored.")
    if block and subjects:
        _report_blocking(adata, block, design, data.blocking)
    caveats = report_convergence(mixed, adata.var_names) if mixed else []
    if made := origin(adata, layer):
        text = f"The values were corrected by {describe(made)}, so the p-values are too small."
        caveats.append(Caveat(CaveatKind.CORRECTED, text))
    pca = values.pca
    return Fit(
        formula=formula,
        samples=adata.obs_names,
        genes=annotation(adata),
        model=design,
        data=data,
        unit=unit(adata),
        linear=linear,
        random=tuple(random),
        mixed=mixed,
        block=block if mixed or data.blocking else None,
        cautions=tuple(caveats),
        calibration=Calibration(values, pca, matrix(adata, pca.layer), data, linear, terms) if pca else None,
    )


def _with_sample_weights(adata: AnnData, data: Weighted, wanted: Any) -> tuple[Weighted, bool]:
    """The data with the sample weights given, and whether they are still to be estimated."""
    if wanted is None or wanted is False:
        return data, False
    if data.sample_weights is not None:
        raise InputError("Both weights and sample_weights give a weight for each sample. Give only one of them.")
    return (
        (data, True) if wanted is True else (replace(data, sample_weights=given_sample_weights(adata, wanted)), False)
    )


def _with_correlation(
    adata: AnnData, data: Weighted, values: FormulaValues, block: str | None, correlation: float | str
) -> tuple[Weighted, Groups | None]:
    """The data with the correlation given, or else the subjects within which it is still to be estimated."""
    if values.random:
        raise InputError("Give either random effects in the formula or a correlation for all genes, not both.")
    if block is None:
        raise InputError(f"A correlation needs the subject column too: give {option('block')}.")
    subjects = Groups(covariate(adata, block, factor=True).values)
    check_recurs(block, subjects)
    if isinstance(correlation, str) and correlation == "consensus":
        return data, subjects
    least = -1 / (int(np.bincount(subjects.codes).max()) - 1)
    if not isinstance(correlation, Real) or not least < float(correlation) < 1:
        raise InputError(
            f'The correlation within {block!r} must be "consensus" or lie between {least:.3g} and 1, '
            f"not {correlation!r}."
        )
    return replace(data, blocking=Blocking(subjects, float(correlation))), None


def _report_blocking(adata: AnnData, block: str, design: Design, found: Blocking | None) -> None:
    """Say what became of the consensus correlation. Stop if there is none and the samples are not independent."""
    if found:
        say(adata, f"Samples of one {block!r} have a consensus correlation of {found.correlation:.3f}.")
    elif any(term.variables[0].column == block for term in design.terms if len(term.parts) == 1):
        say(adata, f"{block!r} is in the formula, which already allows for it; no correlation is added.")
    else:
        raise InputError(
            f"The correlation within {block!r} cannot be estimated: the model leaves too few subjects or repeats to "
            "compare. Drop a term, give the correlation as a number, or add subjects."
        )
