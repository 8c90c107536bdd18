"""Bring any kind of expression values to a log scale."""

from dataclasses import replace
from typing import Literal

import numpy as np
from anndata import AnnData

from expr_pca.core.blocks import per_sample, transform
from expr_pca.core.normalize import quantile_normalize
from expr_pca.core.normalize.origins import bases_per_read, logged_counts
from expr_pca.core.types import Mask, Matrix
from expr_pca.core.values import plainly_unlogged
from expr_pca.messages import InputError, option
from expr_pca.pp._kind_of_values import AS_GIVEN, choices, kind_of_values
from expr_pca.pp._log_scale import Logged, at_one_level, from_abundances, from_counts, from_intensities, from_logs
from expr_pca.study import columns, filtering, slots
from expr_pca.study.columns import Columns
from expr_pca.study.corrected import origin, set_origin
from expr_pca.study.filtered_out import keep_tally
from expr_pca.study.matrix import check_orientation, matrix
from expr_pca.study.units import Unit

Values = Literal["auto", "counts", "linear", "log", "log2"]


def normalize(
    adata: AnnData,
    *,
    values: Values = "auto",
    group: Columns = None,
    design: str | None = None,
    rescale: bool | None = None,
    quantile: bool = False,
    missing_as_zero: bool = False,
    layer: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Put `X` on a log scale and its samples on one scale, and say what its values were taken for.

    Counts get edgeR's filterByExpr, TMM and log2-CPM; so do logged counts and coverage sums, once they are counts
    again. TPM, FPKM and CPM lose their unexpressed genes, and get TMM and log2(x + 1). Array intensities are floored
    if any is zero or negative, then logged. Log values stay as they are, unless they were never normalised.

    Parameters
    ----------
    values
        What the matrix holds. "auto" recognises it, and stops to ask where it cannot be told. "log" means "as it is",
        and "log2" also declares the base, for the labels.
    group
        The phenotype column(s). A gene is kept if it is expressed in as many samples as the smallest group has; several
        columns are crossed. With neither this nor `design`, that is 3 samples or 5% of them, whichever is more.
    design
        The formula that will be fitted. Alone, it sets the group size as in edgeR's ``filterByExpr(y, design)``.
        Beside `group`, its other terms cannot lower that size below 2 samples or 5% of them.
    rescale
        Put the samples on one scale. By default that is done for counts and abundances, and for intensities and log
        values whose samples plainly differ in level. False keeps a real global shift, as spike-ins measure it.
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
    Replaces `X` and drops the filtered genes, of which `obsm["filtered_out"]` keeps a tally. For counts,
    also writes `layers["counts"]` and `obsm["library"]`
    (`size`, `norm_factor`); other counts that this displaces move to `layers["raw_counts"]`.
    """
    x = matrix(adata, layer)
    check_orientation(adata)
    if values not in ("auto", "counts", "linear", *AS_GIVEN):
        raise InputError(f"{values!r} is not a kind of values. Give {choices()}.")
    if not isinstance(rescale, bool | None):
        raise InputError(f"rescale must be True, False or None, not {rescale!r}.")
    before = slots.record(adata, "normalize") if layer is None else None
    if before and (values == "auto" or not before.get("as_given")) and not plainly_unlogged(x):
        done = Logged(x, "The values are already normalised, and were not logged again.", before)
        if values == "log2":
            done = replace(done, record={**before, "unit": str(Unit.LOG2)})
        if rescale and not before.get("tmm"):
            done = at_one_level(adata, done, rescale)
    else:
        done = _to_log_scale(adata, x, values, layer, group, design, rescale, quantile, missing_as_zero)
        done.record["as_given"] = values in AS_GIVEN
    if quantile:
        done = done.then(quantile_normalize(done.x), "Then quantile-normalised.", quantile=True)
    target = adata.copy() if copy else adata
    _store(target, done, layer, unchanged=done.x is x and layer is None)
    return target if copy else None


def _to_log_scale(
    adata: AnnData,
    x: Matrix,
    values: str,
    layer: str | None,
    group: Columns,
    design: str | None,
    rescale: bool | None,
    quantile: bool,
    missing_as_zero: bool,
) -> Logged:
    kind = kind_of_values(adata, x, values, layer)
    groups = columns.covariates(adata, group, complete=False)
    is_judged = values == "auto" and origin(adata, layer) is None  # a correction was made on normalised values
    recovered = _recovered_counts(x, kind, rescale) if is_judged else None
    if kind == "counts" or recovered:
        counts = recovered.x if recovered else x
        done = from_counts(adata, counts, filtering.group_size(adata, groups, design), missing_as_zero, rescale)
        if not recovered:
            return done
        return replace(done, note=f"{recovered.note} {done.note}", record={**done.record, **recovered.record})
    if rescale is None and (quantile or (kind == "log" and not is_judged)):
        rescale = False
    if kind == "abundance":
        return from_abundances(adata, x, filtering.group_size(adata, groups, design), rescale)
    if kind == "log":
        done = at_one_level(adata, from_logs(x, Unit.LOG2 if values == "log2" else None), rescale)
        return done.then(x, "They are used as they are.") if done.x is x else done
    return from_intensities(adata, x, True if kind == "uneven" and rescale is None else rescale)


def _recovered_counts(x: Matrix, kind: str, rescale: bool | None) -> Logged | None:
    """The counts of reads behind coverage sums, or behind logs that were taken with no normalisation."""
    if kind == "counts" and (length := bases_per_read(x)):
        note = (
            f"The values look like sums of base coverage, as recount3 gives, at about {length:.0f} bases a read. They "
            f"were divided by that to give reads; {option('values', 'counts')} takes them as they are."
        )
        reads = transform(lambda tile: np.rint(tile.values / length), x)
        return Logged(reads, note, {"bases_per_read": length})
    if kind == "log" and rescale is not False and (logged := logged_counts(x)):
        if per_sample(lambda tile: np.count_nonzero(~np.isfinite(tile.values), axis=1), x).any():
            return None
        formula = f"{logged.unit}(count + {logged.pseudocount:.2g})"
        note = (
            f"The values are {formula}, never normalised for depth. The log was undone, to put the samples on one "
            f"scale; {option('values', 'log')} takes them as they are."
        )
        return Logged(logged.counts(x), note, {"logged_as": formula})
    return None


def _store(adata: AnnData, done: Logged, layer: str | None, *, unchanged: bool) -> None:
    made = origin(adata, layer)
    if adata.is_view:
        adata._init_as_actual(adata.copy())
    if done.counts is not None and layer != slots.COUNTS:
        displaced = adata.layers.get(slots.COUNTS, adata.X if layer else None)
        if displaced is not None:
            adata.layers["raw_counts"] = displaced
    if done.keep is not None and not done.keep.all():
        _record_filtered(adata, ~done.keep)
        keep_tally(adata, done.unfiltered, done.keep)
        adata.X = None  # about to be replaced: spare the copy of its subset
        adata._inplace_subset_var(done.keep)
    if not unchanged:
        adata.X = done.x
    if done.counts is not None:
        adata.layers[slots.COUNTS], adata.obsm[slots.LIBRARY] = done.counts, done.library
    slots.set_record(adata, "normalize", done.record)
    set_origin(adata, "X", made and {**made, "values": "log"})
    slots.say(adata, done.note)


def _record_filtered(adata: AnnData, dropped: Mask) -> None:
    """Remember the genes that are dropped, so that a search for one can say where it went."""
    earlier = slots.record(adata, "filtered") or {"ids": [], "symbols": []}
    ids = [*earlier["ids"], *adata.var_names[dropped].astype(str).tolist()]
    symbols = None
    if "symbol" in adata.var and earlier["symbols"] is not None:
        symbols = [*earlier["symbols"], *adata.var["symbol"][dropped].astype("string").fillna("").tolist()]
    slots.set_record(adata, "filtered", {"ids": ids, "symbols": symbols})
