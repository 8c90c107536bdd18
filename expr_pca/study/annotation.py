"""The gene annotation that goes into tables of genes."""

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.types import Floats, Ints
from expr_pca.study.corrected import UNADJUSTED


def annotation(adata: AnnData) -> pd.DataFrame:
    """A copy of `var`, without the flags that corrections keep there."""
    suffix, var = UNADJUSTED.format(""), pd.DataFrame(adata.var)
    flags = [name for name in var.columns if str(name).endswith(suffix) and var[name].dtype == bool]
    return var.drop(columns=flags) if flags else var.copy()


def gene_table(genes: pd.DataFrame, columns: dict[str, Floats], order: Ints) -> pd.DataFrame:
    """The annotation and then these results, for the genes in `order`."""
    index = genes.index.take(order).rename(genes.index.name or "gene")
    table = pd.DataFrame(np.array([values[order] for values in columns.values()]).T, index, list(columns), copy=False)
    if genes.columns.empty:
        return table
    known = genes.take(order).set_axis(index)
    known.columns = [f"{name}.annotation" if name in (*columns, index.name) else name for name in genes.columns]
    return pd.concat([known, table], axis=1)
