"""The names of a study's genes: those that are shown, and those that a user may give.

Each function takes a table that is indexed by gene: `adata.var`, `fit.genes` or a table of results.
"""

import re
from difflib import get_close_matches

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from expr_pca.core.types import Ints
from expr_pca.messages import InputError, counted, listing
from expr_pca.study.catalogue import UNKNOWN, catalogue
from expr_pca.study.gene_columns import SEVERAL, as_text, given_symbols
from expr_pca.study.identity import identify

_VERSION = r"^((?:ENS[A-Z]*|[NX][MR]_)\d+)\.\d+$"


def unversioned(ids: pd.Index | pd.Series) -> pd.Index:
    """Ensembl and RefSeq ids without the version after them."""
    texts = pd.Index(ids.astype("str"))
    return texts.str.replace(_VERSION, r"\1", regex=True) if texts.str.contains(".", regex=False).any() else texts


def gene_symbols(genes: pd.DataFrame) -> pd.Series | None:
    """Each gene's symbol, missing where it has none: the annotation's own, or else the built-in one.

    None if there is nothing to show beside the ids, as when they are symbols themselves.
    """
    symbols = given_symbols(genes)
    if symbols is None and (identity := identify(genes, by_symbol=False)):
        symbols = identity.column("symbol")
    if symbols is None or not pc.any(pc.not_equal(as_text(symbols), as_text(genes.index))).as_py():
        return None
    return symbols.rename("symbol")


def gene_labels(genes: pd.DataFrame) -> pd.Series:
    """What to call each gene in a plot or a sentence: its symbol, or else its id."""
    labels, symbols = as_text(genes.index), gene_symbols(genes)
    if symbols is not None:
        labels = pc.coalesce(as_text(symbols), labels)
    return pd.Series(pd.array(labels, dtype="str"), genes.index, name="symbol")


def find_genes(genes: pd.DataFrame, name: object) -> Ints:
    """The positions of the genes that a name stands for; several probes may share a symbol.

    Ids come before symbols, and the exact spelling before any other case. Last come other ids and older names.
    """
    name, ids = str(name).strip(), pd.Index(genes.index.astype("str"))
    if len(found := np.flatnonzero(ids == name)):
        return found
    labels, bare = gene_labels(genes), unversioned(pd.Index([name.upper()]))[0]
    spellings = (
        lambda: labels == name,
        lambda: unversioned(ids).str.upper() == bare,
        lambda: labels.str.upper() == bare,
        lambda: labels.str.contains(f"(?:^|{SEVERAL}){re.escape(name)}(?:$|{SEVERAL}|\\|)", case=False),
    )
    for matches in spellings:
        if len(found := np.flatnonzero(matches())):
            return found
    return _by_catalogue(genes, bare)


def find_gene(genes: pd.DataFrame, name: object) -> int:
    """The position of the one gene that a user names, by id or by symbol, in any case."""
    found = find_genes(genes, name)
    if len(found) == 1:
        return int(found[0])
    if len(found):
        raise InputError(
            f"{name!r} stands for {counted(len(found), 'row')}: {listing(genes.index[found])}. Name one by its id, or "
            "make one row of each gene with ep.pp.collapse."
        )
    labels, start = gene_labels(genes), str(name)[:2].upper()
    similar = {label.upper(): label for label in labels[labels.str.upper().str.startswith(start).to_numpy()][:2000]}
    near = [similar[label] for label in get_close_matches(str(name).upper(), similar, cutoff=0.75)]
    hint = f"Similar names: {listing(near)}." if near else f"The genes have names such as {listing(labels[:3])}."
    raise InputError(f"There is no gene {name!r}; if it is barely expressed, normalising has left it out. {hint}")


def _by_catalogue(genes: pd.DataFrame, name: str) -> Ints:
    if (identity := identify(genes)) is None:
        return np.array([], dtype=int)
    table = catalogue(identity.species)
    if number := re.fullmatch(r"(ENS[A-Z]+00)?(\d{1,9})", name):
        rows = table.rows("ensembl" if number[1] else "entrez", pa.array([int(number[2])]))
    else:
        rows = table.rows_by_name(pa.array([name if identity.species == "human" else name.capitalize()]))
    return np.flatnonzero((identity.rows == rows[0]) & (identity.rows != UNKNOWN))
