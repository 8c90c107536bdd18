"""Correct new samples with what was learned from others."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.correction import linear_correction
from expr_pca.core.correction.combat import Combat
from expr_pca.core.groups import indicators
from expr_pca.core.types import Floats
from expr_pca.messages import InputError, listing
from expr_pca.study import columns, correcting
from expr_pca.study.matrix import check_anndata, expression


def apply_correction(
    new: AnnData,
    learned_from: AnnData,
    *,
    layer: str = "corrected",
    source: str | None = None,
    key_added: str = "corrected",
    copy: bool = False,
) -> AnnData | None:
    """Apply a linear or ComBat correction to new samples from the same batches. Nothing is refitted.

    Genes are matched by id; those that the correction does not know are left as they are, and listed. The linear
    correction needs only the removed columns. ComBat rescales each value about its group's mean, so it reads the
    protected columns too; where a sample lacks them, its batch's average stands in. Drop the phenotype from samples
    whose phenotype is to be predicted.

    Parameters
    ----------
    new
        Log-scale values, normalised as those of `learned_from` were.
    learned_from
        The AnnData on which `remove_batch_effect` or `combat` was run, also after saving it as .h5ad.
    layer
        The corrected layer of `learned_from`.
    source
        Correct this layer of `new` instead of its `X`.
    key_added
        The name of the new layer.
    copy
        Return a changed copy and leave `new` alone.

    Notes
    -----
    Writes `new.layers[key_added]` and its origin, and `new.var[key_added + "_unadjusted"]`.
    """
    x = expression(new, source)
    check_anndata(learned_from)
    correcting.check_layers(new, source, key_added)
    made, table, coding = correcting.learned(learned_from, layer)
    table = _by_gene(table, learned_from.var_names, new.var_names)
    unwanted = np.hstack([_coded(new, column, complete=True) for column in coding["remove"]])
    _check_estimable(new, unwanted, np.array(coding["inestimable"]))
    notes: list[str] = []
    if made["method"] == "combat":
        fitted = Combat.from_table(table, unwanted.shape[1])
        protected, notes = _protected(new, coding["keep"], unwanted @ np.array(coding["typical"]))
        values, effects = fitted.apply(x, unwanted, protected), fitted.shift
    else:
        values, effects = linear_correction.apply(x, unwanted, table), table
    return correcting.store(
        new,
        key_added,
        values,
        {**made, "source": source, "applied": True},
        np.isnan(effects[:, unwanted.any(axis=0)]).any(axis=1),
        "for which no correction was learned",
        notes=notes,
        copy=copy,
    )


def _by_gene(table: Floats, known: pd.Index, genes: pd.Index) -> Floats:
    """The table's rows in the order of `genes`; NaN for a gene that it lacks."""
    if known.equals(genes):
        return table
    if not known.is_unique:
        raise InputError(
            f"Genes are matched by id, but these are repeated in learned_from: {listing(known[known.duplicated()])}. "
            "Make them unique in both (var_names_make_unique)."
        )
    rows = known.get_indexer(genes)
    if np.count_nonzero(rows >= 0) < min(len(genes), len(known)) / 2:
        raise InputError(
            f"Only {np.count_nonzero(rows >= 0):,} of the new data's {len(genes):,} gene ids ({listing(genes, 3)}) are "
            f"among those of learned_from ({listing(known, 3)}). Use the same kind of ids in both."
        )
    return np.where(rows[:, None] >= 0, table[rows], np.nan)


def _coded(adata: AnnData, learned: dict[str, Any], *, complete: bool) -> Floats:
    """Samples × design columns, coded as when the correction was learned; NaN for a sample with no value."""
    name, levels = learned["name"], learned["levels"]
    column = columns.covariate(adata, name, factor=True, complete=complete)
    labels = column.levels or ()
    if levels is None:
        numbers = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce").to_numpy(dtype=float)
        coded, unknown = numbers[:, None] - learned["mean"], np.isnan(numbers)
    else:
        positions = pd.Index(levels).get_indexer(pd.Index(labels))
        coded, unknown = indicators(positions, len(levels)), positions < 0
    if unknown.any():
        raise InputError(
            f"Column {name!r} of the new samples has {listing(np.array(labels)[unknown])}, and the correction knows "
            f"only {'numbers' if levels is None else listing(levels, 20)}. Correct old and new samples together."
        )
    return np.vstack([coded, np.full(coded.shape[1], np.nan)])[column.values]


def _check_estimable(adata: AnnData, unwanted: Floats, blind_spots: Floats) -> None:
    lost = np.abs(unwanted @ blind_spots) > 1e-6 * (1 + np.abs(unwanted) @ np.abs(blind_spots))
    if lost.any():
        raise InputError(
            f"{listing(adata.obs_names[lost.any(axis=1)])}: the removed columns were nested when the correction was "
            "learned, so it cannot tell the effect of this combination of them. Correct old and new samples together."
        )


def _protected(adata: AnnData, keep: list[dict[str, Any]], typical: Floats) -> tuple[Floats, list[str]]:
    """The protected design of the new samples, with `typical` values where they have none, and what to say of it."""
    parts, notes = [np.ones((adata.n_obs, 1))], []
    for column in keep:
        name, levels = column["name"], column["levels"]
        absent = np.full((adata.n_obs, len(levels or [0])), np.nan)
        coded = _coded(adata, column, complete=False) if name in map(str, adata.obs.columns) else absent
        parts.append(coded[:, 1:] if levels else coded)
        if (lacking := np.isnan(coded[:, 0])).any():
            notes.append(f"No {name!r} for {listing(adata.obs_names[lacking])}: ComBat used their batch's average.")
        if not lacking.all():
            notes.append(f"ComBat used the new samples' {name!r}. To predict it from them, drop that column first.")
    design = np.hstack(parts)
    return np.where(np.isnan(design), typical, design), notes
