"""The checks that come before any correction, and how its result is stored."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.batch.anova import check_width
from expr_pca.core.batch.audit import compare
from expr_pca.core.correction.removal import Removal
from expr_pca.core.covariate import Covariate
from expr_pca.core.typed_roles import TypedRoles, cross_table
from expr_pca.core.types import Floats, Mask, Matrix
from expr_pca.messages import InputError, counted, for_reader, listing, option
from expr_pca.study import columns, slots
from expr_pca.study.columns import Columns
from expr_pca.study.corrected import UNADJUSTED, Origin, describe, holding_numbers, mark, origin, set_origin
from expr_pca.study.matrix import check_orientation, matrix
from expr_pca.study.roles import batch_column

_LEARNED = "learned_corrections"


def check_layers(adata: AnnData, layer: str | None, key_added: str) -> None:
    """Refuse to correct corrected data, or to write over data that is needed."""
    check_orientation(adata)
    if made := origin(adata, layer):
        source = "The matrix" if layer is None else f"Layer {layer!r}"
        raise InputError(
            f"{source} was already corrected, by {describe(made)}. A second correction would undo part of the first "
            "and overfit. Start from the uncorrected data and name all batch columns in one call: "
            + for_reader(python="ep.pp.remove_batch_effect(adata, [...], keep=...).", terminal="--batch A --batch B.")
        )
    if not isinstance(key_added, str) or "/" in key_added or key_added in ("", "X", slots.COUNTS, layer):
        raise InputError(
            f"key_added={key_added!r} cannot name the corrected layer. Give a name without '/', other than 'X', "
            "'counts' or the layer being corrected."
        )


def removal_of(adata: AnnData, batch: Columns, keep: Columns, covariates: Columns = None) -> Removal:
    """The typed columns of a correction, refused if the study cannot tell the protected ones from the others."""
    batches, kept, others = (columns.names(names) for names in (batch, keep, covariates))
    named = batches + kept + others
    if not batches + others:
        raise InputError(f"Name the column to remove ({option('batch')}).")
    if twice := [name for name in dict.fromkeys(named) if named.count(name) > 1]:
        raise InputError(f"{listing(twice)} is named twice. A column is either removed or kept ({option('keep')}).")
    remove = [batch_column(adata, name) for name in batches] + columns.covariates(adata, others)
    for column in remove:
        if reason := columns.why_untestable(column):
            raise InputError(f"Column {column.name!r} cannot be corrected for: {reason}.")
    protect = columns.covariates(adata, kept)
    check_width(remove + protect, adata.n_obs)
    removal = Removal(tuple(sorted(remove, key=lambda column: not column.is_factor)), tuple(protect))
    if removal.is_confounded:
        raise InputError(_confounding(removal))
    if removal.residual_df < 1:
        raise InputError(
            f"{counted(adata.n_obs, 'sample')} are too few to fit {listing(named)}: nothing would be left but the "
            "model. Use fewer columns or levels."
        )
    return removal


def removal_of_one(adata: AnnData, batch: Columns, keep: Columns, method: str) -> Removal:
    """The same for a method that takes a single batch factor."""
    names = columns.names(batch)
    if len(names) != 1:
        raise InputError(
            f"{method} takes one batch column, and got {listing(names) or 'none'}. Several are removed jointly by "
            f"{linear_method()}, or can be pasted into one column."
        )
    removal = removal_of(adata, names, keep)
    if not removal.remove[0].is_factor:
        raise InputError(f"{method} takes groups of samples, and {names[0]!r} is a quantity. Use {linear_method()}.")
    return removal


def linear_method() -> str:
    return for_reader(python="ep.pp.remove_batch_effect", terminal="--method linear")


def _confounding(removal: Removal) -> str:
    """Name the fewest columns that show the problem, with their cross-tables."""
    keep = next(((kept,) for kept in removal.keep if Removal(removal.remove, (kept,)).is_confounded), removal.keep)
    remove = next(((one,) for one in removal.remove if Removal((one,), keep).is_confounded), removal.remove)
    tables = [_crosstab(kept, one) for kept in keep for one in remove if kept.levels and one.levels]
    kept_names, removed_names = (" and ".join(repr(column.name) for column in side) for side in (keep, remove))
    return "\n".join(
        [
            f"The design is confounded: {kept_names} cannot be told apart from {removed_names}"
            f"{' taken together' if len(remove) > 1 else ''}, so no correction can remove one and keep the other. "
            f"Process some samples of each group together; {for_reader(python='ep.tl.audit_design', terminal='qc')} "
            "says which.",
            *tables,
        ]
    )


def _crosstab(rows: Covariate, across: Covariate) -> str:
    down, along = (pd.Index(column.levels or (), name=column.name) for column in (rows, across))
    return pd.DataFrame(cross_table(rows, across), down, along).to_string(max_rows=12, max_cols=12)


def imbalance(removal: Removal) -> list[str]:
    """A note on each protected column that is nearly confounded with the batches."""
    varying = tuple(column for column in removal.keep if np.ptp(column.values) > 0)
    batches = tuple(column for column in removal.remove if column.is_factor)
    return [
        f"{audit.phenotype.name!r} is nearly confounded with batch (variance inflation {audit.inflation.max():.1f}), "
        "so its groups will look further apart in the corrected data than they are."
        for audit in compare(TypedRoles(phenotypes=varying, batches=batches))
        if audit.is_strained
    ]


def origin_of(
    adata: AnnData, method: str, removal: Removal, batch: Columns, source: str | None, **options: Any
) -> Origin:
    factors = {column.name for column in removal.remove if column.is_factor}
    batches = [name for name in columns.names(batch) if name in factors]
    return {
        "method": method,
        "batch": batches,
        "keep": [column.name for column in removal.keep],
        "covariates": [column.name for column in removal.remove if column.name not in batches],
        "numeric_batch": holding_numbers(adata, batches),
        "source": source,
        "values": "log",
        **options,
    }


def store(
    adata: AnnData,
    key: str,
    values: Matrix,
    made: Origin,
    unadjusted: Mask | np.bool_,
    why: str,
    *,
    copy: bool,
    learned: tuple[Floats, Removal] | None = None,
    notes: Sequence[str] = (),
) -> AnnData | None:
    """Write a corrected layer with its origin, the genes left alone (and `why`), and what new samples would need."""
    target = adata.copy() if copy else adata
    earlier = origin(adata, key) or {}
    if dropped := [name for name in earlier.get("batch", []) if name not in made["batch"]]:
        slots.say(
            target,
            f"Layer {key!r} is replaced, not corrected further: the effect of {listing(dropped)} is back in it. To "
            "remove several columns, name them in one call of ep.pp.remove_batch_effect.",
        )
    target.layers[key] = values
    mark(target, key, matrix(adata, made["source"]))
    target.var[UNADJUSTED.format(key)] = unadjusted
    set_origin(target, key, {**made, "unadjusted": int(unadjusted.sum())})
    codings = {name: coding for name, coding in (slots.record(target, _LEARNED) or {}).items() if name != key}
    target.varm.pop(f"{key}_correction", None)
    if learned:
        target.varm[f"{key}_correction"], codings[key] = learned[0], _coding(learned[1])
    slots.set_record(target, _LEARNED, codings or None)
    for note in notes:
        slots.say(target, note)
    if unadjusted.any():
        slots.say(
            target,
            f"Left unadjusted, wholly or in some batch: {counted(int(unadjusted.sum()), 'gene')} {why}: "
            f"{listing(adata.var_names[unadjusted])}. In an AnnData, var[{UNADJUSTED.format(key)!r}] marks them.",
        )
    return target if copy else None


def _coding(removal: Removal) -> dict[str, Any]:
    """How the columns became a design, as plain data."""

    def each(side: Sequence[Covariate]) -> list[dict[str, Any]]:
        return [{"name": c.name, "levels": c.levels, "mean": None if c.levels else c.values.mean()} for c in side]

    sizes = removal.unwanted.sum(axis=0)
    return {
        "remove": each(removal.remove),
        "keep": each(removal.keep),
        # With several columns, a new combination of known levels may be one that was never estimated.
        "inestimable": removal.blind_spots().tolist(),
        # What stands in for the protected columns of a sample that lacks them: its batch's average.
        "typical": (removal.unwanted.T @ removal.protected / np.maximum(sizes, 1)[:, None]).tolist(),
    }


def learned(adata: AnnData, layer: str) -> tuple[Origin, Floats, dict[str, Any]]:
    """A layer's origin, its table of parameters by gene, and the coding of its columns."""
    made, coding = origin(adata, layer), (slots.record(adata, _LEARNED) or {}).get(layer)
    if made is None or coding is None or f"{layer}_correction" not in adata.varm:
        raise InputError(
            f"learned_from has no learned correction in a layer {layer!r}. Only ep.pp.remove_batch_effect and "
            "ep.pp.combat leave one, in the AnnData that they were run on."
        )
    return made, np.asarray(adata.varm[f"{layer}_correction"]), coding
