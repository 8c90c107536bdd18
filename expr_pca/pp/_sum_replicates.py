"""Add up the lanes of each library."""

import copy

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core import blocks
from expr_pca.core.covariate import level_label
from expr_pca.core.groups import Groups, crossed
from expr_pca.core.types import Matrix
from expr_pca.core.values import recognise
from expr_pca.messages import InputError, counted, for_reader, listing, option
from expr_pca.study import columns, slots
from expr_pca.study.columns import Columns
from expr_pca.study.matrix import check_orientation, matrix

_NOT_COUNTS = {"log": "log-scale values", "abundance": "abundances (TPM, FPKM)", "intensity": "intensities"}


def sum_replicates(adata: AnnData, by: Columns | pd.Series, *, counts: bool = False) -> AnnData:
    """Add up the counts of technical replicates, such as the lanes of one library, before they are normalised.

    Parameters
    ----------
    by
        The column that names each sample's library, or a Series of such names by sample. Several columns are crossed,
        and their values joined by "_". A sample with no library stays as it is.
    counts
        Take the values for counts, whatever they look like.

    Returns
    -------
    A new AnnData with a sample for each library, in the order in which they first occur, and no layers. Where a
    library's lanes differ in a column of `obs`, labels are joined ("L1+L2") and a quantity is left missing.
    """
    x = matrix(adata)
    check_orientation(adata)
    _check_counts(adata, x, counts)
    libraries, names = _libraries(adata, by)
    obs, differing = _merged_sheet(adata, libraries, names)
    summed = AnnData(_sums(x, libraries), obs=obs, var=pd.DataFrame(adata.var).copy(), uns=copy.deepcopy(adata.uns))
    lanes = _by_library(adata.obs_names.tolist(), libraries)
    slots.set_record(summed, "sum_replicates", dict(zip(names, lanes, strict=True)))
    note = f"Summed the counts of {counted(adata.n_obs, 'sample')} into {counted(len(names), 'library', 'libraries')}."
    if differing:
        note += f" The lanes of a library differ in {listing(differing)}: labels were joined, and quantities left out."
    slots.say(summed, note)
    return summed


def _check_counts(adata: AnnData, x: Matrix, vouched_for: bool) -> None:
    if (slots.record(adata, "normalize") or {}).get("values") == "counts" and recognise(x) == "log":
        raise InputError("These counts are already normalised. Sum the replicates first, then normalise.")
    if not vouched_for and (kind := recognise(x)) in _NOT_COUNTS:
        vouch = for_reader(python="counts=True", terminal="--values counts")
        raise InputError(
            f"Only counts can be summed, and the matrix seems to hold {_NOT_COUNTS[kind]}. Name the column as the "
            f"block instead ({option('block')}); or, if they are counts, say so ({vouch})."
        )


def _libraries(adata: AnnData, by: Columns | pd.Series) -> tuple[Groups, list[str]]:
    source = adata
    if isinstance(by, pd.Series):
        if by.index.has_duplicates or not adata.obs_names.isin(by.index).all():
            raise InputError("A Series of libraries needs one entry for each sample, with the samples' ids as index.")
        source, by = AnnData(obs=by.loc[adata.obs_names].to_frame("library")), "library"
    parts = columns.covariates(source, by, factor=True, complete=False)
    if not parts:
        raise InputError("Name the sample sheet column that gives each sample's library.")
    known = np.all([part.known for part in parts], axis=0)
    codes = crossed(np.where(known, 0, np.arange(1, adata.n_obs + 1)), *(part.values + 1 for part in parts))
    names = [
        "_".join((part.levels or ())[part.values[i]] for part in parts) if known[i] else adata.obs_names[i]
        for i in np.unique(codes, return_index=True)[1]
    ]
    if (repeated := pd.Index(names).duplicated()).any():
        raise InputError(f"Two libraries would be named {names[np.argmax(repeated)]!r}. Give each a name of its own.")
    return Groups(codes), names


def _sums(x: Matrix, libraries: Groups) -> Matrix:
    """Sparse or lazy if x is."""
    if blocks.is_lazy(x):
        slabs = x.rechunk((-1, "auto"))
        chunks = ((libraries.size,), slabs.chunks[1])
        return slabs.map_blocks(lambda slab: libraries.sums(blocks.dense(slab)), chunks=chunks, meta=np.empty((0, 0)))
    sums: Matrix = libraries.sums(x)
    return sums.tocsr() if blocks.is_sparse(sums) else sums


def _merged_sheet(adata: AnnData, libraries: Groups, names: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """A row for each library, and the columns in which the lanes of one differ."""
    sheet = pd.DataFrame(adata.obs)
    merged = sheet.iloc[np.unique(libraries.codes, return_index=True)[1]].set_axis(names).copy()
    quantities = {column.name for column in columns.usable(adata)[0] if not column.is_factor}
    differing = []
    for position, (name, column) in enumerate(sheet.items()):
        lanes = column.groupby(libraries.codes)
        agree = lanes.nunique().to_numpy() <= 1
        values = lanes.first()
        if not agree.all():
            differing.append(str(name))
            values = values.where(agree) if name in quantities else _joined_labels(column, libraries)
        merged.isetitem(position, values.array)
    return merged, differing


def _joined_labels(column: pd.Series, libraries: Groups) -> pd.Series:
    labels = _by_library(column.astype(object).map(level_label, na_action="ignore").fillna("").tolist(), libraries)
    return pd.Series(["+".join(sorted(set(lanes) - {""})) or None for lanes in labels])


def _by_library(values: list[str], libraries: Groups) -> list[list[str]]:
    """As `groupby(...).agg(list)`, which takes longer than the sums do."""
    lists: list[list[str]] = [[] for _ in range(libraries.size)]
    for code, value in zip(libraries.codes.tolist(), values, strict=True):
        lists[code].append(value)
    return lists
