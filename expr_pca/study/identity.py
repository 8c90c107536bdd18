"""Recognise a study's genes as human or mouse, from Ensembl ids, Entrez ids or symbols."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from expr_pca.core.types import Floats, Ints
from expr_pca.study.catalogue import ENSEMBL_PREFIX, UNKNOWN, Species, catalogue
from expr_pca.study.gene_columns import (
    ENSEMBL_COLUMNS,
    ENTREZ_COLUMNS,
    SYMBOL_COLUMNS,
    as_text,
    columns_named,
    given_symbols,
)

#: Ids are of one kind if this share of them are. Old GENCODE releases named nearly half of their genes after clones,
#: while yeast and fly share under a fifth of their symbols with human or mouse.
_MIN_SHARE = 0.4
#: With this share of the genes known, other columns are not worth a look-up.
_NEARLY_ALL = 0.98
#: The kind of ids is judged from this many, evenly spaced.
_SAMPLE_SIZE = 400
#: A name or two, such as A1 or F2, can be a symbol by accident.
_MIN_SYMBOLS = 3
#: Other mammals borrow human or mouse symbols. They show in their own Ensembl ids, MHC genes and placeholder names.
_OTHER_MAMMALS = r"^(ENS[A-Z]{3}G\d|RGD\d|AABR\d|RT1-|(SLA|BOLA|BoLA|DLA|MAMU|Mamu|PATR)-|C\d+H\d+orf)"
#: How many standard errors more often than other numbers Entrez ids must be found.
_MIN_Z = 3.0

type _Found = tuple[Species, Ints] | None


class Key(Enum):
    ENSEMBL = "Ensembl ids"
    ENTREZ = "Entrez ids"
    SYMBOL = "symbols"


@dataclass(frozen=True, eq=False)
class Identity:
    """Which genes of the built-in table a study's genes are."""

    species: Species
    #: What they were first recognised by.
    by: Key
    rows: Ints
    genes: pd.Index

    @property
    def n_known(self) -> int:
        return int((self.rows != UNKNOWN).sum())

    def column(self, name: str) -> pd.Series:
        """A column of the built-in table, by gene. Its `symbol` is today's, whatever the study calls the gene."""
        return catalogue(self.species).take(name, self.rows).set_axis(self.genes).rename(name)

    def numbers(self, name: str) -> Floats:
        return self.column(name).to_numpy(dtype=float, na_value=np.nan)

    @property
    def human(self) -> pd.Series:
        """Each gene's human symbol: for mouse, that of its orthologue."""
        return self.column("symbol" if self.species == "human" else "human")


def identify(genes: pd.DataFrame, *, by_symbol: bool = True) -> Identity | None:
    """Recognise the genes of `var` by its index or its columns, or give None for other organisms and bare probes.

    The first kind of id that is recognised sets the species, and the others fill its gaps.
    """
    columns = columns_named(genes, [*ENSEMBL_COLUMNS, *ENTREZ_COLUMNS, *SYMBOL_COLUMNS])
    question = [by_symbol, columns, as_text(genes.index), *(as_text(genes[name]) for name in columns)]
    for asked, answer in list(_recent):
        if asked == question:
            return answer and replace(answer, genes=genes.index)
    answer = _identify(genes, by_symbol)
    _recent.appendleft((question, answer))
    return answer


#: The steps of a run ask about the same genes many times, and to compare the ids is far quicker than to look them up.
_recent: deque[tuple[list[object], Identity | None]] = deque(maxlen=4)


def _identify(genes: pd.DataFrame, by_symbol: bool) -> Identity | None:
    identity = None
    for by, found in _look_ups(genes, by_symbol):
        if found is None:
            continue
        species, rows = found
        if identity is None:
            identity = Identity(species, by, rows, genes.index)
        elif species == identity.species:
            np.copyto(identity.rows, rows, where=identity.rows == UNKNOWN)
        if identity.n_known > _NEARLY_ALL * len(genes):
            break
    return identity


def _look_ups(genes: pd.DataFrame, by_symbol: bool) -> Iterator[tuple[Key, _Found]]:
    ids = as_text(genes.index)
    columns = [as_text(genes[name]) for name in columns_named(genes, ENSEMBL_COLUMNS)]
    for texts in (ids, *columns):
        if _share(texts, r"ENS[A-Z]*G\d") >= _MIN_SHARE:
            if (species := _ensembl_species(texts)) is None:
                return  # another species, whose symbols may look human
            yield Key.ENSEMBL, _by_ensembl(texts, species)
    yield Key.ENTREZ, _by_bare_numbers(ids)
    for name in columns_named(genes, ENTREZ_COLUMNS):
        yield Key.ENTREZ, _by_entrez(as_text(genes[name]))
    if by_symbol:
        if (symbols := given_symbols(genes)) is not None:
            yield Key.SYMBOL, _by_symbol(as_text(symbols))
        yield Key.SYMBOL, _by_symbol(ids)


def _sample(ids: pa.Array) -> pa.Array:
    return ids.take(np.arange(0, len(ids), len(ids) // _SAMPLE_SIZE + 1)).drop_null()


def _share(ids: pa.Array, pattern: str) -> float:
    texts = _sample(ids).to_pylist()
    return sum(map(bool, map(re.compile(pattern).search, texts))) / max(len(texts), 1)


def _numbers(ids: pa.Array, pattern: str) -> pa.Array:
    """The number that the pattern's group `n` finds in each id."""
    return pc.struct_field(pc.extract_regex(ids, pattern), "n").cast(pa.int32())


def _ensembl_species(ids: pa.Array) -> Species | None:
    shares = {species: _share(ids, rf"{prefix}\d{{11}}") for species, prefix in ENSEMBL_PREFIX.items()}
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] >= _MIN_SHARE else None


def _by_ensembl(ids: pa.Array, species: Species) -> _Found:
    """Whatever surrounds the id: a version, a symbol after a bar, or `gene:`."""
    rows = catalogue(species).rows("ensembl", _numbers(ids, ENSEMBL_PREFIX[species] + r"00(?P<n>\d{9})"))
    return (species, rows) if (rows != UNKNOWN).any() else None


def _by_entrez(ids: pa.Array) -> _Found:
    if _share(ids, r"^\d+") < _MIN_SHARE:
        return None
    numbers = _numbers(ids, r"^(?P<n>\d{1,9})(?:$|\.0$|\s*///)")
    sample = _sample(numbers)
    for species in ENSEMBL_PREFIX:
        if len(sample) and np.mean(catalogue(species).rows("entrez", sample) != UNKNOWN) >= _MIN_SHARE:
            return species, catalogue(species).rows("entrez", numbers)
    return None


def _by_bare_numbers(ids: pa.Array) -> _Found:
    """Most small numbers are some gene's Entrez id. Row and probe numbers are so as often as their neighbours."""
    if _share(ids, r"^[1-9]\d{0,8}$") < _MIN_SHARE:
        return None
    numbers = _numbers(ids, r"^(?P<n>\d{1,9})$").drop_null().to_numpy()
    if np.ptp(numbers) < len(numbers) or (found := _by_entrez(ids)) is None:
        return None
    species, rows = found
    nearby = np.concatenate([numbers + step for step in (-23, -11, 11, 23)])
    chance = np.mean(catalogue(species).rows("entrez", pa.array(nearby[nearby > 0])) != UNKNOWN)
    excess = np.mean(rows != UNKNOWN) - chance
    needed = max(_MIN_SHARE * (1 - chance), _MIN_Z * np.sqrt(chance * (1 - chance) / len(rows)))
    return found if excess > needed else None


def _by_symbol(names: pa.Array) -> _Found:
    if _share(names, r"^[A-Z][\w.-]*($|[|/ ])") < _MIN_SHARE or _share(names, r"_at$|^ILMN_|^ENS") > _MIN_SHARE:
        return None
    if _share(names, r"[|/]"):  # 'TP53|7157', or a probe's 'HBA1 /// HBA2'
        names = pc.replace_substring_regex(names, r"\s*(\||///).*", "")
    sample = _sample(names)
    species: Species = "mouse" if _share(names, r"^[A-Z][a-z]") > 0.5 else "human"
    n_found = (catalogue(species).rows("symbol", sample) != UNKNOWN).sum()
    if n_found < max(_MIN_SHARE * len(sample), _MIN_SYMBOLS):
        return None
    rows = catalogue(species).rows_by_name(names)
    unknown = names.filter(rows == UNKNOWN)
    foreign = pc.and_not(pc.match_substring_regex(unknown, _OTHER_MAMMALS), pc.starts_with(unknown, "ENSMUSG"))
    return None if (pc.sum(foreign).as_py() or 0) >= _MIN_SYMBOLS else (species, rows)
