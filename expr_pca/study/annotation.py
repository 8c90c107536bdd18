"""The gene annotation that goes into tables of genes."""

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.types import Floats, Ints
from expr_pca.study import slots
from expr_pca.study.catalogue import RELEASE
from expr_pca.study.corrected import UNADJUSTED
from expr_pca.study.gene_columns import (
    BIOTYPE_COLUMNS,
    CHROMOSOME_COLUMNS,
    LENGTH_COLUMNS,
    columns_named,
    given_symbols,
)
from expr_pca.study.genes import gene_symbols
from expr_pca.study.identity import Key, identify

#: The built-in columns besides the symbol, and the names under which a study may have each already.
_BUILT_IN = {"chromosome": CHROMOSOME_COLUMNS, "biotype": BIOTYPE_COLUMNS, "length": LENGTH_COLUMNS}


def annotation(adata: AnnData) -> pd.DataFrame:
    """A copy of `var`, without the flags that corrections keep there, and with symbols if it has none of its own."""
    suffix, var = UNADJUSTED.format(""), pd.DataFrame(adata.var)
    flags = [name for name in var.columns if str(name).endswith(suffix) and var[name].dtype == bool]
    genes = var.drop(columns=flags) if flags else var.copy()
    if "symbol" not in genes and given_symbols(genes) is None and (symbols := gene_symbols(genes)) is not None:
        genes.insert(0, "symbol", symbols.array)
    return genes


def gene_table(genes: pd.DataFrame, columns: dict[str, Floats], order: Ints) -> pd.DataFrame:
    """The annotation and then these results, for the genes in `order`."""
    index = genes.index.take(order).rename(genes.index.name or "gene")
    table = pd.DataFrame(np.array([values[order] for values in columns.values()]).T, index, list(columns), copy=False)
    if genes.columns.empty:
        return table
    known = genes.take(order).set_axis(index)
    known.columns = [f"{name}.annotation" if name in (*columns, index.name) else name for name in genes.columns]
    return pd.concat([known, table], axis=1)


def add_built_in(adata: AnnData) -> None:
    """Give `var` the built-in columns that it lacks, and a `symbol` column if it has symbols under another name."""
    var = pd.DataFrame(adata.var)
    identity, symbols = identify(var), given_symbols(var)
    added: dict[str, pd.Series] = {}
    if identity is not None:
        known = identity.column("symbol")
        if symbols is None:  # ids that are symbols keep the study's spelling
            symbols = _ids_as_symbols(var) if identity.by is Key.SYMBOL else known
        elif "symbol" not in var:
            symbols = symbols.where(symbols.notna().to_numpy(), known.to_numpy())
        added = {name: identity.column(name) for name, names in _BUILT_IN.items() if not columns_named(var, names)}
    if symbols is not None and "symbol" not in var:
        added = {"symbol": symbols} | added
    if not added:
        return
    adata.var = var.assign(**{name: values.array for name, values in added.items()})
    if identity is not None:
        slots.say(
            adata,
            f"The genes are taken for {identity.species}, by their {identity.by.value}: {identity.n_known:,} of "
            f"{len(var):,} are in the built-in table ({RELEASE[identity.species]}).",
        )


def _ids_as_symbols(var: pd.DataFrame) -> pd.Series:
    """TCGA writes 'TP53|7157', and '?|100130426' for a gene with no symbol."""
    symbols = pd.Series(var.index.astype("str").str.replace(r"\|.*", "", regex=True), var.index)
    return symbols.mask(symbols == "?")
