"""Find, for several studies, the kind of name under which they have most genes in common."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from expr_pca.messages import InputError, counted, for_reader, listing
from expr_pca.study.gene_columns import given_symbols, tidy_names
from expr_pca.study.genes import unversioned
from expr_pca.study.identity import Identity, Key, identify

#: An earlier kind of name is kept if it matches this share of the genes that the best kind does. The ids come first.
_NEARLY_AS_MANY = 0.97
#: A column can name genes only if this share of its cells differ; a chromosome or a biotype cannot.
_LEAST_DISTINCT = 0.2
#: With a smaller share of the smallest study's genes in common, the names match by accident.
_LEAST_SHARED = 0.05


@dataclass(frozen=True, eq=False)
class Naming:
    """A name for each row of a study, missing where it has none or several."""

    description: str
    names: pd.Series

    @cached_property
    def distinct(self) -> pd.Index:
        return pd.Index(self.names.dropna().unique())


def match_genes(studies: Mapping[str, pd.DataFrame]) -> dict[str, Naming]:
    """For each study's `var`, the naming to merge it by."""
    if _have_the_same_ids(list(studies.values())):
        return {name: _ids(var) for name, var in studies.items()}
    identities = {name: identify(var) for name, var in studies.items()}
    across_species = len({identity.species for identity in identities.values() if identity}) > 1
    first, *others = (list(_namings(var, identities[name], across_species)) for name, var in studies.items())
    matches = [[key, *(_closest(key, namings) for namings in others)] for key in first]
    shared = [len(common_names(match)) for match in matches]
    if max(shared) < max(_LEAST_SHARED * min(map(len, studies.values())), 2):
        examples = "; ".join(f"{name!r} has {listing(var.index, 2)}" for name, var in studies.items())
        how = for_reader(python="ep.pp.annotate(adata, source)", terminal="--annotation STUDY=FILE")
        raise InputError(
            f"The studies have {counted(max(shared), 'gene')} in common, by any of their names: {examples}. Give a "
            f"study of probes or of other ids its annotation ({how})."
        )
    chosen = next(match for match, n in zip(matches, shared, strict=True) if n >= _NEARLY_AS_MANY * max(shared))
    return dict(zip(studies, chosen, strict=True))


def common_names(namings: list[Naming]) -> pd.Index:
    common = namings[0].distinct
    for naming in namings[1:]:
        common = common[common.isin(naming.distinct)]
    return common


def _have_the_same_ids(tables: list[pd.DataFrame]) -> bool:
    """Row numbers are the same in any two tables, so they count only if nothing else is known of the genes."""
    first = tables[0].index
    are_annotated = all(given_symbols(var) is not None for var in tables)
    return all(var.index.equals(first) for var in tables) and not (are_annotated and _are_row_numbers(first))


def _closest(key: Naming, namings: list[Naming]) -> Naming:
    shared = [int(naming.distinct.isin(key.distinct).sum()) for naming in namings]
    return next(naming for naming, n in zip(namings, shared, strict=True) if n >= _NEARLY_AS_MANY * max(shared))


def _ids(var: pd.DataFrame) -> Naming:
    return Naming("id", pd.Series(unversioned(var.index)))


def _namings(var: pd.DataFrame, identity: Identity | None, across_species: bool) -> Iterator[Naming]:
    """The most natural first."""
    ids, given = _ids(var), given_symbols(var)
    if given is None or not _are_row_numbers(var.index):
        yield ids
    if identity:
        own = given if given is not None else ids.names if identity.by is Key.SYMBOL else None
        symbols = _current_symbols(identity, own, across_species)
        yield Naming("human orthologue" if across_species and identity.species != "human" else "symbol", symbols)
    for name in var.columns:
        column = var[name]
        if pd.api.types.is_numeric_dtype(column) and "entrez" not in str(name).casefold():
            continue
        if column.astype("str").nunique() >= _LEAST_DISTINCT * len(column):
            yield Naming(f"column {name!r}", _single(pd.Series(unversioned(tidy_names(column)))))


def _current_symbols(identity: Identity, own: pd.Series | None, across_species: bool) -> pd.Series:
    """Today's symbols, and the study's `own` where the built-in table has none."""
    symbols = (identity.human if across_species else identity.column("symbol")).astype("str").reset_index(drop=True)
    if own is None:
        return symbols
    own = own.reset_index(drop=True)
    if not across_species or identity.species == "human":
        symbols = symbols.fillna(own)
    return symbols.mask(own.notna() & _single(own).isna())


def _single(names: pd.Series) -> pd.Series:
    """Without the probes of several genes."""
    return names.mask(names.str.contains("///", regex=False, na=False))


def _are_row_numbers(ids: pd.Index) -> bool:
    if not ids.astype("str").str.fullmatch(r"\d{1,9}").all():
        return False
    return bool(np.ptp(ids.astype(np.int64).to_numpy()) < 2 * len(ids))
