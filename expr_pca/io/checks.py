"""Make any reader's result a matrix of genes and samples only, with distinct ids and no infinite values."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from expr_pca.core import blocks
from expr_pca.core.types import Mask
from expr_pca.io.cells import as_texts, distinct, text_index
from expr_pca.io.formats.table import numeric
from expr_pca.io.parsed import Parsed, Unread
from expr_pca.messages import InputError, counted, listing, option

_SUMMARY_ROWS = frozenset(
    "N_unmapped N_multimapping N_noFeature N_ambiguous no_feature ambiguous too_low_aQual not_aligned "
    "alignment_not_unique Total TOTAL total Totals Sum SUM".split()
) | {"Grand Total", "Grand total"}
SUMMARY_ROWS = _SUMMARY_ROWS | {f"__{name}" for name in _SUMMARY_ROWS}
COVARIATES = "batch group condition treatment age sex lane plate replicate time dose subject patient label".split()
_MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Sept|Oct|Nov|Dec)"
_DATE_ID = re.compile(rf"^(?:\d\d?-{_MONTH}(?:-\d+)?|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d|\d\d?/\d\d?/\d{{2,4}})$", re.M)
_SERIAL_DATE = re.compile(r"\n((?:3[6-9]|4\d)\d{3})(?=\n)")  # days since 1900


def transposed(parsed: Parsed) -> Parsed:
    old = parsed.slots
    swapped = {"obsm": "varm", "varm": "obsm", "obsp": "varp", "varp": "obsp"}
    slots = {swapped.get(slot, slot): items for slot, items in old.items() if slot != "raw"}
    if "layers" in old:
        slots["layers"] = {name: layer.T for name, layer in old["layers"].items()}
    return replace(parsed, x=parsed.x.T, obs=parsed.var, var=parsed.obs, slots=slots, header=None)


def subset(parsed: Parsed, axis: int, keep: Mask) -> Parsed:
    """Some samples (axis 0) or genes (axis 1)."""
    if keep.all():
        return parsed
    at, name = np.flatnonzero(keep), ("obs", "var")[axis]

    def take(x: Any, axis: int) -> Any:
        return x.iloc[at] if isinstance(x, pd.DataFrame) else x[:, at] if axis else x[at]

    cuts = {"layers": lambda x: take(x, axis), f"{name}m": lambda x: take(x, 0), f"{name}p": lambda x: x[at][:, at]}
    slots = {
        slot: {key: cuts[slot](item) for key, item in items.items()} if slot in cuts else items
        for slot, items in parsed.slots.items()
    }
    if "raw" in slots and axis == 0:  # it has genes of its own
        slots["raw"] = slots["raw"] | {"X": slots["raw"]["X"][at]}
    frames: dict[str, Any] = {name: take(getattr(parsed, name), 0)}
    return replace(parsed, x=take(parsed.x, axis), slots=slots, **frames)


def with_numbers(parsed: Parsed, where: str) -> Parsed:
    """With text ids, and with numbers in a matrix that held objects."""
    obs, var = (frame.set_axis(text_index(as_texts(frame.index))) for frame in (parsed.obs, parsed.var))
    if 0 in parsed.x.shape:
        raise InputError(f"{where} holds no values: its matrix is {parsed.x.shape[1]} × {parsed.x.shape[0]}.")
    x = parsed.x
    if x.dtype.kind not in "fiu":
        if x.dtype.kind not in "OUS":
            raise InputError(f"{where} holds {x.dtype} values, not measurements of expression.")
        x, unread = numeric(pd.DataFrame(x, columns=var.index), obs.index, where)
        check_read(unread)
    return replace(parsed, x=x, obs=obs, var=var)


def without_summary_rows(parsed: Parsed, notes: list[str]) -> Parsed:
    """Without a counter's totals, and the footnotes below a table: last rows that hold a phrase and no values."""
    is_summary = parsed.var.index.isin(SUMMARY_ROWS)
    for i in reversed(range(1, len(is_summary) if parsed.header else 0)):
        if str(parsed.var.index[i]).count(" ") < 2 or not np.isnan(parsed.x[:, i]).all():
            break
        is_summary[i] = True
    if is_summary.any():
        notes.append(f"Summary rows are not genes, and are left out: {listing(parsed.var.index[is_summary])}.")
    return subset(parsed, 1, ~is_summary)


def without_covariates(parsed: Parsed, in_use: Sequence[str], notes: list[str]) -> Parsed:
    """Move numeric covariates that were typed among a table's genes to `obs`."""
    names = {*in_use, *COVARIATES, *(name.title() for name in COVARIATES)} - set(parsed.obs.columns)
    is_covariate = parsed.var.index.isin(names)
    if not is_covariate.any():
        return parsed
    is_covariate &= ~parsed.var.index.duplicated()
    moved = pd.DataFrame(blocks.dense(parsed.x[:, is_covariate]), parsed.obs.index, parsed.var.index[is_covariate])
    notes.append(f"Taken as columns that describe the samples, not as genes: {listing(moved.columns)}.")
    return subset(replace(parsed, obs=pd.concat([parsed.obs, moved], axis=1)), 1, ~is_covariate)


def check_read(unread: dict[int, Unread]) -> None:
    """Refuse words among the values."""
    if unread:
        raise InputError(min(unread.values(), key=lambda column: min(column.cells)).problem)


def without_empty_samples(parsed: Parsed, notes: list[str]) -> Parsed:
    """A table's blank column is a gap between its samples."""
    if not isinstance(parsed.x, np.ndarray) or parsed.x.dtype.kind != "f":
        return parsed
    empty = np.asarray(np.isnan(parsed.x[:, :100]).all(axis=1))
    empty[empty] = np.isnan(parsed.x[empty]).all(axis=1)
    if named := [name for name in parsed.obs.index[empty] if name]:
        notes.append(f"{counted(len(named), 'sample')} with no values at all left out: {listing(named)}.")
    return subset(parsed, 0, ~empty)


def check_sample_ids(ids: pd.Index, where: str) -> None:
    if (ids == "").any():
        raise InputError(f"{where} has no name for sample number {np.argmax(ids == '') + 1}. Give it one.")
    if ids.has_duplicates:
        raise InputError(
            f"{where} has several samples named {listing(ids[ids.duplicated()].unique())}. Give each its own name; "
            f"if these are genes, say so with {option('genes', 'columns')}."
        )


def with_distinct_genes(parsed: Parsed, notes: list[str]) -> Parsed:
    """Keep every row, under an id of its own, and report the ids that a spreadsheet has spoilt."""
    ids = parsed.var.index.tolist()
    text = "\n".join(ids)
    dates = [found[0] for found in _DATE_ID.finditer(text)] if "-" in text or "/" in text else []
    if (serial := _SERIAL_DATE.findall(f"\n{text}\n")) and 2 * sum(map(str.isdigit, ids)) < len(ids):
        dates += serial
    if dates:
        notes.append(
            f"Dates stand in for {counted(len(dates), 'gene id')} ({listing(dates, 4)}): a spreadsheet has probably "
            "rewritten symbols such as MARCH1 and SEPT2. They are kept; export the table again to get the symbols back."
        )
    if all(ids) and parsed.var.index.is_unique:
        return parsed
    names = pd.Index([name or "unnamed" for name in ids])
    renamed = names[names.duplicated() | (parsed.var.index == "")]
    notes.append(
        f"{counted(len(renamed), 'row')} with a repeated or empty gene id ({listing(renamed.unique(), 4)}) kept apart, "
        "with '-2', '-3', ... added to repeats; column 'original_id' has the ids as they were."
    )
    return replace(parsed, var=parsed.var.assign(original_id=ids).set_axis(text_index(distinct(names, "-"))))


def without_infinities(parsed: Parsed, notes: list[str]) -> Parsed:
    x = parsed.x
    if blocks.is_lazy(x) or x.dtype.kind != "f":
        return parsed
    if not np.isinf(x.data if blocks.is_sparse(x) else x).any():
        return parsed
    x = x.copy() if blocks.is_sparse(x) else x.copy(order="K")
    values = x.data if blocks.is_sparse(x) else x
    infinite = np.isinf(values)
    values[infinite] = np.nan
    notes.append(f"{counted(int(infinite.sum()), 'infinite value')} (as log(0) gives) taken as missing.")
    return replace(parsed, x=x)
