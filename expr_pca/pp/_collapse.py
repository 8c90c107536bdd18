"""Turn probes or transcripts into genes."""

from copy import deepcopy
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.blocks import Tile, is_lazy, is_sparse, per_gene, take_genes
from expr_pca.core.groups import Groups
from expr_pca.core.types import Floats, Ints, Matrix
from expr_pca.core.values import plainly_unlogged, recognise
from expr_pca.messages import InputError, counted, listing
from expr_pca.study import slots
from expr_pca.study.annotation import add_built_in
from expr_pca.study.gene_columns import LENGTH_COLUMNS, columns_named, tidy_names
from expr_pca.study.matrix import check_orientation, matrix

type Method = Literal["auto", "sum", "max_mean"]

_RULES = {"sum": "The rows of a gene are summed", "max_mean": "A gene keeps its row with the highest mean"}


def collapse(adata: AnnData, by: str = "symbol", *, method: Method = "auto") -> AnnData:
    """Make one row of each gene, from its probes or transcripts.

    Rows that name no gene, or several (`A /// B`), are left out and counted.

    Parameters
    ----------
    by
        The column of `var` that names each row's gene. Human and mouse symbols need no `annotate` first.
    method
        "sum" adds the rows up, which is right for counts and TPM. "max_mean" keeps the row with the highest mean, which
        is the rule for arrays and other log values. "auto" chooses by the values.

    Returns
    -------
    A new AnnData, indexed by `by`, without the stored PCA. `var` has `n_rows`; with "sum" the annotation on which a
    gene's rows agree, and with "max_mean" that of the row kept, whose id is `kept_id`.
    """
    x = matrix(adata)
    check_orientation(adata)
    var = _annotation(adata, by)
    names = tidy_names(var[by])
    is_shared = names.str.contains("///", regex=False, na=False).to_numpy()
    rows = np.flatnonzero(names.notna().to_numpy() & ~is_shared)
    if not len(rows):
        raise InputError(f"Column {by!r} of the gene annotation names no single gene for any row.")
    codes, genes = pd.factorize(names.iloc[rows])
    method, var = _method(adata, x, method), var.drop(columns=by)
    matrices = {None: x} | {name: layer for name, layer in adata.layers.items() if name is not None}
    if method == "sum":
        # Only what is known to add up is summed: a layer of weights or logs is left behind.
        additive = {name: m for name, m in matrices.items() if name is None or recognise(m) in ("counts", "abundance")}
        matrices, var = {name: _sums(m, rows, codes) for name, m in additive.items()}, _agreed(var.iloc[rows], codes)
    else:
        kept = rows[_highest(_means(x)[rows], codes)]
        matrices = {name: take_genes(m, kept) for name, m in matrices.items()}
        var = var.iloc[kept].assign(kept_id=adata.var_names[kept])
    var = var.set_axis(pd.Index(genes, name=None)).assign(n_rows=np.bincount(codes))
    result = AnnData(matrices.pop(None), obs=adata.obs.copy(), var=var, layers=matrices)
    if slots.UNS in adata.uns:
        result.uns[slots.UNS] = deepcopy(adata.uns[slots.UNS])
    if slots.LIBRARY in adata.obsm:
        result.obsm[slots.LIBRARY] = pd.DataFrame(adata.obsm[slots.LIBRARY], copy=True)
    note = f"{counted(len(rows), 'row')} made {counted(len(genes), 'gene')}, by {by!r}. {_RULES[method]}."
    if len(rows) < adata.n_vars:
        note += f" Left out: {names.isna().sum():,} that name no gene, and {is_shared.sum():,} that name several."
    slots.say(result, note)
    return result


def _annotation(adata: AnnData, by: str) -> pd.DataFrame:
    genes = AnnData(var=pd.DataFrame(adata.var).copy())
    if by == "symbol" and by not in genes.var:
        add_built_in(genes)
    if not isinstance(by, str) or by not in genes.var:
        raise InputError(
            f"The gene annotation has no column {by!r}; its columns are {listing(genes.var.columns) or 'none'}. "
            "Add the platform's table or a GTF first, with ep.pp.annotate(adata, source)."
        )
    return pd.DataFrame(genes.var)


def _method(adata: AnnData, x: Matrix, method: str) -> Method:
    if method not in ("auto", *_RULES):
        raise InputError(f'method= takes "auto", "sum" or "max_mean"; not {method!r}.')
    if method == "max_mean":
        return "max_mean"
    normalised = slots.record(adata, "normalize") or {}
    if normalised.get("values") == "counts" or normalised.get("kind") == "abundance":
        raise InputError(
            "These values have been filtered and logged, so their sums would be wrong. Run ep.pp.collapse before "
            'ep.pp.normalize, or give method="max_mean" to keep one row of each gene.'
        )
    if method == "sum" and not normalised and plainly_unlogged(x):
        return "sum"
    kind = "log" if normalised else recognise(x)
    if method == "sum" and kind == "log":
        raise InputError('Log values cannot be summed. Give the counts, or method="max_mean".')
    if method == "auto" and kind is None:
        raise InputError(
            'The values are not clearly counts, unlogged or on a log scale. Give method="sum" for counts or TPM, or '
            'method="max_mean" for arrays and log values.'
        )
    return "sum" if method == "sum" or kind in ("counts", "abundance") else "max_mean"


def _sums(x: Matrix, rows: Ints, codes: Ints) -> Matrix:
    n_genes = int(codes.max()) + 1
    gene_of = np.full(x.shape[1], n_genes)  # the rows that are left out go to one more gene
    gene_of[rows] = codes

    def summed(values: Matrix) -> Matrix:
        if is_sparse(values):
            return (values @ Groups(gene_of).indicator.T).tocsr()[:, :n_genes]
        sums = np.empty((len(values), n_genes))
        for total, sample in zip(sums, values, strict=True):
            total[:] = np.bincount(gene_of, sample)[:n_genes]
        return sums

    if not is_lazy(x):
        return summed(x)
    whole = x.rechunk({0: "auto", 1: -1})
    meta = whole._meta.astype(np.float64)
    return whole.map_blocks(summed, chunks=(whole.chunks[0], (n_genes,)), dtype=np.float64, meta=meta)


def _means(x: Matrix) -> Floats:
    def sums(tile: Tile) -> tuple[Floats, Ints]:
        return np.nansum(tile.values, axis=0), (~np.isnan(tile.values)).sum(axis=0)

    total, n = per_gene(sums, x)
    return np.where(n > 0, total / np.maximum(n, 1), -np.inf)


def _highest(values: Floats, codes: Ints) -> Ints:
    """The position of each group's highest value; of equals, the first."""
    order = np.lexsort((-values, codes))
    return order[np.unique(codes[order], return_index=True)[1]]


def _agreed(var: pd.DataFrame, codes: Ints) -> pd.DataFrame:
    """What holds for all rows of a gene, and is missing where they differ. Columns that seldom agree are left out."""
    if var.columns.empty:
        return pd.DataFrame(index=range(codes.max() + 1))
    groups = var.groupby(codes)
    differs = groups.nunique() > 1
    several = np.bincount(codes) > 1
    about_rows = differs.columns[differs[several].mean() > 0.5].difference(columns_named(var, LENGTH_COLUMNS))
    agreed = groups.first().mask(differs).drop(columns=about_rows)
    for name in columns_named(var, LENGTH_COLUMNS):
        if pd.api.types.is_numeric_dtype(var[name]):
            agreed[name] = groups[name].median()
    return agreed
