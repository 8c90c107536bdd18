"""The values and weights that a per-gene model is fitted to, checked."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core import blocks
from expr_pca.core.groups import Groups
from expr_pca.core.linear.basis import Basis
from expr_pca.core.linear.voom import NoTrendError, voom_log_cpm
from expr_pca.core.linear.weighting import Weighted, estimate_weighting
from expr_pca.core.linear.zeros import exact_zeros
from expr_pca.core.mixed.terms import RandomTerm
from expr_pca.core.types import Floats, Matrix
from expr_pca.formula.design import Design
from expr_pca.messages import InputError, counted, listing, option
from expr_pca.models.merged import has_study_weights, study_weights
from expr_pca.study import slots
from expr_pca.study.corrected import describe, one_step_formula, origin
from expr_pca.study.matrix import check_orientation, expression, in_memory, library_sizes, matrix

#: Quality weights solve a samples × samples system.
_MAX_QUALITY_SAMPLES = 5000


def model_data(
    adata: AnnData, weights: Any, layer: str | None, allow_corrected: bool
) -> tuple[Weighted, Floats | None]:
    """The values with any weights given, and the library sizes if voom is to be used."""
    matrix(adata, layer)
    check_orientation(adata)
    by_counts = _is_plain_voom(weights)  # fits the counts, whatever X holds
    if (made := origin(adata, layer) or (by_counts and origin(adata, slots.COUNTS))) and not allow_corrected:
        raise InputError(
            f"These values were corrected by {describe(made)}, and tests on corrected data give too many false hits. "
            f'Fit the uncorrected data in one step, with the design "{one_step_formula(made)}". To go on regardless, '
            f"give {option('allow_corrected', True)}."
        )
    name = weights if isinstance(weights, str) else None
    if _is_by_study(adata, weights, layer):
        return Weighted(expression(adata)), None
    if name in ("auto", "voom"):
        sizes = library_sizes(adata) if layer in (None, slots.COUNTS) and slots.COUNTS in adata.layers else None
        if sizes is not None:
            return Weighted(_log_counts(adata, sizes, check=name == "auto" and layer is None)), sizes
        if name == "voom":
            raise InputError("voom needs counts that have been through ep.pp.normalize, and no other layer.")
        if layer is None and (slots.record(adata, "normalize") or {}).get("values") == "counts":
            slots.say(adata, "The counts or library sizes behind X are gone, so the model is fitted without voom.")
    y = expression(adata, layer)
    if name == "auto" and layer is None and _has_saved_weights(adata):
        slots.say(adata, "Gene models use the precision weights that were saved with the data, as limma does.")
        name = "weights"
    if weights is None or name == "auto":
        return Weighted(y), None
    if name is None and not hasattr(weights, "ndim"):
        weights = _numbers(weights)
    if name is None and weights.ndim == 1:
        return Weighted(y, sample_weights=given_sample_weights(adata, weights)), None
    return Weighted(y, _given_weights(adata, matrix(adata, name) if name else weights)), None


def weighted(
    adata: AnnData,
    data: Weighted,
    design: Design,
    sizes: Floats | None,
    *,
    weights: Any,
    layer: str | None,
    quality: bool,
    subjects: Groups | None = None,
    random: Sequence[RandomTerm] = (),
) -> Weighted:
    """The data with all that is to be estimated before the fit: see `estimate_weighting`."""
    if sizes is not None and not _is_plain_voom(weights):
        data = replace(data, zeros=exact_zeros(matrix(adata, slots.COUNTS), design.matrix))
    try:
        if _is_by_study(adata, weights, layer):
            data = replace(data, weights=study_weights(adata, data.y, design.matrix), by_study=True)
        return estimate_weighting(data, design.matrix, sizes=sizes, quality=quality, subjects=subjects, random=random)
    except NoTrendError as error:
        raise InputError("voom needs at least 2 genes whose counts vary. Fit without it: weights=None.") from error


def _is_plain_voom(weights: Any) -> bool:
    return isinstance(weights, str) and weights == "voom"


def _has_saved_weights(adata: AnnData) -> bool:
    """Whether the data is an EList that R's voom made."""
    return "weights" in adata.layers and (slots.record(adata, "read") or {}).get("format") == "R data"


def _is_by_study(adata: AnnData, weights: Any, layer: str | None) -> bool:
    return isinstance(weights, str) and weights in ("auto", "voom") and layer is None and has_study_weights(adata)


def check_unchanged(again: Floats, fitted: Floats) -> None:
    """Stop unless a result that was worked out again from the data is the one in the fit."""
    if not np.allclose(again, fitted, rtol=1e-6, atol=1e-6, equal_nan=True):
        raise InputError("The data has been changed since this model was fitted. Run ep.tl.lm_fit again.")


def check_residual_df(design: Design, formula: str, needed: int = 1, purpose: str = "A test") -> None:
    n = len(design.matrix)
    if n - design.matrix.shape[1] < needed and (df := n - Basis.of(design.matrix).rank) < needed:
        raise InputError(
            f"{formula!r} has {counted(n - df, 'free coefficient')} for {counted(n, 'sample')}. {purpose} needs at "
            f"least {counted(needed, 'sample')} more than that, to measure the noise: add replicates or drop a term."
        )


def check_for_quality(data: Weighted, design: Design, formula: str) -> None:
    in_memory(data.y, "Estimating sample weights")
    check_residual_df(design, formula, 2, "Estimating sample weights")
    if len(design.matrix) > _MAX_QUALITY_SAMPLES:
        raise InputError(f"Sample weights are estimated for at most {_MAX_QUALITY_SAMPLES:,} samples. Give your own.")


def given_sample_weights(adata: AnnData, weights: Any) -> Floats:
    """From a column's name, a Series (matched by id) or an array."""
    if isinstance(weights, str):
        if weights not in adata.obs:
            raise InputError(f"The sample sheet has no column {weights!r} to take sample weights from.")
        weights = adata.obs[weights]
    if isinstance(weights, pd.Series):
        weights = _by_id(weights, adata.obs_names, "samples")
    values = _numbers(weights)
    if values.shape != (adata.n_obs,):
        raise InputError(f"Sample weights must be one number for each of the {adata.n_obs:,} samples.")
    if (bad := ~(np.isfinite(values) & (values > 0))).any():
        raise InputError(
            f"Sample weights must be positive, and are not for {listing(adata.obs_names[bad])}. "
            "To give a sample no weight, leave it out."
        )
    return values.copy()


def _given_weights(adata: AnnData, weights: Any) -> Matrix:
    if isinstance(weights, pd.DataFrame):
        by_gene = weights.T if all(name in adata.obs_names for name in weights.index) else weights
        weights = _by_id(_by_id(by_gene, adata.var_names, "genes").T, adata.obs_names, "samples")
    if not blocks.is_lazy(weights) and not blocks.is_sparse(weights):
        weights = _numbers(weights)
    if weights.shape == adata.shape[::-1] != adata.shape:
        weights = weights.T
    if weights.shape != adata.shape:
        raise InputError(
            f'weights must be "auto", None, a layer\'s name, or an array of {adata.n_obs:,} samples × '
            f"{adata.n_vars:,} genes (or of one per sample), not of shape {weights.shape}."
        )
    bad = blocks.per_gene(lambda tile: (~(np.isfinite(tile.values) & (tile.values >= 0))).sum(axis=0), weights) > 0
    if bad.any():
        raise InputError(f"Weights must be finite and not negative, and are not for {listing(adata.var_names[bad])}.")
    return weights


def _by_id(table: Any, ids: pd.Index, kind: str) -> Any:
    if table.index.equals(ids):
        return table
    if len(absent := ids.difference(table.index)) or not table.index.is_unique:
        raise InputError(f"The weights must name each of the {kind} once. They lack {listing(absent) or 'none'}.")
    return table.loc[ids]


def _numbers(weights: Any) -> Floats:
    try:
        return np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The weights must be numbers: {error}.") from error


def _log_counts(adata: AnnData, sizes: Floats, *, check: bool) -> Matrix:
    counts, quantile = matrix(adata, slots.COUNTS), slots.record(adata, "normalize").get("quantile")
    if check and not _reflects(adata.X, counts, sizes, quantile):
        raise InputError(
            "X has been changed since it was made from the counts, so voom, which fits the counts, would ignore the "
            'change. Give weights=None to fit X as it is, or weights="voom" to fit the counts.'
        )
    return voom_log_cpm(counts, sizes, quantile=bool(quantile))


def _reflects(x: Matrix, counts: Matrix, sizes: Floats, quantile: bool) -> bool:
    """Whether X is still the log-CPM of the counts, if lazy in its first chunk. Samples or genes may have gone."""
    if blocks.is_lazy(counts) or blocks.is_lazy(x):
        rows, cols = (slice(lengths[0]) for lengths in (counts if blocks.is_lazy(counts) else x).chunks)
        x, counts, sizes = blocks.dense(x[rows, cols]), blocks.dense(counts[rows, cols]), sizes[rows]
    logged, reads = (blocks.dense(m[:, :: max(m.shape[1] // 200, 1)]) for m in (x, counts))
    if quantile:  # only the order within each sample is left to check, in some genes
        return bool((np.diff(np.take_along_axis(logged, np.argsort(reads, axis=1), axis=1)) >= -1e-4).all())

    def misfits(tile: blocks.Tile, reads: Floats) -> np.ndarray:
        expected = reads * (per_million / sizes[tile.rows, None])
        expected += kappa * per_million
        np.log2(expected, out=expected)
        expected -= tile.values
        return np.array(int(not -1e-4 <= expected.min() <= expected.max() <= 1e-4))

    # log-CPM is log2((share + κ) / (1 + 2κ) × 10⁶), for one small κ that depends on the samples there were at the time.
    with np.errstate(all="ignore"):
        share, shown = reads / sizes[:, None], np.exp2(logged) / 1e6
        kappa = ((shown - share) / (1 - 2 * shown)).flat[share.argmin()]
        per_million = 1e6 / (1 + 2 * kappa)
        by_column = isinstance(x, np.ndarray) and x.flags.f_contiguous
        return not blocks.total(misfits, x, counts, split="genes" if by_column else "samples")
