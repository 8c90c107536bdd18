"""Settle what a matrix holds: from what the user says, what its file says, and the values."""

import numpy as np
from anndata import AnnData

from expr_pca.core.normalize.mixed import Shapes, abundances_among_counts, logged_among_unlogged, on_smaller_log_scale
from expr_pca.core.normalize.origins import logged_counts
from expr_pca.core.types import Floats, Mask, Matrix
from expr_pca.core.values import (
    Kind,
    excerpt,
    have_zeros_for_gaps,
    linear_kind,
    look_like_cycles,
    plainly_unlogged,
    recognise,
)
from expr_pca.messages import InputError, counted, for_reader, listing, option
from expr_pca.study import slots
from expr_pca.study.corrected import origin

#: The values that mean "as they are".
AS_GIVEN = ("log", "log2")
#: The probe ids of Affymetrix, Illumina and Agilent arrays.
_PROBE = r".+_at|ILMN_\d+|A_\d+_P\d+"


def choices() -> str:
    """How to say what the values are."""
    return for_reader(python='values="counts", "linear" or "log"', terminal="--values counts, linear or log")


def kind_of_values(adata: AnnData, x: Matrix, values: str, layer: str | None) -> Kind:
    """Stops where the kind cannot be told, or is not the same for all samples."""
    if values in AS_GIVEN:
        return "log"
    shapes = Shapes.of(x)
    if (logged := logged_among_unlogged(shapes)) is not None:
        raise _two_scales(adata, logged, "on a log scale", "unlogged", shapes)
    if values == "counts":
        return "counts"
    if values == "linear":
        return linear_kind(excerpt(x))
    if (abundances := abundances_among_counts(shapes)) is not None:
        raise _two_scales(adata, abundances, "in smaller units, such as TPM", "in counts", shapes)
    kind = _recognised(adata, x, layer)
    if kind == "log" and (smaller := on_smaller_log_scale(x, shapes)) is not None and not logged_counts(x):
        raise _two_scales(adata, smaller, "on a narrower scale (another log, z-scores or ratios)", "not", shapes)
    return kind


def _recognised(adata: AnnData, x: Matrix, layer: str | None) -> Kind:
    made = origin(adata, layer) or (slots.record(adata, "read") if layer is None else None) or {}
    # What a file's format or a correction says counts only while the numbers still bear it out.
    if made.get("values") == "log" and not plainly_unlogged(x):
        return "log"
    kind = recognise(x)
    if made.get("values") == "counts" and kind != "log":
        return "counts"
    if kind == "counts" and adata.var_names[:200].astype(str).str.fullmatch(_PROBE).mean() > 0.5:
        return "intensity"
    if kind == "log":
        _check_log_values(excerpt(x, n_genes=None if x.shape[1] < 4000 else 2000))
    if kind is None:
        low, middle, high = np.nanquantile(excerpt(x), [0, 0.5, 1])
        raise InputError(
            f"The values (from {low:.4g} to {high:.4g}, median {middle:.4g}) are not clearly counts, unlogged or on a "
            f"log scale, and the results depend on it. Say which with {choices()}."
        )
    return kind


def _check_log_values(table: Floats) -> None:
    as_they_are = f"To use them as they are, give {option('values', 'log')}."
    if look_like_cycles(table):
        raise InputError(
            "The values look like qPCR Ct values. A higher Ct is less RNA, so every fold change would have the wrong "
            f"sign. Give −ΔCt: the reference genes' mean Ct less each gene's. {as_they_are}"
        )
    if have_zeros_for_gaps(table):
        raise InputError(
            f"The values are on a log scale, from {table[table > 0].min():.3g} up, but some are 0. If that marks a "
            f"missing value it would pass for a huge change: leave those cells empty. {as_they_are}"
        )


def _two_scales(adata: AnnData, first: Mask, first_scale: str, other_scale: str, shapes: Shapes) -> InputError:
    def described(samples: Mask, scale: str) -> str:
        verb = "is" if samples.sum() == 1 else "are"
        return (
            f"{counted(int(samples.sum()), 'sample')} {verb} {scale}, with values up to about "
            f"{np.nanmedian(shapes.top[samples]):,.1f}: {listing(adata.obs_names[samples])}"
        )

    return InputError(
        f"The samples are on two different scales. {described(first, first_scale)}. {described(~first, other_scale)}. "
        f"Keep each set apart and join them with {for_reader(python='ep.merge', terminal='expr-pca merge')}, which "
        f"normalises each, or leave one set out ({option('exclude')})."
    )
