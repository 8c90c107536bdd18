"""Surrogate variable analysis."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core import blocks
from expr_pca.core.batch.audit import NEARLY_CONFOUNDED
from expr_pca.core.correction import surrogates
from expr_pca.core.linear.basis import Basis
from expr_pca.core.types import Floats
from expr_pca.messages import InputError, StudyWarning, counted, listing
from expr_pca.study import slots
from expr_pca.study.design import build_design
from expr_pca.study.matrix import check_orientation, expression, in_memory
from expr_pca.study.options import whole_number

_MAX_SAMPLES = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class SurrogateVariables:
    """Estimates of unrecorded sources of variation."""

    #: Samples × SV1, SV2, ...: centred vectors of unit length. It has no columns if none was found.
    variables: pd.DataFrame
    #: The model with the variables added, for `lm_fit`.
    formula: str

    @property
    def n_sv(self) -> int:
        return self.variables.shape[1]

    def __repr__(self) -> str:
        return f"SurrogateVariables({self.n_sv} for {counted(len(self.variables), 'sample')}; fit {self.formula!r})"


def sva(
    adata: AnnData, formula: str, *, n_sv: int | None = None, null: str = "~ 1", layer: str | None = None, seed: int = 0
) -> SurrogateVariables:
    """Estimate unrecorded sources of variation, to add to a model: iteratively reweighted SVA.

    Parameters
    ----------
    formula
        The full model: what is studied, and any recorded covariates.
    n_sv
        How many variables to estimate. By default, as many as stand out from permuted residuals, which may be none.
    null
        The terms of `formula` that are only adjusted for, such as ``"~ batch"`` for ``"~ group + batch"``.
    layer
        Use this layer instead of `X`.
    seed
        For the permutations.

    Returns
    -------
    The `variables`, their number `n_sv`, and the `formula` with them added.

    Notes
    -----
    Writes `obs["SV1"]`, `obs["SV2"]`, ..., and removes those of an earlier run. A missing value is replaced by the
    model's fitted value.
    """
    x = in_memory(expression(adata, layer), "SVA")
    check_orientation(adata)
    whole_number("seed", seed, 0)
    if adata.n_obs > _MAX_SAMPLES:
        raise InputError(f"SVA takes at most {_MAX_SAMPLES:,} samples, not {adata.n_obs:,}. Use leading components.")
    earlier = _earlier_variables(adata)
    design, adjusted_for = (_design(adata, model, earlier) for model in (formula, null))
    rank = _checked_rank(design, adjusted_for, formula, null)
    most = min(adata.n_obs - rank, adata.n_vars) - 1
    if most < 1:
        raise InputError(
            f"{counted(adata.n_obs, 'sample')} and {counted(adata.n_vars, 'gene')} leave no room for a surrogate "
            f"variable beside the {rank} columns of {formula!r}. Use a smaller model."
        )
    k = None if n_sv is None else whole_number("n_sv", n_sv, 0, most, "the model must keep a residual df")
    x = surrogates.completed(blocks.sliceable(x), design)
    k = min(surrogates.count(x, design, seed), most) if k is None else k
    vectors, reweighted = surrogates.estimate(x, design, adjusted_for, k) if k else (np.empty((adata.n_obs, 0)), True)
    if not reweighted:
        warnings.warn(
            f"No genes clearly follow the surrogate variables rather than {formula!r}, so none is added. They would be "
            "only the leading components of its residuals, which leave its effects as they are and make its p-values "
            "too small.",
            StudyWarning,
            stacklevel=2,
        )
        vectors, k = vectors[:, :0], 0
    names = [f"SV{number}" for number in range(1, k + 1)]
    result = SurrogateVariables(pd.DataFrame(vectors, adata.obs_names, names), " + ".join([formula.strip(), *names]))
    _warn_of_overlap(design, adjusted_for, vectors, formula)
    adata.obs = pd.DataFrame(adata.obs).drop(columns=earlier).assign(**dict(zip(names, vectors.T, strict=True)))
    slots.set_record(adata, "sva", {"formula": formula, "null": null, "layer": layer, "names": names, "seed": seed})
    if n_sv is None and reweighted:
        found = counted(k, "surrogate variable") if k else "no surrogate variable above the noise, and added no column"
        slots.say(adata, f"SVA found {found}. The model to fit is {result.formula}.")
    return result


def _earlier_variables(adata: AnnData) -> list[str]:
    """The columns of an earlier run. Others of that name are the user's, and are not written over."""
    ours = (slots.record(adata, "sva") or {}).get("names", [])
    present = [name for name in adata.obs.columns if re.fullmatch(r"SV[1-9]\d*", str(name))]
    if foreign := [name for name in present if name not in ours]:
        raise InputError(f"The sample sheet already has {listing(foreign)}, which SVA would write over. Rename them.")
    return present


def _design(adata: AnnData, formula: str, earlier: list[str]) -> Floats:
    """The model's columns, always with an intercept."""
    design = build_design(adata, formula)
    if used := [variable.column for variable in design.variables if variable.column in earlier]:
        raise InputError(f"{formula!r} uses {listing(used)}, which SVA is about to replace. Leave them out.")
    return np.column_stack([np.ones(adata.n_obs), design.matrix])


def _checked_rank(design: Floats, null: Floats, formula: str, null_formula: str) -> int:
    rank = Basis.of(design).rank
    if Basis.of(np.hstack([design, null])).rank > rank:
        raise InputError(f"The null model {null_formula!r} has terms that {formula!r} lacks. Add them to the formula.")
    if Basis.of(null).rank == rank:
        raise InputError(
            f"{formula!r} adds nothing to the null model {null_formula!r}, so SVA has no effect to protect. Name the "
            "phenotype in the formula; to look for structure without one, use ep.tl.pca."
        )
    return rank


def _warn_of_overlap(design: Floats, null: Floats, vectors: Floats, formula: str) -> None:
    basis = Basis.of(np.hstack([null, design]))
    studied = basis.q @ basis.added_by(slice(null.shape[1], None))
    adjusted = Basis.of(np.hstack([null, vectors])).q
    overlap = np.linalg.norm(adjusted.T @ studied, ord=2) ** 2
    if overlap > 1 - 1 / NEARLY_CONFOUNDED:
        warnings.warn(
            f"The surrogate variables share {overlap:.0%} of their variation with an effect in {formula!r}. The data "
            "can hardly tell them apart, and a model with both will find few genes. Compare results with and without "
            "them, or give a smaller n_sv.",
            StudyWarning,
            stacklevel=3,
        )
