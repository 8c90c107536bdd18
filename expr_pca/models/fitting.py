"""Fit a linear model to every gene."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from anndata import AnnData

from expr_pca.core.groups import Groups
from expr_pca.core.linear.normal import Blocking
from expr_pca.core.linear.weighting import Weighted, estimate_weighting
from expr_pca.formula.design import Design
from expr_pca.messages import InputError, StudyWarning
from expr_pca.models.calibration import Calibration
from expr_pca.models.data import check_for_quality, check_residual_df, given_sample_weights, model_data
from expr_pca.models.fit import Fit
from expr_pca.study.annotation import annotation
from expr_pca.study.columns import covariate
from expr_pca.study.corrected import describe, origin
from expr_pca.study.design import FormulaValues
from expr_pca.study.matrix import in_memory, matrix
from expr_pca.study.slots import say


def lm_fit(
    adata: AnnData,
    formula: str,
    *,
    weights: Any = "auto",
    sample_weights: Any = None,
    block: str | None = None,
    correlation: float | None = None,
    reference: Mapping[str, Any] | None = None,
    layer: str | None = None,
    allow_corrected: bool = False,
) -> Fit:
    """Fit a linear model to every gene, as limma's `voom`, `duplicateCorrelation` and `lmFit` do.

    Parameters
    ----------
    formula
        As in R: `"~ group + batch"`, `"~ 0 + group"`, `"~ genotype * ns(age, 3)"`. It sees the `obs` columns and the
        stored components `PC1`, `PC2`, ... Write `factor(x)` or `numeric(x)` to say what a column of numbers is.
        Terms may overlap, as nested batches do, so long as what is tested can be estimated.
    weights
        `"auto"` uses voom where the data came from counts, and `"voom"` insists on it. Otherwise `None`, a layer's
        name, or an array of samples × genes. A value of weight 0 is left out, as a missing value is.
    sample_weights
        `True` estimates each sample's quality (`arrayWeights`; with voom, `voomWithQualityWeights`). Or give them, as
        a column's name or one positive number per sample.
    block
        The subject column of a repeated-measures design. Samples of a subject are taken to be correlated.
    correlation
        That correlation, if it is not to be estimated.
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
    data, quality = _with_sample_weights(adata, data, sample_weights)
    if quality:
        check_for_quality(data, design, formula)
    data, subjects = _with_blocking(adata, data, block, correlation)
    data = estimate_weighting(data, design.matrix, sizes=sizes, quality=quality, subjects=subjects)
    linear = data.fit(design.matrix)
    if not linear.df.any():
        raise InputError(f"No gene has enough values to fit {formula!r} and measure the noise. Drop a term.")
    if data.voom:
        say(adata, "Gene models are fitted to the counts, with voom's precision weights.")
    if values.pca and values.pca.layer not in (layer, None):
        say(adata, f"The components in the formula are those of the layer {values.pca.layer!r}, as last stored.")
    caveats = _report_blocking(adata, block, design, subjects, data.blocking) if block and subjects else []
    if made := origin(adata, layer):
        caveats.append(f"The values were corrected by {describe(made)}, so the p-values are too small.")
    return Fit(
        formula=formula,
        samples=adata.obs_names,
        genes=annotation(adata),
        model=design,
        linear=linear,
        voom=data.voom,
        block=block if data.blocking else None,
        correlation=data.blocking.correlation if data.blocking else None,
        caveats=tuple(caveats),
        calibration=Calibration(values, values.pca, matrix(adata, values.pca.layer), data, linear)
        if values.pca
        else None,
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


def _with_blocking(
    adata: AnnData, data: Weighted, block: str | None, correlation: float | None
) -> tuple[Weighted, Groups | None]:
    """The data with the correlation given, or else the subjects within which it is still to be estimated."""
    if block is None:
        if correlation is not None:
            raise InputError("A correlation needs the subject column too: give block=.")
        return data, None
    subjects = Groups(covariate(adata, block, factor=True).values)
    in_memory(data.y, "A fit with a subject column (block= / --block)")
    if correlation is None:
        return data, subjects
    least = -1 / max(int(np.bincount(subjects.codes).max()) - 1, 1)
    if not isinstance(correlation, Real) or not least < float(correlation) < 1:
        raise InputError(f"The correlation within {block!r} must lie between {least:.3g} and 1, not {correlation!r}.")
    return replace(data, blocking=Blocking(subjects, float(correlation))), None


def _report_blocking(adata: AnnData, block: str, design: Design, subjects: Groups, found: Blocking | None) -> list[str]:
    """Say what became of the blocking, and return a caveat if its loss may mislead."""
    if found:
        say(adata, f"Samples of one {block!r} have a consensus correlation of {found.correlation:.3f}.")
    elif subjects.size == adata.n_obs:
        say(adata, f"Every sample has its own {block!r}, so there is no correlation to allow for.")
    elif any(term.variables[0].column == block for term in design.terms if len(term.parts) == 1):
        say(adata, f"{block!r} is in the formula, which already allows for it; no correlation is added.")
    else:
        caveat = (
            f"The correlation within {block!r} cannot be estimated: the model leaves too few subjects or repeats to "
            "compare. The samples are taken as independent, so p-values between subjects may be too small."
        )
        warnings.warn(caveat, StudyWarning, stacklevel=3)
        return [caveat]
    return []
