"""Bring any kind of expression values to a log scale."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.blocks import Tile, per_gene, take_genes, transform
from expr_pca.core.normalize import expressed, log_cpm, quantile_normalize, sample_totals, tmm
from expr_pca.core.normalize.counts import samples_needed
from expr_pca.core.normalize.unlogged import DETECTED, detected, intensity_floor
from expr_pca.core.types import Mask, Matrix
from expr_pca.core.values import Kind, excerpt, linear_kind, plainly_unlogged, recognise
from expr_pca.messages import InputError, counted, listing
from expr_pca.study import columns, filtering, slots
from expr_pca.study.columns import Columns
from expr_pca.study.corrected import origin, set_origin
from expr_pca.study.matrix import check_orientation, matrix

Values = Literal["auto", "counts", "linear", "log"]
_CHOICES = 'values="counts", "linear" or "log" (--values)'


@dataclass(frozen=True)
class _Logged:
    """What normalising gives, worked out before the AnnData is touched."""

    x: Matrix
    note: str
    record: dict[str, Any] = field(default_factory=dict)
    keep: Mask | None = None
    counts: Matrix = None
    library: pd.DataFrame | None = None


def normalize(
    adata: AnnData,
    *,
    values: Values = "auto",
    group: Columns = None,
    design: str | None = None,
    quantile: bool = False,
    missing_as_zero: bool = False,
    layer: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Put `X` on a log2 scale, and say what its values were taken for.

    Counts get edgeR's filterByExpr, TMM and log-CPM. TPM and FPKM lose their unexpressed genes and become
    log2(x + 1). Array intensities are floored if any is zero or negative, then logged. Log values stay as they are.

    Parameters
    ----------
    values
        What the matrix holds. "auto" recognises it, and stops to ask where it cannot be told.
    group
        The phenotype column(s). A gene is kept if it is expressed in as many samples as the smallest group has; several
        columns are crossed. With neither this nor `design`, that is 3 samples or 5% of them, whichever is more.
    design
        The formula that will be fitted. Alone, it sets the group size as in edgeR's ``filterByExpr(y, design)``.
        Beside `group`, its other terms cannot lower that size below 2 samples or 5% of them.
    quantile
        Also give every sample the same distribution.
    missing_as_zero
        Read a missing count as 0, as is right for a table merged from per-sample lists of detected genes.
    layer
        Make `X` from this layer, such as the counts that `combat_seq` gave.
    copy
        Return a changed copy and leave `adata` alone.

    Notes
    -----
    Replaces `X` and drops the filtered genes. For counts, also writes `layers["counts"]` and `obsm["library"]`
    (`size`, `norm_factor`); other counts that this displaces move to `layers["raw_counts"]`.
    """
    x = matrix(adata, layer)
    check_orientation(adata)
    before = slots.record(adata, "normalize") if layer is None else None
    if before and not before.get("as_given") and not plainly_unlogged(x):
        done = _Logged(x, "The values are already normalised, and were not logged again.", before)
    else:
        done = _to_log_scale(adata, x, _kind(adata, x, values, layer), group, design, missing_as_zero)
        done.record["as_given"] = values == "log"
    if quantile:
        note = f"{done.note} Then quantile-normalised."
        done = replace(done, x=quantile_normalize(done.x), note=note, record={**done.record, "quantile": True})
    target = adata.copy() if copy else adata
    _store(target, done, layer, unchanged=done.x is x and layer is None)
    return target if copy else None


def _kind(adata: AnnData, x: Matrix, values: str, layer: str | None) -> Kind:
    if values == "auto":
        made = origin(adata, layer) or (slots.record(adata, "read") if layer is None else None) or {}
        # What a file's format or a correction says counts only while the numbers still bear it out.
        known = made.get("values")
        if known == "counts" and recognise(x) != "log":
            return "counts"
        if known == "log" and not plainly_unlogged(x):
            return "log"
    if values in ("counts", "log"):
        return "counts" if values == "counts" else "log"
    if values == "linear":
        return linear_kind(excerpt(x))
    if values != "auto":
        raise InputError(f"{values!r} is not a kind of values. Give {_CHOICES}.")
    if kind := recognise(x):
        return kind
    low, middle, high = np.nanquantile(excerpt(x), [0, 0.5, 1])
    raise InputError(
        f"The values (from {low:.4g} to {high:.4g}, median {middle:.4g}) are not clearly counts, unlogged or on a "
        f"log scale, and the results depend on it. Say which with {_CHOICES}."
    )


def _to_log_scale(
    adata: AnnData, x: Matrix, kind: Kind, group: Columns, design: str | None, missing_as_zero: bool
) -> _Logged:
    groups = columns.covariates(adata, group, complete=False)
    if kind == "counts":
        return _from_counts(adata, x, filtering.group_size(adata, groups, design), missing_as_zero)
    if kind == "abundance":
        return _from_abundances(x, filtering.group_size(adata, groups, design))
    if kind == "intensity":
        return _from_intensities(x)
    return _Logged(x, "The values are taken to be on a log scale, and are used as they are.", {"values": "log"})


def _in_samples(group_size: float) -> str:
    return f"in at least {counted(math.ceil(samples_needed(group_size)), 'sample')}"


def _from_counts(adata: AnnData, x: Matrix, group_size: float, missing_as_zero: bool) -> _Logged:
    if missing_as_zero:
        x = transform(lambda tile: np.where(np.isnan(tile.values), 0, tile.values), x)
    sizes, negatives = sample_totals(x)
    if negatives.any():
        raise InputError(
            f"Counts cannot be negative, but some are in {listing(adata.obs_names[negatives > 0])}. "
            f"Say what the values are with {_CHOICES}."
        )
    if not np.isfinite(sizes).all():
        raise InputError(
            f"Some counts are missing or infinite in {listing(adata.obs_names[~np.isfinite(sizes)])}. If a missing "
            "count means no reads, give missing_as_zero=True (--missing-as-zero); if not, remove those genes."
        )
    _check_reads(adata, sizes, "no reads")
    keep = expressed(x, sizes, group_size)
    counts = _kept(x, keep, "about 10 reads")
    if counts is not x:
        sizes, _ = sample_totals(counts)
        _check_reads(adata, sizes, "no reads in any expressed gene")
    factors = tmm(counts, sizes)
    note = (
        f"The values are taken for counts{' (0 where missing)' if missing_as_zero else ''}: kept {keep.sum():,} of "
        f"{counted(len(keep), 'gene')} (expressed {_in_samples(group_size)}), then TMM and log2-CPM."
    )
    record = {"values": "counts", "genes_before": len(keep), "group_size": group_size}
    library = pd.DataFrame({"size": sizes, "norm_factor": factors}, index=adata.obs_names)
    return _Logged(log_cpm(counts, sizes * factors), note, record, keep, counts, library)


def _check_reads(adata: AnnData, sizes: np.ndarray, problem: str) -> None:
    if (empty := sizes == 0).any():
        raise InputError(
            f"There are {problem} for {listing(adata.obs_names[empty])}. Leave such samples out (exclude= / --exclude)."
        )


def _from_abundances(x: Matrix, group_size: float) -> _Logged:
    keep = detected(x, group_size)
    note = (
        f"The values are taken for unlogged abundances (TPM, FPKM): kept {keep.sum():,} of "
        f"{counted(len(keep), 'gene')} (above {DETECTED} {_in_samples(group_size)}), then log2(x + 1)."
    )
    record = {"values": "linear", "kind": "abundance", "genes_before": len(keep), "group_size": group_size}
    logged = transform(lambda tile: np.log2(np.maximum(tile.values, 0) + 1), _kept(x, keep, f"over {DETECTED}"))
    return _Logged(logged, note, record, keep)


def _from_intensities(x: Matrix) -> _Logged:
    floor = intensity_floor(x)
    note = "The values are taken for unlogged intensities: log2."
    if floor:

        def n_below(tile: Tile) -> np.ndarray:
            return np.count_nonzero(tile.values < floor, axis=0)

        raised = int(per_gene(n_below, x).sum())
        note += (
            f" Some are zero or negative, so those under {floor:.3g} were first raised to it "
            f"({counted(raised, 'value')}, {raised / (x.shape[0] * x.shape[1]):.1%})."
        )
    logged = transform(lambda tile: np.log2(np.maximum(tile.values, floor)), x)
    return _Logged(logged, note, {"values": "linear", "kind": "intensity", "floor": floor})


def _kept(x: Matrix, keep: Mask, enough: str) -> Matrix:
    if not keep.any():
        raise InputError(
            f"No gene has {enough} in enough samples to be analysed. If it is not that kind of data, give {_CHOICES}."
        )
    return x if keep.all() else take_genes(x, np.flatnonzero(keep))


def _store(adata: AnnData, done: _Logged, layer: str | None, *, unchanged: bool) -> None:
    made = origin(adata, layer)
    if adata.is_view:
        adata._init_as_actual(adata.copy())
    if done.counts is not None and layer != slots.COUNTS:
        displaced = adata.layers.get(slots.COUNTS, adata.X if layer else None)
        if displaced is not None:
            adata.layers["raw_counts"] = displaced
    if done.keep is not None and not done.keep.all():
        adata.X = None  # about to be replaced: spare the copy of its subset
        adata._inplace_subset_var(done.keep)
    if not unchanged:
        adata.X = done.x
    if done.counts is not None:
        adata.layers[slots.COUNTS], adata.obsm[slots.LIBRARY] = done.counts, done.library
    slots.set_record(adata, "normalize", done.record)
    set_origin(adata, "X", made and {**made, "values": "log"})
    slots.say(adata, done.note)
