"""Find the sex markers among a study's genes."""

import pandas as pd
from anndata import AnnData

from expr_pca.core.samples.sex import MARKERS

_SYMBOL_OF = {alias.upper(): symbol for symbol, ids in MARKERS.items() for alias in (symbol, *ids.split())}
_ID_COLUMNS = r"symbol|name|description|^gene|ensembl|entrez"


def sex_markers(adata: AnnData) -> dict[int, str]:
    """The symbol of each marker by its position, from the gene ids or a column of `var` that holds other ids."""
    var: pd.DataFrame = adata.var
    columns = var.loc[:, var.columns.astype(str).str.contains(_ID_COLUMNS, case=False)]
    sources = [ids for _, ids in columns.items() if not pd.api.types.is_numeric_dtype(ids)]
    if not (adata.var_names[-1:] == str(adata.n_vars - 1)).all():  # row numbers are not Entrez ids
        sources.insert(0, adata.var_names)
    found = {}
    for ids in sources:
        for position, name in enumerate(ids.tolist()):
            # Ensembl ids may end in a version, and ids may be joined as 'XIST|7503'.
            if symbol := _SYMBOL_OF.get(str(name).partition(".")[0].partition("|")[0].upper()):
                found[position] = symbol
    return dict(sorted(found.items()))
